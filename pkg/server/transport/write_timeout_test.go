package transport

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
)

// pausableConn stops reading from the socket once isPaused is set, like a suspended process.
type pausableConn struct {
	net.Conn
	isPaused *atomic.Bool
	done     <-chan struct{}
}

func (c pausableConn) Read(data []byte) (int, error) {
	if c.isPaused.Load() {
		<-c.done
	}
	return c.Conn.Read(data)
}

func TestWriteTimeoutDisconnectsOnlyAClientThatStopsReading(t *testing.T) {
	const timeout = 2 * time.Second
	for name, test := range map[string]struct{ isHTTP2, pausesSocket bool }{
		"HTTP/1.1":          {},
		"HTTP/2 stream":     {isHTTP2: true},
		"HTTP/2 connection": {isHTTP2: true, pausesSocket: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			startWriting, handlerDone := make(chan struct{}), make(chan struct{})
			handler := WithWatchWriteTimeout(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				defer close(handlerDone)
				w.(http.Flusher).Flush()
				time.Sleep(timeout * 3 / 2) // An idle stream must not time out.
				_, err := w.Write([]byte("x"))
				w.(http.Flusher).Flush()
				select {
				case <-startWriting:
				case <-t.Context().Done():
				}
				for chunk := make([]byte, 16<<10); err == nil; {
					_, err = w.Write(chunk)
				}
			}), timeout)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				handler.ServeHTTP(w, r.WithContext(request.WithRequestInfo(r.Context(), &request.RequestInfo{Verb: "watch"})))
			}))
			server.Listener, server.EnableHTTP2 = writeTimeoutListener{server.Listener, timeout}, test.isHTTP2
			server.StartTLS()
			t.Cleanup(server.Close)

			var isPaused atomic.Bool
			client := server.Client()
			transport := client.Transport.(*http.Transport)
			if test.pausesSocket {
				// The socket's buffers must fill before the stream's window does.
				transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 30}
			}
			transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				return pausableConn{conn, &isPaused, t.Context().Done()}, err
			}
			response, err := client.Get(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = response.Body.Close() })
			if _, err := io.ReadFull(response.Body, make([]byte, 1)); err != nil || (response.ProtoMajor == 2) != test.isHTTP2 {
				t.Fatalf("reading over %s after an idle period: %v", response.Proto, err)
			}
			isPaused.Store(test.pausesSocket)
			close(startWriting)
			select {
			case <-handlerDone:
			case <-time.After(time.Minute):
				t.Error("the handler is still blocked in Write")
			}
		})
	}
}
