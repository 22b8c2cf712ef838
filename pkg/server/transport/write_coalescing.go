package transport

import (
	"bytes"
	"net"
	"sync"
	"time"
)

const (
	// fullRecordBytes is the maximum payload of a TLS record, so a write of this size is usually followed by another.
	fullRecordBytes = 16 << 10
	maxPendingBytes = 8 * fullRecordBytes
	flushDelay      = time.Millisecond
)

// coalescingListener shares a buffer pool among its connections.
type coalescingListener struct {
	net.Listener
	buffers *sync.Pool // of *bytes.Buffer
}

// NewCoalescingListener returns a listener whose connections combine the TLS records of a long response into fewer
// writes. crypto/tls makes one system call for each record. BenchmarkWriteCoalescing measures the difference.
func NewCoalescingListener(listener net.Listener) net.Listener {
	return coalescingListener{listener, &sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, maxPendingBytes+2*fullRecordBytes)) }}}
}

func (l coalescingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &coalescingConn{Conn: conn, buffers: l.buffers}, nil
}

// coalescingConn buffers full records until a shorter one is written (such as the end of a response or a close_notify
// alert), maxPendingBytes are pending, or flushDelay has elapsed.
type coalescingConn struct {
	net.Conn
	buffers *sync.Pool

	mu      sync.Mutex
	pending *bytes.Buffer
	timer   *time.Timer
	err     error
}

func (c *coalescingConn) Write(record []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.err != nil:
		return 0, c.err
	case c.pending == nil && len(record) < fullRecordBytes:
		return c.Conn.Write(record)
	case c.pending == nil:
		c.pending = c.buffers.Get().(*bytes.Buffer)
		c.timer = time.AfterFunc(flushDelay, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.flush()
		})
	}
	if c.pending.Write(record); len(record) < fullRecordBytes || c.pending.Len() >= maxPendingBytes {
		c.flush()
	}
	return len(record), c.err
}

func (c *coalescingConn) flush() {
	if c.pending != nil {
		c.timer.Stop()
		_, c.err = c.Conn.Write(c.pending.Bytes())
		c.pending.Reset()
		c.buffers.Put(c.pending)
		c.pending = nil
	}
}
