package podscraper

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Target scrapes one URL, and keeps its connection open between scrapes.
type Target struct {
	client     *Client
	namespace  string
	quota      *namespaceQuota
	connection connection
	nextPool   poolIndex
	// lastErr is the outcome of the last scrape that obtained a slot.
	lastErr  error
	missing  missingMetrics
	isClosed bool
}

// Scrape sends one request, and answers every query from it. An error gives the cause and the remedy, but not the URL.
func (t *Target) Scrape(ctx context.Context, queries []Query) (Response, error) {
	var response Response
	var duration time.Duration
	err := t.quota.runInPool(ctx, t.nextPool, func(ctx context.Context) (err error) {
		startTime := time.Now()
		response, err = t.fetchResults(ctx, queries)
		duration = time.Since(startTime)
		return err
	})
	switch {
	case err == nil:
		t.nextPool = healthyPool
	case errors.Is(ctx.Err(), context.Canceled):
		return Response{}, context.Cause(ctx)
	case errors.Is(err, errQueueTimeout) && t.nextPool == failingPool:
		return Response{}, t.lastErr
	case errors.Is(err, errQueueTimeout):
	case duration >= slowScrapeThreshold || errors.Is(err, errSlowPoolFull) || errors.Is(err, errBodyTooLarge):
		t.nextPool = failingPool
	default:
		t.nextPool = unverifiedPool
	}
	t.lastErr = err
	return response, err
}

func (t *Target) fetchResults(ctx context.Context, queries []Query) (Response, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, errTimeout)
	defer cancel()
	buffers := t.client.buffers.Get().(*scrapeBuffers)
	defer t.client.buffers.Put(buffers)

	var responseTime time.Time
	err := t.connection.fetchResponse(ctx, buffers.socketReader, func(response *http.Response, sampleTime time.Time) error {
		responseTime = sampleTime
		return buffers.decodeBody(ctx, response, t.quota.pools[t.nextPool].readRate, queries)
	})
	if err != nil && ctx.Err() != nil {
		return Response{}, context.Cause(ctx)
	} else if err != nil {
		return Response{}, err
	}
	results := buffers.decoder.buildResults()
	t.missing.updateDescriptions(&buffers.decoder, results)
	return Response{Time: responseTime, Results: results}, nil
}

// DescribeMissing explains why query had no series in the last response.
func (t *Target) DescribeMissing(query Query) string { return t.missing.describeQuery(query) }

// Close closes the connection. The target must not be scraped afterwards.
func (t *Target) Close() {
	t.connection.close()
	if !t.isClosed {
		t.isClosed = true
		t.client.releaseQuota(t.namespace)
	}
}
