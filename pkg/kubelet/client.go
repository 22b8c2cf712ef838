// Package kubelet scrapes one node's kubelet and decodes the response into samples.
//
// Invariants:
//   - A result is complete, and comes from the requested node as far as that can be verified.
//   - Credentials are sent only to the node's own addresses, never after a redirect or over plain HTTP.
//   - Without certificate verification, the only fallback addresses are InternalIPs.
//   - A slow, endless or oversized response uses bounded memory, and delays no normal response.
//   - Concurrent dials are limited, separately for healthy and failing nodes.
//   - Every failure has a reason.Code, with a remedy.
//
// A Client is safe for concurrent use. A Target is not.
package kubelet

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/common/expfmt"
	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// Config configures connections to kubelets.
type Config struct {
	// REST holds the CA, the credentials and whether to verify. Its host is not used.
	REST *rest.Config
	// Token, if set, is sent in place of any token in REST.
	Token transport.ResettableTokenSource
	// PlainHTTP uses neither TLS nor credentials.
	PlainHTTP bool
	// AddressTypes lists the address types to try, most preferred first.
	AddressTypes []corev1.NodeAddressType
	// Port is used unless UseStatusPort is set and the node's status has one.
	Port          int
	UseStatusPort bool
	Timeout       time.Duration
}

// Client holds the state that the connections to all kubelets share.
type Client struct {
	config    Config
	transport http.RoundTripper
	// header is cloned for each request, because client-go's exec credentials modify it.
	header http.Header
	tls    tlsConfigLoader
	proxy  func(*http.Request) (*url.URL, error)

	buffers, chunks, decoders sync.Pool
	// decoderSlots limits the decoders in use. More than one per core would add no throughput.
	decoderSlots chan struct{}
	// Nodes whose last scrape failed have separate limiters, so they cannot starve healthy nodes.
	healthy, failing limiterSet
}

// limiterSet holds the limiters of one group of nodes.
type limiterSet struct {
	dials      dialLimiter
	bodyMemory *bodyMemoryLimiter
}

func newLimiterSet() limiterSet {
	return limiterSet{make(dialLimiter, maxConcurrentDials), newBodyMemoryLimiter()}
}

// NewClient checks the configuration, and reads its files for the first time.
func NewClient(config Config) (*Client, error) {
	source := config.REST
	if config.PlainHTTP {
		source, config.Token = &rest.Config{UserAgent: source.UserAgent}, nil
	}
	settings, err := source.TransportConfig()
	if err != nil {
		return nil, fmt.Errorf("configuring the kubelet client: %w", err)
	}
	c := &Client{
		config:       config,
		header:       http.Header{"Accept": {string(expfmt.NewFormat(expfmt.TypeTextPlain))}, "Accept-Encoding": {"gzip"}},
		tls:          tlsConfigLoader{source: *settings},
		proxy:        utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment),
		buffers:      sync.Pool{New: func() any { return bufio.NewReadWriter(bufio.NewReader(nil), bufio.NewWriter(nil)) }},
		chunks:       sync.Pool{New: func() any { return new([chunkBytes]byte) }},
		decoders:     sync.Pool{New: func() any { return &gzipDecoder{Decoder: NewDecoder(), compressed: bufio.NewReader(nil)} }},
		decoderSlots: make(chan struct{}, min(runtime.GOMAXPROCS(0), 4)),
		healthy:      newLimiterSet(),
		failing:      newLimiterSet(),
	}
	if source.UserAgent != "" {
		// Otherwise client-go copies each request to add it (see the allocations of BenchmarkScrape).
		c.header.Set("User-Agent", source.UserAgent)
	}
	if source.Proxy != nil {
		c.proxy = source.Proxy
	}
	if _, err := c.tls.loadConfig(); err != nil {
		return nil, err
	}
	if config.Token == nil && source.BearerTokenFile != "" && !config.PlainHTTP {
		// Unlike client-go's default wrapper, this one rereads the file as soon as a token is rejected.
		config.Token = transport.NewCachedFileTokenSource(source.BearerTokenFile)
	}
	if config.Token != nil {
		settings.BearerToken, settings.BearerTokenFile = "", ""
		settings.Wrap(transport.ResettableTokenSourceWrapTransport(config.Token))
	}
	if c.transport, err = transport.HTTPWrappersForConfig(settings, contextRoundTripper{}); err != nil {
		return nil, fmt.Errorf("configuring the kubelet client: %w", err)
	}
	return c, nil
}

// gzipDecoder is a Decoder with reusable gzip state.
type gzipDecoder struct {
	*Decoder
	compressed *bufio.Reader
	gzip       gzip.Reader
}

// decodeResponse decodes a response body. Unless it fails, the caller must call Release on the result.
func (c *Client) decodeResponse(reader io.Reader, isCompressed bool) (result Result, err error) {
	c.decoderSlots <- struct{}{}
	d := c.decoders.Get().(*gzipDecoder)
	result.Release = func() {
		c.decoders.Put(d)
		<-c.decoderSlots
	}
	if result.ScrapeResult, err = d.decodeBody(reader, isCompressed); err != nil {
		result.Release()
		return Result{}, err
	}
	return result, nil
}

func (d *gzipDecoder) decodeBody(reader io.Reader, isCompressed bool) (*store.ScrapeResult, error) {
	if isCompressed {
		d.compressed.Reset(reader)
		if err := d.gzip.Reset(d.compressed); err != nil {
			return nil, &Error{reason.NotMetrics, fmt.Errorf("decompressing: %w", err)}
		}
		reader = &d.gzip
	}
	return d.Decode(reader)
}
