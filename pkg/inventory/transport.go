package inventory

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	// readBatchInterval is how long batching delays a watch event, unless the socket has a backlog.
	readBatchInterval = 50 * time.Millisecond
	readBufferBytes   = 128 << 10
)

// newBatchingDialer returns client-go's default dialer, with connections that read in batches while isEnabled is true.
// Waking the process for one event costs several times as much CPU as handling the event.
func newBatchingDialer(isEnabled func() bool) func(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return bufferedConn{conn, bufio.NewReaderSize(&batchingReader{source: conn, isEnabled: isEnabled}, readBufferBytes)}, nil
	}
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(destination []byte) (int, error) { return c.reader.Read(destination) }

// batchingReader waits for readBatchInterval after a read that has drained source.
type batchingReader struct {
	source     io.Reader
	isEnabled  func() bool
	nextReadAt time.Time
}

func (r *batchingReader) Read(destination []byte) (int, error) {
	time.Sleep(time.Until(r.nextReadAt))
	n, err := r.source.Read(destination)
	if n < len(destination) && r.isEnabled() {
		r.nextReadAt = time.Now().Add(readBatchInterval)
	}
	return n, err
}

// bufferingRoundTripper buffers the bodies of watches. HTTP/2 sends a window update for nearly every read of a body, and
// the watch decoder reads one event at a time (see BenchmarkReadWatch).
type bufferingRoundTripper struct{ next http.RoundTripper }

func (b bufferingRoundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") {
		response.Body = struct {
			io.Reader
			io.Closer
		}{bufio.NewReaderSize(response.Body, readBufferBytes), response.Body}
	}
	return response, err
}
