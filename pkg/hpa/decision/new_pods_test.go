package decision

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

// simulatedPod serves an equal share of the load after readySecond.
type simulatedPod struct {
	readySecond, nextSampleSecond, scrapeSecond int
	// cpuCounter is in millicore-seconds. sampledCounter is its value at lastSampleSecond.
	cpuCounter, sampledCounter float64
	lastSampleSecond           int
	sampledUsage, scrapedUsage Usage
}

func TestDecideNeverDoubleCountsConstantLoad(t *testing.T) {
	toTime := func(second int) time.Time { return getStartTime().Add(time.Duration(second) * time.Second) }
	rapid.Check(t, func(t *rapid.T) {
		initialReplicas := drawInt(t, "initial replicas", 1, 8)
		expectedReplicas := initialReplicas * drawInt(t, "load factor", 2, 10)
		load, maxReadySecond := float64(500*expectedReplicas), drawInt(t, "max ready second", 1, 40)
		// A node clock that is slightly ahead is indistinguishable from a low scrape latency.
		skew := rapid.SampledFrom([]time.Duration{0, -2 * time.Second, -time.Hour, 5 * time.Second, time.Hour}).Draw(t, "skew")
		f := newHPAFixture(t, unlimitedBehavior, int32(initialReplicas), newPods(initialReplicas, int64(load)/int64(initialReplicas)))
		f.expectDecision(t, int32(expectedReplicas), "Metric")
		pods := make([]simulatedPod, expectedReplicas)
		for i := range pods {
			if p := &pods[i]; i < initialReplicas {
				p.lastSampleSecond, p.scrapedUsage = -drawInt(t, "sample age", 0, 9), f.input.Pods[i].Usage
				p.nextSampleSecond, p.cpuCounter = p.lastSampleSecond+drawInt(t, "sample interval", 10, 20), float64(-p.lastSampleSecond)*load/float64(initialReplicas)
				p.scrapedUsage.Timestamp, p.scrapedUsage.ReceivedAt = toTime(p.lastSampleSecond).Add(skew), toTime(p.lastSampleSecond)
			} else {
				p.readySecond = drawInt(t, "ready second", 1, maxReadySecond)
				p.lastSampleSecond, p.nextSampleSecond = p.readySecond, p.readySecond+drawInt(t, "first sample delay", 2, 11)
			}
		}
		for second := 1; second < 90; second++ {
			readyCount := 0.0
			for _, p := range pods {
				if p.readySecond < second {
					readyCount++
				}
			}
			var groups [][]Pod
			for i := range pods {
				p := &pods[i]
				if p.readySecond < second {
					p.cpuCounter += load / readyCount
				}
				if second == p.nextSampleSecond {
					windowSeconds := second - p.lastSampleSecond
					p.sampledUsage = newPods(1, int64((p.cpuCounter-p.sampledCounter)/float64(windowSeconds)))[0].Usage
					p.sampledUsage.Timestamp, p.sampledUsage.Window = toTime(second).Add(skew), time.Duration(windowSeconds)*time.Second
					p.sampledCounter, p.lastSampleSecond, p.nextSampleSecond, p.scrapeSecond = p.cpuCounter, second, second+drawInt(t, "sample interval", 10, 20), second+drawInt(t, "scrape delay", 0, 3)
				}
				if second == p.scrapeSecond {
					p.scrapedUsage = p.sampledUsage
					p.scrapedUsage.ReceivedAt = toTime(second)
				}
				setState := func(pod *Pod) { pod.Usage = p.scrapedUsage }
				if second < p.readySecond {
					setState = setPending
				}
				groups = append(groups, newPods(1, 0, setState))
			}
			if result := f.advanceTime(time.Second, groups...).decideAndApply(); int(result.DesiredReplicas) > expectedReplicas {
				t.Fatalf("scaling from %d to %d pods with clock skew %v: %d desired replicas after %d s", initialReplicas, expectedReplicas, skew, result.DesiredReplicas, second)
			}
			f.input.Replicas = int32(expectedReplicas)
		}
	})
}
