package decision

import (
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// maxOlderPodSamples bounds the work per new pod in a large workload.
const maxOlderPodSamples = 64

// excludeNewPods prevents double counting of load. A pod that became ready after an older pod's sample began
// serves load that this sample still includes, so the new pod counts as missing until that sample is replaced. Its
// attributableValue is the fraction of its usage that the older pods' samples no longer include.
func (g *podGroups) excludeNewPods(history *History) {
	getReadyTime := func(s podSample) time.Time { return history.readySince[s.pod.Name] }
	var oldestSampleStart time.Time
	for _, s := range g.counted {
		// A pod's first sample may begin before its readiness is observed, and includes load from then on.
		if start := maxTime(s.startTime, getReadyTime(s)); oldestSampleStart.IsZero() || start.Before(oldestSampleStart) {
			oldestSampleStart = start
		}
	}
	isNewPod := func(s podSample) bool { return getReadyTime(s).After(oldestSampleStart) }
	if !slices.ContainsFunc(g.counted, isNewPod) {
		return
	}
	slices.SortStableFunc(g.counted, func(a, b podSample) int { return getReadyTime(a).Compare(getReadyTime(b)) })
	firstNewIndex := slices.IndexFunc(g.counted, isNewPod)
	fractions, olderPodCount := slices.Repeat([]float64{1}, len(g.counted)), firstNewIndex
	for i := firstNewIndex; i < len(g.counted); i++ {
		s := g.counted[i]
		if getReadyTime(s).After(getReadyTime(g.counted[i-1])) {
			olderPodCount = i
		}
		fractions[i] = computeFractionAfter(g.counted[:olderPodCount], fractions, getReadyTime(s))
		s.attributableValue, s.isAttributed = int64(float64(s.value)*fractions[i]), true
		g.addToGroup(s, v1alpha1.LeftOutAheadOfOthers)
	}
	g.counted = g.counted[:firstNewIndex]
}

// computeFractionAfter returns the mean fraction of the samples' periods that is later than timestamp. Each sample is
// weighted by its entry of fractions, because load that is not attributed to an earlier new pod is still included
// in the samples of the pods before it.
func computeFractionAfter(samples []podSample, fractions []float64, timestamp time.Time) float64 {
	var sum, count float64
	for i := 0; i < len(samples); i += 1 + len(samples)/maxOlderPodSamples {
		switch s := samples[i]; {
		case !s.startTime.Before(timestamp):
			sum += fractions[i]
		case s.endTime.After(timestamp):
			sum += fractions[i] * float64(s.endTime.Sub(timestamp)) / float64(s.endTime.Sub(s.startTime))
		}
		count++
	}
	return sum / count
}
