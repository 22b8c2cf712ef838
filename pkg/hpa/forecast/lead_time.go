package forecast

import (
	"slices"
	"time"
)

const (
	defaultLeadTime = 5 * time.Minute
	maxLeadTime     = 6 * time.Hour
	// maxMeasuredLeadTime excludes scale-outs that waited for an operator.
	maxMeasuredLeadTime = time.Hour
	leadTimeSampleCount = 5
)

// leadTimer measures the time from an increase of the replicas until that many pods are ready.
type leadTimer struct {
	replicas, awaitedReplicas int32
	increasedAt               time.Time
	hasReplicas               bool
	samples                   []time.Duration
}

func (t *leadTimer) observeReplicas(now time.Time, replicas, readyCount int32) {
	switch {
	case t.awaitedReplicas == 0:
	case replicas < t.awaitedReplicas || now.Sub(t.increasedAt) > maxMeasuredLeadTime:
		t.awaitedReplicas = 0
	case readyCount >= t.awaitedReplicas:
		t.addSample(now.Sub(t.increasedAt))
		t.awaitedReplicas = 0
	}
	if t.hasReplicas && t.awaitedReplicas == 0 && replicas > max(t.replicas, readyCount) {
		t.awaitedReplicas, t.increasedAt = replicas, now
	}
	t.replicas, t.hasReplicas = replicas, true
}

func (t *leadTimer) addSample(sample time.Duration) {
	t.samples = append(t.samples[max(len(t.samples)+1-leadTimeSampleCount, 0):], sample)
}

// computeMedian returns zero without a sample.
func (t *leadTimer) computeMedian() time.Duration {
	if len(t.samples) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(t.samples))[len(t.samples)/2]
}
