// Package procstats measures the CPU and memory of other processes from kernel accounting. On systems other than
// Linux, every measurement returns an error.
package procstats

import (
	"context"
	"fmt"
	"time"
)

// sampleInterval is short relative to the garbage collection cycles that make resident memory oscillate.
const sampleInterval = 500 * time.Millisecond

// Memory is a process's resident set, in bytes.
type Memory struct {
	// Peak is the maximum of Resident since the process started.
	Resident, Peak uint64
	// Anonymous is the part of Resident that maps no file, such as the executable.
	Anonymous uint64
}

// Load is a process's mean CPU and memory usage over a period.
type Load struct {
	Cores, ResidentBytes, AnonymousBytes float64
}

// MeasureLoads samples pids for duration, and returns their loads in the same order. For a process with periodic
// work, duration should be a multiple of the period.
func MeasureLoads(ctx context.Context, duration time.Duration, pids ...int) ([]Load, error) {
	start := time.Now()
	initialCPUTimes := make([]time.Duration, len(pids))
	for i, pid := range pids {
		var err error
		if initialCPUTimes[i], err = ReadCPUTime(pid); err != nil {
			return nil, err
		}
	}

	loads := make([]Load, len(pids))
	sampleCount := max(1, int(duration/sampleInterval))
	for sampleIndex := range sampleCount {
		if err := Sleep(ctx, time.Until(start.Add(duration*time.Duration(sampleIndex+1)/time.Duration(sampleCount)))); err != nil {
			return nil, err
		}
		for i, pid := range pids {
			memory, err := ReadMemory(pid)
			if err != nil {
				return nil, err
			}
			loads[i].ResidentBytes += float64(memory.Resident) / float64(sampleCount)
			loads[i].AnonymousBytes += float64(memory.Anonymous) / float64(sampleCount)
		}
	}

	for i, pid := range pids {
		after, err := ReadCPUTime(pid)
		if err != nil {
			return nil, err
		}
		loads[i].Cores = (after - initialCPUTimes[i]).Seconds() / time.Since(start).Seconds()
	}
	return loads, nil
}

// MeasureCPUTime runs work, and returns the CPU time that process pid used meanwhile.
func MeasureCPUTime(pid int, work func() error) (time.Duration, error) {
	before, err := ReadCPUTime(pid)
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := ReadCPUTime(pid)
	return after - before, err
}

// Sleep waits for duration, or returns an error if ctx is canceled first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}

// ReadCPUTime returns the user and system time of all current and exited threads of a process. Unlike
// /proc/PID/stat, it is not rounded to 10 ms.
func ReadCPUTime(pid int) (time.Duration, error) {
	elapsedCPU, err := readProcessClock(pid)
	if err != nil {
		return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
	}
	return elapsedCPU, nil
}

// ReadMemory returns a process's resident and peak memory.
func ReadMemory(pid int) (Memory, error) {
	memory, err := readResidentSet(pid)
	if err != nil {
		return Memory{}, fmt.Errorf("reading the memory of process %d: %w", pid, err)
	}
	return memory, nil
}
