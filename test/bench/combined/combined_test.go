package combined

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// newDailyTrace returns five days of a cycle with 5% noise, whose peak is five times its minimum.
func newDailyTrace() trace {
	rng := rand.New(rand.NewPCG(1, 2))
	return newTrace(120*time.Hour, func(elapsed time.Duration) float64 {
		return (3 - 2*math.Cos(2*math.Pi*elapsed.Hours()/24)) * (1 + 0.05*rng.NormFloat64())
	})
}

func TestCombinedScalingConvergesFromBothSidesWhereUpstreamDrifts(t *testing.T) {
	c := compare(newDailyTrace(), idleUsage)
	if spread := c.computeMaxSpread(); spread > 0.15 {
		t.Errorf("the requests are %.0f%% apart, expected at most 15%%", 100*spread)
	}
	for _, o := range []outcome{c.fromLarge, c.fromSmall} {
		if low, high := slices.Min(o.requests), slices.Max(o.requests); low < 0.85*idealRequest || high > 1.15*idealRequest {
			t.Errorf("the request ranges from %dm to %dm, expected %dm within 15%%", low, high, idealRequest)
		}
	}
	if c.fromLarge.coreHours > c.oversized.coreHours/2 || c.fromLarge.unservedLoad > c.wellSized.unservedLoad {
		t.Errorf("core-hours = %.0f and unserved load = %.0f, expected at most %.0f and %.0f",
			c.fromLarge.coreHours, c.fromLarge.unservedLoad, c.oversized.coreHours/2, c.wellSized.unservedLoad)
	}
	if last := c.upstream.requests[len(c.upstream.requests)-1]; last > idealRequest/2 {
		t.Errorf("the upstream rules end at %dm, expected a drift below %dm", last, idealRequest/2)
	}
}

func TestCombinedScalingSettlesForWorkloadWithOnlyIdleUsage(t *testing.T) {
	o := simulate(make(trace, 120*time.Hour/step), scenario{sizedByDemand, idealRequest, idleUsage})
	meanReplicas := o.coreHours * 1000 / float64(o.requests[0]) / 48
	if o.changeCount > 0 || meanReplicas > minReplicas+0.01 {
		t.Errorf("%d changes and %.1f replicas of %dm, expected no change and %d replicas", o.changeCount, meanReplicas, o.requests[0], minReplicas)
	}
}
