package main

import (
	"errors"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
)

// errRequestIntercepted ends a request that exists only to load credentials.
var errRequestIntercepted = errors.New("request intercepted")

// failingTransport returns err for every request, without sending it.
type failingTransport struct{ err error }

func (t failingTransport) RoundTrip(*http.Request) (*http.Response, error) { return nil, t.err }

// preloadCredentials runs the credential plugin of config, if it has one. client-go caches only a success, so after a
// failure each concurrent request would rerun the plugin and repeat its message or prompt. In that case
// preloadCredentials modifies config so that every request fails with the first error.
func preloadCredentials(config *rest.Config) error {
	if config.ExecProvider == nil {
		return nil
	}
	transport, err := rest.HTTPWrappersForConfig(config, failingTransport{errRequestIntercepted})
	if err != nil {
		return err
	}
	//nolint:bodyclose // failingTransport returns no response.
	if _, err := transport.RoundTrip(&http.Request{Header: http.Header{}, URL: &url.URL{}}); !errors.Is(err, errRequestIntercepted) {
		config.ExecProvider = nil
		config.Wrap(func(http.RoundTripper) http.RoundTripper { return failingTransport{err} })
	}
	return nil
}
