package promhistory

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

// page holds the points of consecutive steps by pod name, in cores and in bytes.
type page struct {
	cpu, memory map[string][]promquery.Point
	// cpuDemand is summed over the pods. It is empty if that sum is unknown.
	cpuDemand []promquery.Point
}

// countPoints returns the size of the larger response. Memory has every point that is used.
func (p page) countPoints() (pointCount int) {
	for _, points := range p.memory {
		pointCount += len(points)
	}
	return pointCount
}

// stepDemand is the usage of one step, summed over the pods.
type stepDemand struct {
	usage   resources.Amounts
	hasData resources.Set
}

// historyBuilder turns pages, in ascending order of time, into a History.
type historyBuilder struct {
	first   time.Time
	step    time.Duration
	policy  *policy.Container
	history recommender.History
	// demand has one element for each step.
	demand []stepDemand
	// previousIndexes holds the index of each series' latest step.
	previousIndexes map[seriesKey]int
}

type seriesKey struct {
	pod      recommender.PodKey
	resource resources.Kind
}

func newHistoryBuilder(first, last time.Time, step time.Duration, containerPolicy *policy.Container) *historyBuilder {
	return &historyBuilder{
		first: first, step: step, policy: containerPolicy,
		demand: make([]stepDemand, last.Sub(first)/step+1), previousIndexes: map[seriesKey]int{},
	}
}

// addPage uses CPU only at the steps that have memory. The CPU samples determine the length of a history, and a long
// history would justify a cut in memory that no sample supports.
func (b *historyBuilder) addPage(p page) {
	for _, total := range p.cpuDemand {
		b.addDemand(b.getStepIndex(total), resources.CPU, convertCores(total.Value))
	}
	for name, memoryPoints := range p.memory {
		pod, cpuPoints := recommender.NewPodKey(types.UID(name)), p.cpu[name]
		for _, memory := range memoryPoints {
			if memory.Value <= 0 {
				continue // cAdvisor reports 0 for a container that has exited.
			}
			// Without a CPU point, the window is zero, and so is the weight of the sample's CPU.
			sample := recommender.Sample{Timestamp: time.Unix(memory.UnixSeconds, 0)}
			sample.Usage[resources.Memory] = resources.Truncate(memory.Value)
			for i := range b.advanceSeries(seriesKey{pod, resources.Memory}, memory) {
				b.addDemand(b.getStepIndex(memory)-i, resources.Memory, sample.Usage[resources.Memory])
			}
			for len(cpuPoints) > 0 && cpuPoints[0].UnixSeconds < memory.UnixSeconds {
				cpuPoints = cpuPoints[1:]
			}
			if len(cpuPoints) > 0 && cpuPoints[0].UnixSeconds == memory.UnixSeconds && cpuPoints[0].Value >= 0 {
				sample.Usage[resources.CPU] = convertCores(cpuPoints[0].Value)
				sample.Window = time.Duration(b.advanceSeries(seriesKey{pod, resources.CPU}, cpuPoints[0])) * b.step
			}
			b.history.Observe(pod, sample, b.policy)
		}
	}
}

func convertCores(cores float64) (milliCores int64) { return resources.Truncate(cores * 1000) }

func (b *historyBuilder) getStepIndex(point promquery.Point) int {
	return int(time.Unix(point.UnixSeconds, 0).Sub(b.first) / b.step)
}

// advanceSeries returns the number of steps that point covers: its own and, if Prometheus scrapes less often than that,
// those since the previous point of its series.
func (b *historyBuilder) advanceSeries(key seriesKey, point promquery.Point) (stepCount int) {
	index := b.getStepIndex(point)
	previousIndex, hasPrevious := b.previousIndexes[key]
	b.previousIndexes[key] = index
	if hasPrevious && time.Duration(index-previousIndex-1)*b.step < podseries.MaxScrapeInterval {
		return index - previousIndex
	}
	return 1
}

func (b *historyBuilder) addDemand(stepIndex int, k resources.Kind, amount int64) {
	demand := &b.demand[stepIndex]
	demand.usage[k], demand.hasData[k] = min(demand.usage[k]+amount, resources.Max), true
}

// finish returns the history, with the demand of each step that has both resources.
func (b *historyBuilder) finish() *recommender.History {
	b.history.FlushDeletedPods(func(recommender.PodKey) bool { return false })
	for index, demand := range b.demand {
		if demand.hasData[resources.CPU] && demand.hasData[resources.Memory] {
			b.history.ObserveDemand(recommender.Sample{Timestamp: b.first.Add(time.Duration(index) * b.step), Window: b.step, Usage: demand.usage})
		}
	}
	return new(b.history)
}
