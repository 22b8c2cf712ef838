// Package traffic sends requests continuously while a test disrupts the server, and fails the test if any fails.
package traffic

import (
	"context"
	"sync"
	"testing"
	"time"
)

const (
	// defaultClientCount keeps a request in flight most of the time. Each client sends at most one per defaultPeriod.
	defaultClientCount = 4
	defaultPeriod      = 50 * time.Millisecond
	// maxLoggedFailures limits the number of failures that are logged individually.
	maxLoggedFailures = 5
)

// Start calls request repeatedly, from several goroutines, until stop is called or the test ends.
func Start(t *testing.T, request func(context.Context) error) (stop func()) {
	t.Helper()
	return StartClients(t, defaultClientCount, defaultPeriod, request)
}

// StartClients is [Start] with clientCount goroutines, each of which sends at most one request per period.
func StartClients(t *testing.T, clientCount int, period time.Duration, request func(context.Context) error) (stop func()) {
	t.Helper()
	var (
		clientGroup            sync.WaitGroup
		mu                     sync.Mutex
		sentCount, failedCount int
	)
	recordResult := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		sentCount++
		if err == nil {
			return
		}
		if failedCount++; failedCount <= maxLoggedFailures {
			t.Errorf("request %d failed at %s: %v", sentCount, time.Now().Format(time.StampMilli), err)
		}
	}

	sendCtx, cancel := context.WithCancel(t.Context())
	for range clientCount {
		clientGroup.Go(func() {
			for ticks := time.Tick(period); sendCtx.Err() == nil; <-ticks {
				// stop does not cancel an in-flight request, which would count as a failure.
				ctx, cancelRequest := context.WithTimeout(context.WithoutCancel(sendCtx), time.Minute)
				recordResult(request(ctx))
				cancelRequest()
			}
		})
	}
	stop = sync.OnceFunc(func() {
		cancel()
		clientGroup.Wait()
		t.Logf("%d of %d requests failed", failedCount, sentCount)
		if sentCount == 0 {
			t.Error("no request was sent")
		}
	})
	t.Cleanup(stop)
	return stop
}
