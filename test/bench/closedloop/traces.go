package closedloop

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
)

// Every pod requests one core with a target utilization of targetPercent, so a demand of coresPerPod requires one
// pod.
const (
	targetPercent = 60
	coresPerPod   = targetPercent / 100.0
	minReplicas   = 2
	maxReplicas   = 100
	// changeAt is when the step, the ramp and the rollout begin.
	changeAt = 2 * time.Minute

	minReadyDelay, maxReadyDelay = 10 * time.Second, 30 * time.Second

	slowStartCores = 0.5
	slowStartTime  = time.Minute
)

// trace is a demand over time.
type trace struct {
	name     string
	duration time.Duration
	// replicas is the initial replica count, which matches the initial demand.
	replicas int32
	// newDemandFunc returns the demand at each second, as a multiple of the initial demand.
	newDemandFunc func(rng *rand.Rand) func(time.Duration) float64
	// hasRollout replaces all pods, starting at changeAt.
	hasRollout bool
	// hasSlowStart makes each new pod use an extra slowStartCores for its first slowStartTime.
	hasSlowStart bool
}

func listTraces() []trace {
	wrapDeterministic := func(computeDemand func(time.Duration) float64) func(*rand.Rand) func(time.Duration) float64 {
		return func(*rand.Rand) func(time.Duration) float64 { return computeDemand }
	}
	return []trace{
		{name: "step", duration: time.Hour, replicas: 4, newDemandFunc: wrapDeterministic(newTenfoldRamp(time.Nanosecond))},
		{name: "ramp", duration: time.Hour, replicas: 4, newDemandFunc: wrapDeterministic(newTenfoldRamp(3 * time.Minute))},
		{name: "daily wave", duration: 24 * time.Hour, replicas: 4, newDemandFunc: wrapDeterministic(computeDailyDemand)},
		{name: "noise", duration: time.Hour, replicas: 10, newDemandFunc: newNoiseDemand},
		{name: "spikes", duration: time.Hour, replicas: 10, newDemandFunc: newSpikeDemand},
		{name: "rollout", duration: time.Hour, replicas: 10, hasRollout: true, newDemandFunc: wrapDeterministic(computeConstantDemand)},
		{name: "rollout, slow start", duration: time.Hour, replicas: 10, hasRollout: true, hasSlowStart: true, newDemandFunc: wrapDeterministic(computeConstantDemand)},
	}
}

func computeConstantDemand(time.Duration) float64 { return 1 }

func newTenfoldRamp(rampDuration time.Duration) func(time.Duration) float64 {
	return func(t time.Duration) float64 {
		return 1 + 9*min(max(float64(t-changeAt)/float64(rampDuration), 0), 1)
	}
}

// computeDailyDemand is a sinusoid that is five times as high at noon as at midnight.
func computeDailyDemand(t time.Duration) float64 { return 3 - 2*math.Cos(2*math.Pi*t.Hours()/24) }

// newNoiseDemand is AR(1) noise with a standard deviation of 10% and a time constant of 20 s.
func newNoiseDemand(rng *rand.Rand) func(time.Duration) float64 {
	decay, offset := math.Exp(-1.0/20), 0.0
	return func(time.Duration) float64 {
		offset = decay*offset + 0.1*math.Sqrt(1-decay*decay)*rng.NormFloat64()
		return max(0, 1+offset)
	}
}

// newSpikeDemand triples the demand for 10 to 30 s, every 5 to 15 minutes.
func newSpikeDemand(rng *rand.Rand) func(time.Duration) float64 {
	var spikeStart, spikeEnd time.Duration
	return func(t time.Duration) float64 {
		if t >= spikeEnd {
			spikeStart = t + simulator.DrawDuration(rng, 5*time.Minute, 15*time.Minute)
			spikeEnd = spikeStart + simulator.DrawDuration(rng, 10*time.Second, 30*time.Second)
		}
		if t >= spikeStart {
			return 3
		}
		return 1
	}
}
