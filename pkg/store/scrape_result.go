package store

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// ScrapeResult is one decoded kubelet response, not yet validated. The store keeps no reference to it, so its memory may
// be reused.
type ScrapeResult struct {
	Node       Sample
	Containers []ContainerSample
	// DecodePods returns the pod_* samples, whose Container is empty. It may be nil. The store calls it
	// only if a container's sample is absent or has a zero.
	DecodePods func() []ContainerSample
	// MalformedLineCount counts the lines that could not be parsed.
	MalformedLineCount int
	// NodeTime is the node's time in whole seconds (the Date header), or zero if absent. The node read it between
	// RequestTime and ResponseTime, which are local times.
	NodeTime                  time.Time
	RequestTime, ResponseTime time.Time
}

// ContainerSample is a Sample with the labels that identify its container.
type ContainerSample struct {
	Namespace, Pod, Container []byte
	Sample
}

// Sample holds the values that a kubelet reports for one container, pod or node.
type Sample struct {
	// CPU is cumulative, in core-seconds. Memory and Swap are in bytes, Start in Unix seconds.
	CPU, Memory, Swap, Start float64
	// At is the timestamp of the CPU series.
	At  inventory.Time
	Has Field
}

// Field is a bit set of the fields that a Sample has.
type Field uint8

// The fields of a Sample. Duplicate is set if a series occurred more than once.
const (
	CPU Field = 1 << iota
	Memory
	Swap
	Start
	At
	Duplicate
)

// DropReason is why a sample was rejected.
type DropReason uint8

// The reasons, in the order of the labels in String.
const (
	accepted DropReason = iota
	DropMalformed
	DropIncomplete
	DropDuplicate
	DropInvalidValue
	DropInvalidTimestamp
	DropZeroCPU
	DropZeroMemory
	DropCounterReset
	DropImpossibleRate
	DropUnknownPod
	dropReasonCount
)

func (r DropReason) String() string {
	return [dropReasonCount]string{
		"", "malformed_line", "incomplete", "duplicate_series", "invalid_value", "invalid_timestamp",
		"zero_cpu", "zero_memory", "counter_fell", "impossible_rate", "unknown_pod",
	}[r]
}

const (
	// A node in a container may report its host's usage against a smaller capacity, so only
	// values far beyond the capacity are impossible.
	capacityFactor = 4
	// These limits apply if a node reports no capacity, and prevent sums from overflowing.
	maxCores = 1 << 14
	maxBytes = 1 << 50
	// maxCoreSeconds is about 16,000 cores for 2,000 years.
	maxCoreSeconds = 1e15
	// A timestamp before 2001 is a zero, or in the wrong unit.
	minTimestamp inventory.Time = 1e12
	// A timestamp this far ahead of both the local clock and the node's is invalid.
	maxTimestampLead = 24 * time.Hour
)

// bounds holds the maximum plausible values for one node at one time.
type bounds struct {
	cores, bytes float64
	maxTimestamp inventory.Time
}

func newBounds(capacity resources.Amounts, result *ScrapeResult, now time.Time) bounds {
	b := bounds{cores: maxCores, bytes: maxBytes}
	if capacity[resources.CPU] > 0 {
		b.cores = min(b.cores, capacityFactor*float64(capacity[resources.CPU])/1000+1)
	}
	if capacity[resources.Memory] > 0 {
		b.bytes = min(b.bytes, capacityFactor*float64(capacity[resources.Memory]))
	}
	b.maxTimestamp = max(inventory.NewTime(now), inventory.NewTime(result.NodeTime)) + inventory.Time(maxTimestampLead.Milliseconds())
	return b
}

// checkSample validates sample independently of earlier samples.
func (b bounds) checkSample(sample *Sample) DropReason {
	switch {
	case sample.Has&Duplicate != 0:
		return DropDuplicate
	case sample.Has&(CPU|Memory) != CPU|Memory:
		return DropIncomplete
	case !isInRange(sample.CPU, maxCoreSeconds) || !isInRange(sample.Memory, b.bytes) || !isInRange(sample.Swap, maxBytes):
		return DropInvalidValue
	case sample.Has&At != 0 && (sample.At < minTimestamp || sample.At > b.maxTimestamp):
		return DropInvalidTimestamp
	}
	return accepted
}

// parseStartTime returns sample.Start, or zero (unknown) if it is not a possible time. Some runtimes
// report a negative start time together with valid usage.
func (b bounds) parseStartTime(sample *Sample) inventory.Time {
	if !isInRange(sample.Start, float64(b.maxTimestamp)/1000) {
		return 0
	}
	return inventory.Time(sample.Start * 1000)
}

// isInRange reports whether 0 <= value <= limit, which is false for NaN.
func isInRange(value, limit float64) bool { return value >= 0 && value <= limit }
