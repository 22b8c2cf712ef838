package benchmarktest

import "runtime"

// MeasureLiveHeapBytes runs a garbage collection, and returns the size of the objects that remain.
func MeasureLiveHeapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
