package forecast

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

const (
	// A forecast is worth its cost if it serves minGain more of the demand, and minGainPerCost more for each added
	// fraction of replica-hours. It must also beat spending the same cost without regard to the time, on a lower target or
	// a higher minimum, by minAdvantage of its own gain or of the shortfall that those leave. A spike that nothing predicts
	// raises only the latter. An active forecast keeps applying until it misses these by the factor keepMargin.
	minGain        = 0.001
	minGainPerCost = 0.1
	minAdvantage   = 0.5
	keepMargin     = 2
	// minGainingCycles is the fraction of the replayed cycles that must gain, so that one long surge is no pattern.
	minGainingCycles = 0.5
	// maxPlannedLoad is the highest multiple of the target that the forecast plans for a pod.
	maxPlannedLoad = 1.35
)

// workloadSize converts demand to replicas.
type workloadSize struct {
	decision.Demand
	minReplicas, maxReplicas int32
}

func (w *workloadSize) countReplicas(demand float64) float64 {
	return min(max(math.Ceil(demand/w.PodTarget), float64(w.minReplicas)), float64(w.maxReplicas))
}

// countForecastReplicas plans for pods that are halfway from their target to their capacity. That serves the peak, and
// the metric then adds the rest.
func (w *workloadSize) countForecastReplicas(predicted level) float64 {
	podDemand := min((w.PodTarget+w.PodCapacity)/2, maxPlannedLoad*w.PodTarget)
	return w.countReplicas(predicted.toDemand() * w.PodTarget / podDemand)
}

// replayResult holds fractions of the demand, and of the replica-hours without a forecast.
type replayResult struct {
	pattern                                                       pattern
	unservedBefore, unservedAfter, unservedAtEqualCost, extraCost float64
	// gainingCycles is the fraction of the cycles that gain minGain.
	gainingCycles float64
}

func (r *replayResult) computeGain() float64 { return r.unservedBefore - r.unservedAfter }

func (r *replayResult) computeNetGain() float64 { return r.computeGain() - minGainPerCost*r.extraCost }

func (r *replayResult) isWorthCost(margin float64) bool {
	return margin*r.computeGain() >= max(minGain, minGainPerCost*r.extraCost) && margin*r.gainingCycles >= minGainingCycles &&
		margin*(r.unservedAtEqualCost-r.unservedAfter) >= minAdvantage*min(r.computeGain(), r.unservedAtEqualCost)
}

// replayPattern runs a simple model of the autoscaler over the recent history, with and without the pattern's forecast:
// replicas follow the demand at once, and are ready after startupTime. It returns nil if the history that the pattern can
// predict is shorter than its period.
func (p *predictor) replayPattern(pattern pattern, size *workloadSize, leadSteps int64, startupTime time.Duration) *replayResult {
	end := p.series.getEndIndex()
	start := max(end-pattern.replaySteps, p.series.startIndex+minCycles*pattern.period)
	var demands, reactive, predicted []float64
	for index := start; index < end; index++ {
		if l := p.series.getLevel(index); l != gapLevel {
			demand := l.toDemand()
			demands, reactive = append(demands, demand), append(reactive, size.countReplicas(demand))
			predicted = append(predicted, size.countForecastReplicas(p.predictLevel(pattern, index, leadSteps)))
		}
	}
	if end-start < pattern.period || int64(len(demands)) < pattern.period/2 {
		return nil
	}
	// The delay is a whole number of steps, and its shortfall is scaled down to startupTime.
	startupSteps := countSteps(startupTime)
	delayFraction := float64(startupTime) / float64(time.Duration(startupSteps)*Step)
	listUnserved := func(replicas []float64, podCapacity float64) []float64 {
		unserved := make([]float64, len(demands))
		for i, demand := range demands {
			withDelay := max(demand-podCapacity*slices.Min(replicas[max(i-int(startupSteps), 0):i+1]), 0)
			unserved[i] = delayFraction*withDelay + (1-delayFraction)*max(demand-podCapacity*replicas[i], 0)
		}
		return unserved
	}
	toFraction := func(unserved []float64) float64 {
		return sum(unserved) / max(sum(demands), math.SmallestNonzeroFloat64)
	}
	forecast := raiseReplicas(reactive, predicted, 1)
	extraCost := (sum(forecast) - sum(reactive)) / max(sum(reactive), 1)
	before, after := listUnserved(reactive, size.PodCapacity), listUnserved(forecast, size.PodCapacity)
	withLowerTarget := listUnserved(reactive, size.PodCapacity*(1+extraCost))
	withHigherMinimum := listUnserved(spendOnMinimum(reactive, computeMovingMeans(predicted, int(pattern.period)), sum(forecast)), size.PodCapacity)
	return &replayResult{
		pattern: pattern, extraCost: extraCost, unservedBefore: toFraction(before), unservedAfter: toFraction(after),
		unservedAtEqualCost: min(toFraction(withLowerTarget), toFraction(withHigherMinimum)),
		gainingCycles:       computeGainingCycles(demands, before, after, int(pattern.period)),
	}
}

func computeGainingCycles(demands, unservedBefore, unservedAfter []float64, period int) float64 {
	var gainingCount, count float64
	for end := len(demands); end > 0; end, count = end-period, count+1 {
		start := max(end-period, 0)
		if sum(unservedBefore[start:end])-sum(unservedAfter[start:end]) > minGain*sum(demands[start:end]) {
			gainingCount++
		}
	}
	return gainingCount / count
}

// raiseReplicas returns the higher of replicas and factor times minimums, for each step.
func raiseReplicas(replicas, minimums []float64, factor float64) []float64 {
	raised := slices.Clone(replicas)
	for i := range raised {
		raised[i] = max(raised[i], factor*minimums[i])
	}
	return raised
}

// spendOnMinimum returns replicas raised to the multiple of minimums at which they sum to about totalCost.
func spendOnMinimum(replicas, minimums []float64, totalCost float64) []float64 {
	const resolution, maxFactor = 64, 4
	index := sort.Search(resolution*maxFactor, func(i int) bool { return sum(raiseReplicas(replicas, minimums, float64(i)/resolution)) >= totalCost })
	return raiseReplicas(replicas, minimums, float64(index)/resolution)
}

// computeMovingMeans returns the mean of the last length values at each step, or of the first length values.
func computeMovingMeans(values []float64, length int) []float64 {
	length = min(length, len(values))
	means, total := make([]float64, len(values)), sum(values[:length])
	for i := range values {
		if i >= length {
			total += values[i] - values[i-length]
		}
		means[i] = total / float64(length)
	}
	return means
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
