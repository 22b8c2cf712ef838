// Package transport wraps the server's listener and HTTP handler with write timeouts, write coalescing,
// compression and connection draining. All wrappers are safe for concurrent use.
package transport

import (
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

// NewWriteTimeoutListener returns a listener whose connections fail a write that blocks for timeout. With any
// protocol, that disconnects a client which does not read from its socket.
func NewWriteTimeoutListener(listener net.Listener, timeout time.Duration) net.Listener {
	return writeTimeoutListener{listener, timeout}
}

type writeTimeoutListener struct {
	net.Listener
	timeout time.Duration
}

func (l writeTimeoutListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return writeTimeoutConn{conn, l.timeout}, nil
}

type writeTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c writeTimeoutConn) Write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// WithWatchWriteTimeout resets the HTTP/2 stream of a watch once a write has blocked for timeout. A client
// such as kube-apiserver keeps reading its socket, and stalls one stream through flow control.
func WithWatchWriteTimeout(next http.Handler, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, ok := request.RequestInfoFrom(r.Context()); ok && info.Verb == "watch" && r.ProtoMajor == 2 {
			w = responsewriter.WrapForHTTP1Or2(&writeTimeoutWriter{ResponseWriter: w, timeout: timeout})
		}
		next.ServeHTTP(w, r)
	})
}

// writeTimeoutWriter uses a timer of its own. A stream's write deadline also expires while the stream
// is idle, and each change of it is a message to the connection's goroutine.
type writeTimeoutWriter struct {
	http.ResponseWriter
	timeout time.Duration
	timer   *time.Timer

	// mu prevents the timer from using the ResponseWriter after the handler has returned.
	mu        sync.Mutex
	isWriting bool
}

func (w *writeTimeoutWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writeTimeoutWriter) Write(data []byte) (int, error) {
	w.beginWrite()
	defer w.endWrite()
	return w.ResponseWriter.Write(data)
}

func (w *writeTimeoutWriter) Flush() {
	w.beginWrite()
	defer w.endWrite()
	// After an error the request's context is canceled, which ends the watch.
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *writeTimeoutWriter) beginWrite() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isWriting = true; w.timer == nil {
		w.timer = time.AfterFunc(w.timeout, w.abortWrite)
	} else {
		w.timer.Reset(w.timeout)
	}
}

func (w *writeTimeoutWriter) endWrite() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isWriting = false
	w.timer.Stop()
}

func (w *writeTimeoutWriter) abortWrite() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isWriting {
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Unix(1, 0))
	}
}
