// Package podscraper reads named metrics from the Prometheus endpoints of pods.
//
// Invariants:
//   - BuildURL yields only the pod's own IP. A scrape sends no credentials, follows no redirect and uses no proxy.
//   - A body that is detectably truncated is an error, never a partial result.
//   - Time, bytes and series are bounded for each scrape and in total, by the constants in limits.go.
//   - Targets that hang or exceed a limit use separate slots from healthy ones.
//   - Text from a pod is escaped and truncated in every message.
//
// A Client is safe for concurrent use. A Target is used by one goroutine at a time.
package podscraper

import (
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/labels"
)

// Query selects the series of one metric.
type Query struct {
	// Name is an exact metric name, or X, X_qps or X_per_second for the counter X_total.
	Name string
	// Selector is never nil.
	Selector labels.Selector
}

// Series is the current value of one time series.
type Series struct {
	// ID is a hash of the name and labels, stable across scrapes.
	ID    uint64
	Value float64
}

// Result answers one Query.
type Result struct {
	// Name is the exported name that the query's name resolved to.
	Name      string
	IsCounter bool
	// Series holds the matching series in ID order. It is empty if there are none, or if Err is set.
	Series []Series
	// Err reports a NaN or infinite value, a malformed line, too many series or an unsupported type.
	Err error
}

// Response is a successful scrape.
type Response struct {
	// Time estimates, by the local clock, when the pod read its counters.
	Time time.Time
	// Results has one item for each query, in order.
	Results []Result
}

// Client holds the limits and buffers that all targets share.
type Client struct {
	poolSlots [poolCount]*semaphore.Weighted
	buffers   sync.Pool // of *scrapeBuffers

	mutex  sync.Mutex
	quotas map[string]*namespaceQuota
}

// NewClient returns a Client. It starts no goroutine.
func NewClient() *Client {
	client := &Client{quotas: map[string]*namespaceQuota{}}
	client.buffers.New = func() any { return newScrapeBuffers() }
	for index, size := range poolSizes {
		client.poolSlots[index] = semaphore.NewWeighted(size)
	}
	return client
}

// NewTarget returns a Target with no connection yet. url is a result of BuildURL for a pod in namespace.
func (c *Client) NewTarget(namespace, url string) *Target {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	quota := c.quotas[namespace]
	if quota == nil {
		quota = newNamespaceQuota(c.poolSlots)
		c.quotas[namespace] = quota
	}
	quota.targetCount++
	return &Target{client: c, namespace: namespace, quota: quota, connection: connection{url: url}}
}

func (c *Client) releaseQuota(namespace string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	quota := c.quotas[namespace]
	if quota.targetCount--; quota.targetCount == 0 {
		delete(c.quotas, namespace)
	}
}
