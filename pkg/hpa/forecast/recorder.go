package forecast

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

const (
	// Pods are taken to be saturated if their mean exceeds the target by overloadFactor, and is within saturationFactor of
	// the highest mean so far. That mean decays by ceilingDecay each minute, about 3% a day.
	overloadFactor   = 1.1
	saturationFactor = 0.95
	ceilingDecay     = 0.99998
	// maxSaturatedSteps limits how far back a measured demand replaces saturated ones.
	maxSaturatedSteps = int64(2 * time.Hour / Step)
)

// recorder stores the highest one-minute mean of each step. Saturated pods hide how high the demand is, so the steps of a
// saturation are raised to what is measured until its end.
type recorder struct {
	minute             int64
	totalSum, podSum   float64
	sampleCount        float64
	podTarget, ceiling float64
	// saturatedSince is the first step of the current saturation, or zero.
	saturatedSince int64
}

func (r *recorder) addSample(s *series, now time.Time, demand *decision.Demand) {
	if minute := now.Unix() / 60; minute != r.minute {
		r.finishMinute(s)
		if minute-r.minute > int64(Step/time.Minute) {
			r.saturatedSince = 0
		}
		r.minute = minute
	}
	r.totalSum, r.podSum, r.sampleCount, r.podTarget = r.totalSum+demand.Total, r.podSum+demand.PodValue, r.sampleCount+1, demand.PodTarget
}

func (r *recorder) finishMinute(s *series) {
	if r.sampleCount == 0 {
		return
	}
	index, total, podValue := toIndex(time.Unix(60*r.minute, 0)), toLevel(r.totalSum/r.sampleCount), r.podSum/r.sampleCount
	r.totalSum, r.podSum, r.sampleCount = 0, 0, 0
	if r.saturatedSince < index-maxSaturatedSteps || r.saturatedSince > index {
		r.saturatedSince = index
	}
	for i := r.saturatedSince; i <= index; i++ {
		s.raiseLevel(i, total)
	}
	r.ceiling = max(r.ceiling*ceilingDecay, podValue)
	if podValue <= overloadFactor*r.podTarget || podValue < saturationFactor*r.ceiling {
		r.saturatedSince = 0
	}
}
