package podscraper

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

// The text format is preferred because it has no exemplars and no _created series.
const requestFormat = "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: plimsoll\r\nAccept-Encoding: gzip\r\n" +
	"Accept: text/plain;version=0.0.4,application/openmetrics-text;version=1.0.0;q=0.5,*/*;q=0.1\r\n\r\n"

// connection is an HTTP/1.1 client for one URL. Between requests it retains only the socket and the encoded request,
// whereas an http.Transport would retain two goroutines and their buffers for each pod.
type connection struct {
	url     string
	request []byte
	// stream is socket, or a TLS connection over it. Both are nil while disconnected.
	socket, stream net.Conn
}

// responseHandler consumes a response, and returns nil only if it read the body to EOF.
// sampleTime is the midpoint between the request and the response header.
type responseHandler func(response *http.Response, sampleTime time.Time) error

// fetchResponse sends the request, and passes the response to handle. It closes the connection after any error.
func (c *connection) fetchResponse(ctx context.Context, reader *bufio.Reader, handle responseHandler) error {
	if c.socket != nil {
		// The pod may have closed the idle connection.
		if hasResponse, err := c.sendRequest(ctx, reader, handle); hasResponse || ctx.Err() != nil {
			return err
		}
	}
	if err := c.dial(ctx); err != nil {
		return err
	}
	_, err := c.sendRequest(ctx, reader, handle)
	return err
}

func (c *connection) dial(ctx context.Context) error {
	parsed, err := url.Parse(c.url)
	if err != nil {
		return fmt.Errorf("invalid URL: %w", err)
	}
	address, err := netip.ParseAddrPort(parsed.Host)
	if err != nil {
		return fmt.Errorf("the URL's host is not an IP and a port: %w", err)
	}
	// Each scrape detects a dead peer, so TCP keep-alive probes are disabled.
	dialer := net.Dialer{Timeout: connectTimeout, KeepAlive: -1}
	socket, err := dialer.DialContext(ctx, "tcp", address.String())
	if err != nil {
		return explainDialError(err)
	}
	c.socket, c.stream, c.request = socket, socket, fmt.Appendf(nil, requestFormat, parsed.RequestURI(), parsed.Host)
	if parsed.Scheme == "https" {
		// A pod has no verifiable identity, and the request holds no secret.
		stream := tls.Client(socket, &tls.Config{InsecureSkipVerify: true})
		if err := stream.HandshakeContext(ctx); err != nil {
			c.close()
			return explainReadError("the TLS handshake failed", err, endpointRemedy)
		}
		c.stream = stream
	}
	return nil
}

func (c *connection) sendRequest(ctx context.Context, reader *bufio.Reader, handle responseHandler) (hasResponse bool, err error) {
	socket, isReusable := c.socket, false
	stopCancelWatch := context.AfterFunc(ctx, func() { _ = socket.Close() })
	limited := &io.LimitedReader{R: c.stream, N: maxHeaderBytes}
	reader.Reset(limited)
	defer func() {
		if isBeforeCancel := stopCancelWatch(); !isBeforeCancel || !isReusable {
			c.close()
		}
		reader.Reset(nil)
	}()

	requestTime := time.Now()
	var response *http.Response
	if _, err = c.stream.Write(c.request); err == nil {
		response, err = http.ReadResponse(reader, nil) //nolint:bodyclose // Close would read an endless body to its end.
	}
	switch {
	case err != nil && limited.N == 0:
		return true, errHeaderTooLarge
	case err != nil:
		return false, explainReadError("no valid HTTP response", err, endpointRemedy)
	case response.StatusCode != http.StatusOK:
		// Some servers send 408 when they close an idle connection.
		return response.StatusCode != http.StatusRequestTimeout, explainStatus(response)
	}
	// handle bounds the body.
	limited.N = math.MaxInt64
	err = handle(response, requestTime.Add(time.Since(requestTime)/2))
	isReusable = err == nil && !response.Close && reader.Buffered() == 0
	return true, err
}

// close omits the TLS close_notify alert, which would block on a peer that does not read.
func (c *connection) close() {
	if c.socket != nil {
		_ = c.socket.Close()
	}
	c.socket, c.stream = nil, nil
}
