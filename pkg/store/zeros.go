package store

import (
	"math"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

const (
	// A pod's total exceeds the sum of its containers by the sandbox's own usage and by residual page cache.
	// These bound that excess, and so the error of a zero that is served.
	maxUnattributedBytes       = 16 << 20
	maxUnattributedCoreSeconds = 0.1
	// maxIdleNanocores is the highest CPU usage at which a container can have a working set of zero.
	maxIdleNanocores = 20_000_000
)

// podEvidence summarizes one response for a pod in which some container has a zero. A kubelet writes
// zeros for statistics that it lacks, so a zero is a value only if this evidence confirms it.
type podEvidence struct {
	// containerCPU and containerMemory are sums over the pod's container samples.
	containerCPU, containerMemory float64
	// lastMeasuredAt is the latest timestamp of a container sample with a non-zero counter.
	lastMeasuredAt inventory.Time
	// total is the pod_* sample, or the zero value if there is no valid one.
	total Sample
}

func (p *podEvidence) addContainer(sample *Sample) {
	p.containerCPU += sample.CPU
	p.containerMemory += sample.Memory
	if sample.CPU > 0 {
		p.lastMeasuredAt = max(p.lastMeasuredAt, sample.At)
	}
}

// confirmsZeroCPU reports whether the other containers account for the pod's counter.
func (p *podEvidence) confirmsZeroCPU(sample *Sample) bool {
	// A kubelet timestamps a placeholder after it has collected the real samples. This detects one where
	// the pod's total is only the sum of the container samples, and so agrees with any zero.
	hasLateTimestamp := sample.At > p.lastMeasuredAt
	return !hasLateTimestamp && p.containerCPU > 0 && p.total.CPU > 0 && math.Abs(p.total.CPU-p.containerCPU) <= maxUnattributedCoreSeconds
}

// confirmsZeroMemory reports whether the other containers account for the pod's working set.
// lastBytes is the last working set of the container that now has none.
func (p *podEvidence) confirmsZeroMemory(lastBytes float64) bool {
	unattributedBytes := p.total.Memory - p.containerMemory
	if p.total.Memory == 0 || unattributedBytes == 0 {
		unattributedBytes = lastBytes // The total is absent, or only the sum of the container samples.
	}
	return p.containerMemory > 0 && unattributedBytes <= maxUnattributedBytes
}

func hasZero(sample *Sample) bool { return sample.CPU == 0 || sample.Memory == 0 }

// checkZeros rejects a sample with a zero that evidence does not confirm. Nil evidence confirms nothing.
func (s *series) checkZeros(sample *Sample, evidence *podEvidence) DropReason {
	switch {
	case sample.CPU == 0 && (evidence == nil || !evidence.confirmsZeroCPU(sample)):
		return DropZeroCPU
	case sample.Memory == 0 && (evidence == nil || !evidence.confirmsZeroMemory(float64(s.memory))):
		return DropZeroMemory
	}
	return accepted
}

// isIdle reports whether s has no rate above maxIdleNanocores.
func (s *series) isIdle() bool {
	nanocores, _ := s.computeRate()
	return nanocores <= maxIdleNanocores
}
