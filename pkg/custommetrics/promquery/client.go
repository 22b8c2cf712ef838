// Package promquery evaluates instant and range queries on the administrator's Prometheus.
//
// Invariants:
//   - a query reads only the series of its namespace, unless the administrator exempts that namespace;
//   - requests and credentials go only to the configured URL, and no error contains a credential;
//   - a partial result is an error, and so is an instant result that is empty, stale or not finite;
//   - the size, duration and concurrency of queries are bounded, and range queries never delay instant ones.
//
// A Client is safe for concurrent use.
package promquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/transport"
)

const (
	// Timeout bounds a query, including its wait for a slot.
	Timeout = 10 * time.Second
	// MaxQueryBytes bounds the time to parse a query.
	MaxQueryBytes = 4 << 10
	// maxOpenQueries is below 20, the default --query.max-concurrency of Prometheus, which leaves it capacity for rules.
	maxOpenQueries             = 16
	maxOpenQueriesPerNamespace = 4
)

var errTimeout = fmt.Errorf("the timeout of %v expired", Timeout)

// Sample is one series of a result. A scalar has no labels.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Client queries one server.
type Client struct {
	options              Options
	endpoint             string
	unconfinedNamespaces sets.Set[string]
	httpClient           *http.Client
	limiter              *limiter
	rangeLimiter         *limiter
	rangeRateLimiter     *rate.Limiter
}

// New returns a client, or an error if the options are invalid or a file is unreadable. It does not connect.
func New(options Options) (*Client, error) {
	if err := errors.Join(options.Validate()...); err != nil {
		return nil, err
	}
	endpoint, err := options.buildEndpoint()
	if err != nil {
		return nil, err
	}
	// This transport reloads the TLS files.
	roundTripper, err := transport.New(&transport.Config{
		UserAgent: "plimsoll",
		TLS:       transport.TLSConfig{CAFile: options.CAFile, CertFile: options.CertFile, KeyFile: options.KeyFile},
	})
	if err != nil {
		return nil, fmt.Errorf("loading the TLS files for --prometheus-url: %w", err)
	}
	c := &Client{
		options:              options,
		endpoint:             endpoint.String(),
		unconfinedNamespaces: sets.New(options.listUnconfinedNamespaces()...),
		httpClient: &http.Client{
			Transport:     roundTripper,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		limiter:          newLimiter(maxOpenQueries, maxOpenQueriesPerNamespace),
		rangeLimiter:     newLimiter(maxOpenRangeQueries, maxOpenRangeQueriesPerNamespace),
		rangeRateLimiter: rate.NewLimiter(rangeQueriesPerSecond, 1),
	}
	if err := c.setCredentials(&http.Request{Header: http.Header{}}); err != nil {
		return nil, err
	}
	return c, nil
}

// Query evaluates query for an autoscaler in namespace, and returns the series that match selector: at least one.
func (c *Client) Query(ctx context.Context, namespace, query string, selector labels.Selector) ([]Sample, error) {
	if namespace == "" {
		return nil, errors.New("a query requires a namespace")
	}
	if len(query) > MaxQueryBytes {
		return nil, fmt.Errorf("the query has %d bytes, and the limit is %d: use a recording rule", len(query), MaxQueryBytes)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, errTimeout)
	defer cancel()
	var samples []Sample
	var queryErr error
	if err := c.limiter.runWithSlot(ctx, namespace, func() { samples, queryErr = c.evaluateQuery(ctx, namespace, query) }); err != nil {
		return nil, err
	}
	if queryErr != nil {
		return nil, queryErr
	}
	return selectSamples(samples, selector)
}

func (c *Client) evaluateQuery(ctx context.Context, namespace, query string) (samples []Sample, err error) {
	isConfined := c.isConfined(namespace)
	if isConfined {
		if query, err = confineQuery(query, c.options.NamespaceLabel, namespace); err != nil {
			return nil, err
		}
	}
	if samples, err = c.fetchSamples(ctx, query); err != nil {
		return nil, fmt.Errorf("querying %s: %w", c.endpoint, err)
	}
	if len(samples) > 0 {
		return samples, nil
	}
	remedy := "check that the series exist"
	if isConfined {
		remedy += fmt.Sprintf(" with the label %s=%q, to which the query is confined", c.options.NamespaceLabel, namespace)
	}
	return nil, fmt.Errorf("the query %s returned no series, which is not treated as 0: %s", escapeText(query), remedy)
}

func (c *Client) isConfined(namespace string) bool {
	return !c.unconfinedNamespaces.HasAny(namespace, allNamespaces)
}

func (c *Client) fetchSamples(ctx context.Context, query string) (samples []Sample, err error) {
	form := url.Values{"query": {query}, "timeout": {formatSeconds(Timeout)}}
	err = c.postForm(ctx, c.endpoint, form, func(statusCode int, body io.Reader) error {
		samples, err = decodeResponse(statusCode, body, time.Now().Add(-c.options.MaxSampleAge))
		return err
	})
	return samples, err
}

// postForm sends form, with the lookback delta added, to endpoint, and passes the response to decode.
func (c *Client) postForm(ctx context.Context, endpoint string, form url.Values, decode func(statusCode int, body io.Reader) error) error {
	form.Set("lookback_delta", formatSeconds(c.options.MaxSampleAge))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// With this key, which is not sent, net/http retries a POST if the server has just closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	if err := c.setCredentials(request); err != nil {
		return err
	}
	response, err := c.httpClient.Do(request)
	if err != nil {
		return errors.New(escapeText(errors.Unwrap(err).Error())) // Do returns a *url.Error, which repeats the URL.
	}
	defer response.Body.Close()
	return decode(response.StatusCode, response.Body)
}

// setCredentials reads the credential files for each request, so that a rotation applies at once.
func (c *Client) setCredentials(request *http.Request) error {
	if c.options.Tenant != "" {
		request.Header.Set(c.options.TenantHeader, c.options.Tenant)
	}
	switch {
	case c.options.BearerTokenFile != "":
		token, err := readSecret("--prometheus-bearer-token-file", c.options.BearerTokenFile)
		request.Header.Set("Authorization", "Bearer "+token)
		return err
	case c.options.PasswordFile != "":
		password, err := readSecret("--prometheus-password-file", c.options.PasswordFile)
		request.SetBasicAuth(c.options.Username, password)
		return err
	}
	return nil
}

// readSecret returns the content of a file without a byte order mark and surrounding whitespace.
func readSecret(flag, path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", flag, err)
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if secret == "" {
		return "", fmt.Errorf("%s %s is empty", flag, path)
	}
	return secret, nil
}

func formatSeconds(duration time.Duration) string {
	return strconv.FormatFloat(duration.Seconds(), 'f', -1, 64)
}
