package podscraper

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// startHangingScrapes starts scrapeCount scrapes that end only at Timeout or on cancellation.
func startHangingScrapes(ctx context.Context, tasks *sync.WaitGroup, quota *namespaceQuota, index poolIndex, scrapeCount int, openCount *atomic.Int64) {
	for range scrapeCount {
		tasks.Go(func() {
			_ = quota.runInPool(ctx, index, func(ctx context.Context) error {
				openCount.Add(1)
				defer openCount.Add(-1)
				ctx, cancel := context.WithTimeout(ctx, Timeout)
				defer cancel()
				<-ctx.Done()
				return ctx.Err()
			})
		})
	}
}

func TestPoolIsolatesHangingScrapes(t *testing.T) {
	for name, test := range map[string]struct {
		hangingPool, probePool poolIndex
		hangingCount           int
		probeNamespace         string
		maxDelay               time.Duration
	}{
		"failing targets":                 {failingPool, healthyPool, 1000, "a", 0},
		"first scrapes":                   {unverifiedPool, healthyPool, 1000, "a", 0},
		"failing targets and a new one":   {failingPool, unverifiedPool, 1000, "a", 0},
		"another namespace, healthy pool": {healthyPool, healthyPool, 1000, "b", 0},
		"another namespace, failing pool": {failingPool, failingPool, 1000, "b", 0},
		"previously healthy targets":      {healthyPool, healthyPool, 200, "a", 3 * slowScrapeThreshold},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := NewClient()
				var tasks sync.WaitGroup
				defer tasks.Wait()
				startHangingScrapes(t.Context(), &tasks, client.NewTarget("a", "").quota, test.hangingPool, test.hangingCount, new(atomic.Int64))
				synctest.Wait()
				startTime := time.Now()
				err := client.NewTarget(test.probeNamespace, "").quota.runInPool(t.Context(), test.probePool, func(context.Context) error { return nil })
				if delay := time.Since(startTime); err != nil || delay > test.maxDelay {
					t.Errorf("the scrape returned %v after %v, expected nil within %v", err, delay, test.maxDelay)
				}
			})
		})
	}
}

func TestPoolBoundsOpenScrapesAndReleasesSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := NewClient()
		var tasks sync.WaitGroup
		var openCount atomic.Int64
		for namespace := range 4 {
			for index := range slowPool {
				startHangingScrapes(t.Context(), &tasks, client.NewTarget(fmt.Sprint(namespace), "").quota, index, 200, &openCount)
			}
		}
		var peakCount int64
		for range 100 {
			time.Sleep(Timeout / 50)
			synctest.Wait()
			peakCount = max(peakCount, openCount.Load())
		}
		tasks.Wait()
		if expected := int64(maxHealthyScrapes + maxUnverifiedScrapes + maxFailingScrapes + maxSlowScrapes); peakCount != expected {
			t.Errorf("%d scrapes were open at once, expected %d", peakCount, expected)
		}
		for index, size := range poolSizes {
			if !client.poolSlots[index].TryAcquire(size) || !client.quotas["0"].pools[index].namespaceSlots.TryAcquire(size/2) {
				t.Errorf("pool %d leaked a slot", index)
			}
		}
	})
}

// zeroReader is an endless body.
type zeroReader struct{}

func (zeroReader) Read(destination []byte) (int, error) { return len(destination), nil }

func TestMeteredReaderBoundsNamespaceReadRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		readRate := NewClient().NewTarget("a", "").quota.pools[failingPool].readRate
		ctx, cancel := context.WithTimeout(t.Context(), Timeout)
		defer cancel()
		buffer, byteCount := make([]byte, maxLineBytes), 0
		for err := errBodyTooLarge; !errors.Is(err, errReadRate); {
			reader := &meteredReader{ctx: ctx, reader: zeroReader{}, readRate: readRate}
			for err = nil; err == nil; {
				var count int
				count, err = reader.Read(buffer)
				byteCount += count
			}
		}
		if limit := maxBodyBytes + int(Timeout.Seconds())*maxFailingBytesPerSecond; byteCount > limit || byteCount < limit-2*maxLineBytes {
			t.Errorf("%d bytes were read, expected just under %d", byteCount, limit)
		}
	})
}

func TestClientDropsQuotaWithLastTarget(t *testing.T) {
	client := NewClient()
	first, second := client.NewTarget("a", ""), client.NewTarget("a", "")
	first.Close()
	first.Close()
	if len(client.quotas) != 1 {
		t.Fatal("the quota was dropped while a target uses it")
	}
	if second.Close(); len(client.quotas) != 0 {
		t.Error("the quota was retained after its last target closed")
	}
}
