package fleet

import (
	"math/rand/v2"
	"time"
)

// HousekeepingInterval is the range of intervals between two samples of a container. The zero value samples on every
// request, like a kubelet whose cAdvisor does not monitor the runtime.
type HousekeepingInterval struct {
	Min, Max time.Duration
}

// DefaultHousekeepingInterval returns the sampling interval of a kubelet with cAdvisor.
func DefaultHousekeepingInterval() HousekeepingInterval {
	return HousekeepingInterval{Min: 10 * time.Second, Max: 20 * time.Second}
}

func (h HousekeepingInterval) pickInterval() time.Duration {
	return max(time.Millisecond, (h.Min + rand.N(max(0, h.Max-h.Min)+1)).Truncate(time.Millisecond))
}

// Usage is the resource usage of a container, pod or node.
type Usage struct {
	Cores                  float64
	MemoryBytes, SwapBytes float64
}

func (u Usage) add(other Usage) Usage {
	return Usage{u.Cores + other.Cores, u.MemoryBytes + other.MemoryBytes, u.SwapBytes + other.SwapBytes}
}

type sample struct {
	timestamp                          time.Time
	cpuSeconds, memoryBytes, swapBytes float64
}

// sampler integrates usage over time and samples it at the housekeeping interval. It needs no timer: usage is
// constant between two calls, so the samples in between are computed lazily.
type sampler struct {
	interval HousekeepingInterval
	usage    Usage
	// cpuSeconds is the counter at usageChangedAt, when usage last changed.
	cpuSeconds     float64
	usageChangedAt time.Time

	latest       sample // zero before the first scheduled sample
	nextSampleAt time.Time
}

// newSampler returns a sampler whose usage has been constant from start until now.
func newSampler(interval HousekeepingInterval, usage Usage, start, now time.Time) sampler {
	s := sampler{interval: interval, usage: usage, usageChangedAt: start, nextSampleAt: start.Add(interval.pickInterval())}
	if now.Sub(start) > 2*interval.Max {
		// Start at a random phase instead of computing every sample since start.
		s.nextSampleAt = now.Add(-interval.Max - rand.N(interval.Max+1)).Truncate(time.Millisecond)
	}
	return s
}

func (s *sampler) setUsage(usage Usage, now time.Time) {
	s.readSample(now)
	s.cpuSeconds, s.usageChangedAt, s.usage = s.computeSample(now).cpuSeconds, now, usage
}

// readSample returns the latest scheduled sample, or a sample at now if there is none yet.
func (s *sampler) readSample(now time.Time) sample {
	if s.interval == (HousekeepingInterval{}) {
		return s.computeSample(now)
	}
	for ; !s.nextSampleAt.After(now); s.nextSampleAt = s.nextSampleAt.Add(s.interval.pickInterval()) {
		s.latest = s.computeSample(s.nextSampleAt)
	}
	if s.latest.timestamp.IsZero() {
		return s.computeSample(now)
	}
	return s.latest
}

func (s *sampler) computeSample(t time.Time) sample {
	return sample{t, s.cpuSeconds + s.usage.Cores*t.Sub(s.usageChangedAt).Seconds(), s.usage.MemoryBytes, s.usage.SwapBytes}
}

// readClock returns the current time at the wire format's millisecond precision, so that counters and timestamps
// agree exactly.
func readClock() time.Time { return time.Now().Truncate(time.Millisecond) }
