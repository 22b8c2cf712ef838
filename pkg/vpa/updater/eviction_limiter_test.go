package updater

import (
	"testing"
	"testing/synctest"
	"time"
)

// countAcquiredTokens tries attemptCount evictions in namespace.
func countAcquiredTokens(l *EvictionLimiter, namespace string, attemptCount int, isUsed bool) (count int) {
	for range attemptCount {
		if release, isAcquired := l.tryAcquire(namespace); isAcquired {
			release(isUsed)
			count++
		}
	}
	return count
}

func TestEvictionLimiterSharesRateAmongNamespaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const durationSeconds, burst = 600, 10
		l, busyCount, quietCount := NewEvictionLimiter(0.1, burst, 30*time.Second), 0, 0
		for second := range durationSeconds {
			busyCount += countAcquiredTokens(l, "busy", 100, true)
			if second%30 == 0 {
				quietCount += countAcquiredTokens(l, "quiet", 1, true)
			}
			time.Sleep(time.Second)
		}
		if maxTotal := durationSeconds/10 + burst; quietCount < 19 || busyCount+quietCount > maxTotal {
			t.Errorf("%d busy and %d quiet evictions, expected at least 19 quiet ones and at most %d in total", busyCount, quietCount, maxTotal)
		}
	})
}

func TestEvictionLimiterCountsUsedAndInFlightTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewEvictionLimiter(1, 3, time.Minute)
		l.tryAcquire("default")
		if refused, used := countAcquiredTokens(l, "default", 20, false), countAcquiredTokens(l, "default", 20, true); refused != 20 || used != 2 {
			t.Errorf("acquired %d refused and %d used tokens, expected 20 and 2", refused, used)
		}
		if actual := countAcquiredTokens(NewEvictionLimiter(-1, 0, time.Minute), "default", 20, true); actual != 20 {
			t.Errorf("a disabled limiter allowed %d evictions, expected 20", actual)
		}
	})
}
