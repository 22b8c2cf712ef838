package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/stack"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	defaultPath = "/metrics/resource"
	// maxDialTimeout allows one SYN retransmission, and leaves time to try the node's other addresses.
	maxDialTimeout = 2500 * time.Millisecond
	// fallbackAddressTTL is how long a fallback address is kept before the preferred one is retried.
	fallbackAddressTTL = 30 * time.Minute
)

// Result is a successful scrape.
type Result struct {
	*store.ScrapeResult
	// Release returns the decoder that owns ScrapeResult to its pool. Call it once and promptly: there are at most four.
	Release func()
}

// IdentityCheck reports whether a result names a pod that is bound to the node. Scrape calls it
// only if neither the address nor the certificate identifies the node.
type IdentityCheck func(*inventory.Node, *store.ScrapeResult) bool

// Target scrapes one node's kubelet. It retains the connection and the last working address.
type Target struct {
	client *Client
	conn   persistentConn
	node   *inventory.Node
	// urls has one entry for each address, most preferred first.
	urls              []url.URL
	urlIndex          int
	addressSelectedAt time.Time
	// isIdentityUnverified is set while the peer is not verified to be this node.
	isIdentityUnverified atomic.Bool
	isFailing            bool
}

// NewTarget returns a Target with no connection yet.
func (c *Client) NewTarget() *Target {
	t := &Target{client: c}
	t.conn = persistentConn{client: c, buildTLSConfig: t.buildTLSConfig, releaseDialSlot: func() {}}
	return t
}

// Close closes the connection.
func (t *Target) Close() { t.conn.close() }

// Scrape requests the resource metrics of node once, and falls back to its other addresses if necessary.
func (t *Target) Scrape(ctx context.Context, node *inventory.Node, isFromNode IdentityCheck) (Result, *Error) {
	t.updateURLs(node)
	result, err := t.scrapeAddresses(ctx, isFromNode)
	if err != nil && errors.Is(err, errStaleConn) {
		return t.scrapeAddresses(ctx, isFromNode)
	}
	return result, err
}

func (t *Target) scrapeAddresses(ctx context.Context, isFromNode IdentityCheck) (Result, *Error) {
	// Waiting for a dial slot does not count toward Config.Timeout.
	if t.conn.conn == nil && t.conn.proxyTransport == nil {
		t.conn.releaseDialSlot = t.selectLimiters().dials.acquire(ctx)
		defer t.conn.releaseDialSlot()
	}
	// Only now, because thousands of goroutines may be waiting for a dial slot.
	stack.GrowTo16KiB()
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, connContextKey{}, &t.conn), t.client.config.Timeout)
	defer cancel()
	var reportedErr *Error
	for range t.urls {
		result, err := t.scrapeCurrentAddress(ctx, isFromNode)
		if err == nil {
			t.isFailing = false
			return result, nil
		}
		// A new connection also uses reloaded certificates.
		t.Close()
		if errors.Is(err, errStaleConn) {
			return Result{}, err
		}
		if reportedErr == nil || reportedErr.Code == reason.Unreachable && err.Code != reason.Unreachable {
			reportedErr = err
		}
		if err.Code == reason.Timeout && !t.client.isVerificationEnabled() {
			// The peer accepted the connection, so it is probably the kubelet, and slow. A fallback
			// address that is not verified to be this node is abandoned.
			if t.isIdentityUnverified.Load() {
				t.selectAddress(0)
			}
			break
		}
		if !t.shouldTryNextAddress(err.Code) {
			break
		}
		if t.selectAddress((t.urlIndex + 1) % len(t.urls)); ctx.Err() != nil {
			break
		}
	}
	t.isFailing = true
	if reportedErr == nil {
		reportedErr = &Error{reason.Unreachable, fmt.Errorf("the node has no address of the types %v", t.client.config.AddressTypes)}
	}
	return Result{}, reportedErr
}

func (t *Target) selectLimiters() limiterSet {
	if t.isFailing {
		return t.client.failing
	}
	return t.client.healthy
}

// shouldTryNextAddress reports whether the error may be caused by the address rather than by the kubelet.
func (t *Target) shouldTryNextAddress(code reason.Code) bool {
	return code == reason.Unreachable || code == reason.Timeout || code == reason.Certificate || code == reason.WrongNode || t.isIdentityUnverified.Load()
}

// updateURLs applies changes to the node's addresses, port and path.
func (t *Target) updateURLs(node *inventory.Node) {
	if node != t.node {
		urls := t.client.buildURLs(node)
		if t.node == nil || t.node.UID != node.UID || !slices.Equal(urls, t.urls) {
			t.urls = urls
			t.selectAddress(0)
		}
		t.node = node
		t.conn.dialTimeout = 0
		if len(urls) > 1 {
			t.conn.dialTimeout = min(maxDialTimeout, t.client.config.Timeout/2)
		}
	}
	if t.urlIndex != 0 && time.Since(t.addressSelectedAt) > fallbackAddressTTL {
		t.selectAddress(0)
	}
}

func (t *Target) selectAddress(index int) {
	t.Close()
	t.urlIndex, t.addressSelectedAt = index, time.Now()
	// The preferred address is trusted by configuration. With TLS verification, verifyCertificate overrides this.
	t.isIdentityUnverified.Store(index != 0)
}

func (c *Client) isVerificationEnabled() bool { return !c.config.PlainHTTP && !c.config.REST.Insecure }

func (c *Client) buildURLs(node *inventory.Node) []url.URL {
	u := url.URL{Scheme: "https", Path: defaultPath}
	if c.config.PlainHTTP {
		u.Scheme = "http"
	}
	if path := strings.TrimSpace(node.MetricsPath); path != "" {
		u.Path = "/" + strings.TrimPrefix(path, "/")
	}
	port := c.config.Port
	if c.config.UseStatusPort && node.Port != 0 {
		port = int(node.Port)
	}
	var urls []url.URL
	for _, addressType := range c.config.AddressTypes {
		for _, address := range node.Addresses {
			u.Host = net.JoinHostPort(address.Address, strconv.Itoa(port))
			// An unverified peer receives the token before any identity check, so a fallback must stay in the cluster's network.
			isAllowed := len(urls) == 0 || address.Type == corev1.NodeInternalIP || c.isVerificationEnabled()
			if address.Type == addressType && address.Address != "" && isAllowed && !slices.Contains(urls, u) {
				urls = append(urls, u)
			}
		}
	}
	return urls
}

func (t *Target) scrapeCurrentAddress(ctx context.Context, isFromNode IdentityCheck) (Result, *Error) {
	request := (&http.Request{Method: http.MethodGet, URL: &t.urls[t.urlIndex], Header: t.client.header.Clone()}).WithContext(ctx)
	requestTime := time.Now()
	response, err := t.client.transport.RoundTrip(request)
	if err != nil {
		// contextRoundTripper classifies its own errors, so any other comes from a credential wrapper.
		return Result{}, classifyError(err, reason.Credentials)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return Result{}, newStatusError(response)
	}
	responseTime := time.Now()
	raw := bodyBuffer{pool: &t.client.chunks, limiter: t.selectLimiters().bodyMemory}
	defer raw.release()
	if err := raw.readFrom(ctx, response.Body); err != nil {
		return Result{}, classifyError(err, reason.Truncated)
	}
	result, err := t.client.decodeResponse(&raw, strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip"))
	if err != nil {
		return Result{}, classifyError(err, reason.NotMetrics)
	}
	if t.isIdentityUnverified.Load() && !isFromNode(t.node, result.ScrapeResult) {
		result.Release()
		return Result{}, &Error{reason.WrongNode, fmt.Errorf("%s reports no pod that is bound to the node", request.URL.Host)}
	}
	t.isIdentityUnverified.Store(false)
	// Without a Date header NodeTime stays zero, which means unknown.
	result.NodeTime, _ = http.ParseTime(response.Header.Get("Date"))
	result.RequestTime, result.ResponseTime = requestTime, responseTime
	return result, nil
}

// buildTLSConfig returns the TLS settings for the current address.
func (t *Target) buildTLSConfig() (*tls.Config, error) {
	config, err := t.client.tls.loadConfig()
	if err != nil {
		return nil, err
	}
	config.ServerName, config.NextProtos = t.urls[t.urlIndex].Hostname(), nil
	if !config.InsecureSkipVerify {
		// crypto/tls accepts only one name, so verifyCertificate performs all checks instead.
		roots, dialedHost, node := config.RootCAs, config.ServerName, t.node
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			isOtherNode, err := verifyCertificate(state.PeerCertificates, roots, dialedHost, node)
			if err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			t.isIdentityUnverified.Store(isOtherNode)
			return nil
		}
	}
	return config, nil
}

// verifyCertificate accepts a trusted certificate for dialedHost or for the node's host name.
// It also reports whether the certificate seems to be another node's, as when an IP has been reused.
func verifyCertificate(chain []*x509.Certificate, roots *x509.CertPool, dialedHost string, node *inventory.Node) (isOtherNode bool, err error) {
	if len(chain) == 0 {
		return false, errors.New("the peer sent no certificate")
	}
	leaf, intermediates := chain[0], x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
		return false, err
	}
	hasNodeName := leaf.VerifyHostname(node.Name) == nil || slices.ContainsFunc(node.Addresses, func(a corev1.NodeAddress) bool {
		return a.Type == corev1.NodeHostName && leaf.VerifyHostname(a.Address) == nil
	})
	if !hasNodeName {
		if err := leaf.VerifyHostname(dialedHost); err != nil {
			return false, err
		}
	}
	owner, isNodeCertificate := strings.CutPrefix(leaf.Subject.CommonName, "system:node:")
	return isNodeCertificate && owner != node.Name, nil
}
