package kubelet

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
)

// maxHeaderBytes limits response headers, as maxBodyBytes limits the body.
const maxHeaderBytes = 64 << 10

// persistentConn is an http.RoundTripper for one kubelet and one request at a time. Between requests it retains only the
// connection. An http.Transport would also retain two goroutines and their buffers per node, which is more memory than
// the node's pod records use.
type persistentConn struct {
	client      *Client
	dialTimeout time.Duration
	// buildTLSConfig returns the settings for a handshake.
	buildTLSConfig func() (*tls.Config, error)
	// releaseDialSlot is called, possibly more than once, when a connection attempt finishes.
	releaseDialSlot func()

	conn net.Conn
	// proxyTransport replaces conn if the kubelet is reached through a proxy.
	proxyTransport *http.Transport
}

// errStaleConn is a failure on a reused connection, which the kubelet may have closed while it was idle.
var errStaleConn = errors.New("the idle connection was closed")

type connContextKey struct{}

// contextRoundTripper sends each request on the persistentConn in its context, so that all nodes share one set of
// client-go's wrappers.
type contextRoundTripper struct{}

func (contextRoundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := request.Context().Value(connContextKey{}).(*persistentConn).RoundTrip(request)
	if err != nil {
		return nil, classifyError(err, reason.Unreachable)
	}
	return response, nil
}

func (c *persistentConn) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.conn != nil {
		response, err := c.sendRequest(request)
		if err == nil || classifyError(err, reason.Unreachable).Code == reason.Timeout || request.Context().Err() != nil {
			return response, err
		}
		return nil, errStaleConn
	}
	if c.proxyTransport == nil {
		defer c.releaseDialSlot()
		if err := c.dial(request); err != nil {
			return nil, err
		}
	}
	if c.proxyTransport != nil {
		return c.proxyTransport.RoundTrip(request)
	}
	c.releaseDialSlot()
	return c.sendRequest(request)
}

func (c *persistentConn) dial(request *http.Request) error {
	var config *tls.Config
	proxy, err := c.client.proxy(request)
	if err == nil && request.URL.Scheme == "https" {
		config, err = c.buildTLSConfig()
	}
	if err != nil {
		return err
	}
	// Each scrape detects a dead peer, so TCP keep-alive probes are disabled.
	dialer := &net.Dialer{Timeout: c.dialTimeout, KeepAlive: -1}
	if proxy != nil {
		c.proxyTransport = &http.Transport{
			Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, TLSClientConfig: config, MaxResponseHeaderBytes: maxHeaderBytes,
		}
		return nil
	}
	conn, err := dialer.DialContext(request.Context(), "tcp", request.URL.Host)
	if err != nil {
		return err
	}
	if config != nil {
		tlsConn := tls.Client(conn, config)
		if err := tlsConn.HandshakeContext(request.Context()); err != nil {
			return errors.Join(err, ignoreClosed(conn.Close()))
		}
		conn = tlsConn
	}
	c.conn = conn
	return nil
}

func ignoreClosed(err error) error {
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// sendRequest sends a request over the open connection, which it closes on any error.
func (c *persistentConn) sendRequest(request *http.Request) (*http.Response, error) {
	conn := c.conn
	r := &responseBody{
		conn:    c,
		buffers: c.client.buffers.Get().(*bufio.ReadWriter),
		limited: io.LimitedReader{R: conn, N: maxHeaderBytes},
		// A deadline in the past interrupts a blocked read or write.
		stopCancelWatch: context.AfterFunc(request.Context(), func() { _ = conn.SetDeadline(time.Unix(1, 0)) }),
	}
	r.buffers.Reader.Reset(&r.limited)
	r.buffers.Writer.Reset(conn)
	err := request.Write(r.buffers.Writer)
	if err == nil {
		err = r.buffers.Flush()
	}
	var response *http.Response
	if err == nil {
		response, err = http.ReadResponse(r.buffers.Reader, request)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.limited.N, r.body, r.isReusable = 2*maxBodyBytes, response.Body, !response.Close
	response.Body = r
	return response, nil
}

func (c *persistentConn) close() {
	if c.conn != nil {
		conn := c.conn
		if tlsConn, ok := conn.(*tls.Conn); ok {
			// Sending the TLS close_notify alert to a peer that does not read would block for seconds.
			conn = tlsConn.NetConn()
		}
		_ = conn.Close()
	}
	if c.proxyTransport != nil {
		c.proxyTransport.CloseIdleConnections()
	}
	c.conn, c.proxyTransport = nil, nil
}

// responseBody is a response's body. Closing it keeps the connection only if it was read to EOF.
type responseBody struct {
	conn                *persistentConn
	buffers             *bufio.ReadWriter
	limited             io.LimitedReader
	stopCancelWatch     func() bool
	body                io.Reader
	isReusable, isAtEOF bool
}

func (r *responseBody) Read(destination []byte) (int, error) {
	n, err := r.body.Read(destination)
	r.isAtEOF = errors.Is(err, io.EOF)
	return n, err
}

func (r *responseBody) Close() error {
	if isBeforeCancel := r.stopCancelWatch(); !isBeforeCancel || !r.isAtEOF || !r.isReusable || r.buffers.Reader.Buffered() > 0 {
		r.conn.close()
	}
	r.buffers.Reader.Reset(nil)
	r.buffers.Writer.Reset(nil)
	r.conn.client.buffers.Put(r.buffers)
	return nil
}
