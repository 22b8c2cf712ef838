package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// ErrNotFound is returned for an HTTP 404 response.
var ErrNotFound = errors.New("not found")

// Client sends plain HTTP requests. It does not retry, decompress or decode, so that latency measures the server.
type Client struct {
	http *http.Client
	host string
}

// NewClient returns a client for the host and credentials of config.
func NewClient(config *rest.Config) (Client, error) {
	client, err := rest.HTTPClientFor(config)
	return Client{client, config.Host}, err
}

// Request is a GET.
type Request struct {
	Path string
	// Accept defaults to protobuf.
	Accept      string
	AcceptsGzip bool
}

// Open returns the body of an HTTP 200 response. Any other status is an error.
func (c Client) Open(ctx context.Context, r Request) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.host+r.Path, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", cmp.Or(r.Accept, runtime.ContentTypeProtobuf))
	request.Header.Set("Accept-Encoding", "identity")
	if r.AcceptsGzip {
		request.Header.Set("Accept-Encoding", "gzip")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	const maxErrorBodyBytes = 500
	errorBody, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes)) // Best effort: the status is reported regardless.
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("GET %s: %w", r.Path, ErrNotFound)
	}
	return nil, fmt.Errorf("GET %s: %s: %q", r.Path, response.Status, errorBody)
}

// Drain discards the response body.
func (c Client) Drain(ctx context.Context, r Request) error {
	return c.copyBody(ctx, io.Discard, r)
}

// Read returns the response body.
func (c Client) Read(ctx context.Context, r Request) ([]byte, error) {
	var content bytes.Buffer
	err := c.copyBody(ctx, &content, r)
	return content.Bytes(), err
}

func (c Client) copyBody(ctx context.Context, writer io.Writer, r Request) error {
	body, err := c.Open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(writer, body)
	return err
}
