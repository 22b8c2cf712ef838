package store_test

import (
	"math"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

// nodeFault affects every container of a node.
type nodeFault int

const (
	allPlaceholders nodeFault = iota
	zeroCounters
	zeroWorkingSets
	noContainerSeries
	nodeFaultCount
)

// podTotalMode is the source of a kubelet's pod_* series.
type podTotalMode int

const (
	measuredTotals podTotalMode = iota
	// summedTotals are sums of the container samples, placeholders included.
	summedTotals
	noTotals
	podTotalModeCount
)

// modelNode is a kubelet of the model.
type modelNode struct {
	name       string
	podTotals  podTotalMode
	fault      nodeFault
	faultUntil time.Time
}

// buildScrapeResult reports one instance of each container: the newest, or a terminated one until its reportedUntil.
func (m *model) buildScrapeResult(node *modelNode, hasFaults bool) *store.ScrapeResult {
	now := time.Now()
	result := storetest.NewScrapeResult(now)
	hasNodeFault := hasFaults && now.Before(node.faultUntil)
	isListed := map[[2]string]bool{}
	for _, in := range m.instances {
		name := [2]string{in.Pod, in.Container}
		if in.podGeneration.object.Spec.NodeName != node.name || isListed[name] || !in.endedAt.IsZero() && now.After(in.reportedUntil) {
			continue
		}
		if sample := m.sampleInstance(in, hasFaults, hasNodeFault); sample.Has != 0 {
			isListed[name] = true
			result.Containers = append(result.Containers, sample)
		}
	}
	if hasNodeFault {
		[...]resultEdit{
			allPlaceholders: editContainers(writePlaceholder), zeroCounters: editContainers(zeroCPU),
			zeroWorkingSets: editContainers(zeroMemory), noContainerSeries: removeContainers,
		}[node.fault](result)
	}
	totals := m.buildPodTotals(node, result)
	result.DecodePods = func() []store.ContainerSample { return totals }
	return result
}

func (m *model) sampleInstance(in *instance, hasFaults, hasNodeFault bool) store.ContainerSample {
	now := time.Now()
	takeSample := func() store.ContainerSample {
		sample := in.TakeSample(now)
		sample.Start = in.reportedStart
		return sample
	}
	sample := takeSample()
	if !in.endedAt.IsZero() && !in.hasExactStart() {
		// Faults apply to the cached sample too. A newer timestamp would be indistinguishable from the next instance's.
		sample = in.cached
	}
	switch {
	case hasFaults && now.Before(in.faultUntil):
		in.fault(&sample.Sample)
		return sample
	case hasFaults && m.isOneIn(30):
		writeCPUPlaceholder(&sample.Sample) // as when the container exits
		return sample
	case hasFaults && m.isOneIn(29):
		sample.Memory = math.NaN()
		return sample
	case now.Before(in.refreshAt), !in.endedAt.IsZero() && !in.hasExactStart():
		// An ended instance with an exact start time is reported as if it were still running.
		return in.cached
	case hasNodeFault:
		return sample
	case hasFaults && m.isOneIn(30) && in.cached.CPU > 0:
		in.Offset += in.cached.CPU*m.random.Float64() - sample.CPU // The counter falls below its last reported value.
	}
	if now.Sub(in.Start) > resolution {
		in.refreshAt = now.Add(m.pickDuration(20 * time.Second))
	}
	in.cached = takeSample()
	return in.cached
}

func (m *model) buildPodTotals(node *modelNode, result *store.ScrapeResult) (totals []store.ContainerSample) {
	now := time.Now()
	for _, p := range m.pods {
		if p.object.Spec.NodeName != node.name || node.podTotals == noTotals {
			continue
		}
		total := store.Sample{At: inventory.NewTime(now), Has: store.CPU | store.Memory | store.At}
		if node.podTotals == measuredTotals {
			total.CPU, total.Memory = p.computeCPUSeconds(now), sandboxMemory
			for _, in := range p.running {
				total.Memory += float64(in.Memory)
			}
		}
		for _, c := range result.Containers {
			if node.podTotals == summedTotals && string(c.Pod) == p.name {
				total.CPU, total.Memory, total.At = total.CPU+c.CPU, total.Memory+c.Memory, c.At
			}
		}
		totals = append(totals, store.ContainerSample{Namespace: []byte("shop"), Pod: []byte(p.name), Sample: total})
	}
	return totals
}
