// Package benchmarktest measures how the cost of an operation grows with the size of a cluster.
package benchmarktest

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// Size is the size of a cluster whose workloads are divided equally among its namespaces.
type Size struct{ WorkloadCount, NamespaceCount int }

// GetNamespace returns the namespace of the workload with index.
func (s Size) GetNamespace(index int) string { return fmt.Sprint("team-", index%s.NamespaceCount) }

// RunAtEachSize runs benchmark for 500 and 5,000 workloads, in one namespace and in namespaces of ten.
func RunAtEachSize(b *testing.B, benchmark func(*testing.B, Size)) {
	for _, size := range []Size{{500, 1}, {5000, 1}, {500, 50}, {5000, 500}} {
		b.Run(fmt.Sprintf("workloads=%d,namespaces=%d", size.WorkloadCount, size.NamespaceCount), func(b *testing.B) { benchmark(b, size) })
	}
}

// MeasureCPU calls operation in the benchmark's loop, and reports its allocations and the CPU time of the process, which
// depends less on the machine's load than the elapsed time does.
func MeasureCPU(b *testing.B, operation func()) {
	b.ReportAllocs()
	runtime.GC() // Otherwise the garbage of the setup would count.
	initialCPUTime := readCPUTime(b)
	for b.Loop() {
		operation()
	}
	b.ReportMetric((readCPUTime(b)-initialCPUTime).Seconds()*1000/float64(b.N), "cpu-ms/op")
}

func readCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
