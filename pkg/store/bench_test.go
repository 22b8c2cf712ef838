package store_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

// newBenchmarkNode returns a store with one node of podCount two-container pods, and a scrape result of that node.
func newBenchmarkNode(podCount int) (*store.Store, *inventory.Node, *store.ScrapeResult) {
	inv := inventory.New(inventory.Options{})
	st := store.New(inv, resolution)
	inv.SetNode(inventorytest.NewNode("a"))
	// Early enough that the timestamps never reach the current time.
	since := time.Now().AddDate(-20, 0, 0)
	var processes []*storetest.Process
	for i := range podCount {
		name := fmt.Sprint("web-", i)
		inv.SetPod(inventorytest.NewPod("shop", name, "a", since, "app", "proxy"))
		for _, container := range []string{"app", "proxy"} {
			processes = append(processes, &storetest.Process{Namespace: "shop", Pod: name, Container: container, Start: since, Cores: 0.1, Memory: 64 << 20})
		}
	}
	return st, inv.Node("a"), storetest.NewScrapeResult(since.Add(time.Hour), processes...)
}

// BenchmarkIngest ingests one node's scrape result, in which every sample is new.
func BenchmarkIngest(b *testing.B) {
	for _, podCount := range []int{30, 300} {
		b.Run(fmt.Sprint("pods=", podCount), func(b *testing.B) {
			st, node, result := newBenchmarkNode(podCount)
			b.ReportAllocs()
			for b.Loop() {
				advanceSamples(result)
				st.Ingest(node, result)
			}
			if served := st.CollectStats().PodsServed; b.N > 1 && served != podCount {
				b.Fatalf("%d pods are served, expected %d", served, podCount)
			}
		})
	}
}

// BenchmarkIngestPendingRates repeats each container's first sample, as a kubelet does while the server starts.
func BenchmarkIngestPendingRates(b *testing.B) {
	st, node, result := newBenchmarkNode(30)
	b.ReportAllocs()
	for b.Loop() {
		if len(st.Ingest(node, result)) == 0 {
			b.Fatal("no rate is pending")
		}
	}
}

// BenchmarkRetainedHeap reports the heap that the inventory and the store retain for a served pod.
func BenchmarkRetainedHeap(b *testing.B) {
	const podCount = 1000
	for b.Loop() {
		before := benchmarktest.MeasureLiveHeapBytes()
		st, node, result := newBenchmarkNode(podCount)
		for range 2 {
			advanceSamples(result)
			st.Ingest(node, result)
		}
		b.ReportMetric((benchmarktest.MeasureLiveHeapBytes()-before)/podCount, "B/pod")
		runtime.KeepAlive(st)
	}
}

// advanceSamples makes each container's sample one resolution later.
func advanceSamples(result *store.ScrapeResult) {
	for i := range result.Containers {
		result.Containers[i].CPU += 1.5
		result.Containers[i].At += 15_000
	}
}
