package inventory

import (
	"sync/atomic"
	"time"
)

// UsageRef points to the latest usage of one pod or node, so that reading it needs no lock or look-up.
// The inventory allocates it before publishing a record, and all records with the same UID and node share it.
// Only the store writes to it.
type UsageRef struct{ atomic.Pointer[Usage] }

// Load returns the usage, or nil. r may be nil.
func (r *UsageRef) Load() *Usage {
	if r == nil {
		return nil
	}
	return r.Pointer.Load()
}

// UsageVersion orders usage changes. It is the wall clock in Unix nanoseconds, up to 200 ms
// in the past, so every replica can compute its age.
type UsageVersion int64

// Time is approximately when the version was issued.
func (v UsageVersion) Time() time.Time { return time.Unix(0, int64(v)) }

// NoSwap is the Swap of a container whose kubelet does not report swap.
const NoSwap = -1

// Usage is the latest usage of a whole pod, or of a node. It is immutable once published.
type Usage struct {
	// Object is the pod or node.
	Object *Meta
	// Timestamp is the time of the oldest of the containers' samples, by the node's clock.
	// Window is the time from the earliest of their baselines to Timestamp.
	Timestamp Time
	Window    time.Duration
	// LastNewSampleAt is the oldest local time at which a container last received a new sample.
	LastNewSampleAt time.Time
	Version         UsageVersion
	// Containers holds every running container, in the pod's order. A node has one, with an empty name.
	Containers []ContainerUsage
}

// ContainerUsage is the resource usage of one container.
type ContainerUsage struct {
	Name string
	// CPU is in nanocores. Memory, the working set, and Swap are in bytes.
	CPU, Memory, Swap int64
}

// Container returns the usage of the container of that name.
func (u *Usage) Container(name string) (ContainerUsage, bool) {
	for _, c := range u.Containers {
		if c.Name == name {
			return c, true
		}
	}
	return ContainerUsage{}, false
}

// Total sums the containers. Swap is NoSwap unless some container reports it.
func (u *Usage) Total() ContainerUsage {
	total := ContainerUsage{Swap: NoSwap}
	for _, c := range u.Containers {
		total.CPU += c.CPU
		total.Memory += c.Memory
		if c.Swap != NoSwap {
			total.Swap = max(total.Swap, 0) + c.Swap
		}
	}
	return total
}
