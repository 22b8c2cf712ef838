package kubelet

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestDialLimiterReleasesSlotAfterTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, startTime := make(dialLimiter, 2), time.Now()
		release := d.acquire(t.Context())
		d.acquire(t.Context())
		release()
		release()
		if d.acquire(t.Context()); time.Since(startTime) != 0 {
			t.Errorf("waited %s for a free slot", time.Since(startTime))
		}
		if d.acquire(t.Context())(); time.Since(startTime) != maxDialSlotHold {
			t.Errorf("waited %s for two slots that are never released", time.Since(startTime))
		}
	})
}

func TestDialLimiterBlocksOnlyNewConnectionsOfSameGroup(t *testing.T) {
	for _, isFailing := range []bool{false, true} {
		f := newFixture(t)
		server := f.startKubelet(respondAsNode)
		client := requireNoError(NewClient(f.config))
		connected, otherGroup, sameGroup := f.newSessionWithClient(client), f.newSessionWithClient(client), f.newSessionWithClient(client)
		connected.expectSuccess()
		otherGroup.target.isFailing, sameGroup.target.isFailing = !isFailing, isFailing
		for range maxConcurrentDials {
			sameGroup.target.selectLimiters().dials <- struct{}{}
		}
		connected.expectSuccess()
		otherGroup.expectSuccess()

		expectBlocked := func(s *session) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			if _, err := s.target.Scrape(ctx, s.record, s.store.ContainsBoundPod); err == nil || f.connectionCount.Load() != 2 {
				t.Errorf("failing=%t: a new connection did not wait: actual %v after %d connections", isFailing, err, f.connectionCount.Load())
			}
		}
		expectBlocked(sameGroup)
		server.CloseClientConnections()
		connected.target.isFailing = isFailing
		expectBlocked(connected)
	}
}
