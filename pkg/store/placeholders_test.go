package store_test

import (
	"math"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

type resultEdit = func(*store.ScrapeResult)

// editContainers applies edit to the samples of the named containers, or to all if none is named.
func editContainers(edit func(*store.Sample), names ...string) resultEdit {
	return func(result *store.ScrapeResult) {
		for i := range result.Containers {
			if c := &result.Containers[i]; len(names) == 0 || slices.Contains(names, string(c.Container)) {
				edit(&c.Sample)
			}
		}
	}
}

func zeroCPU(sample *store.Sample)    { sample.CPU = 0 }
func zeroMemory(sample *store.Sample) { sample.Memory = 0 }

// writePlaceholder sets the zeros and the later timestamp that a kubelet reports for a container without statistics.
func writePlaceholder(sample *store.Sample) { sample.CPU, sample.Memory, sample.At = 0, 0, sample.At+3 }

func writeCPUPlaceholder(sample *store.Sample) { sample.CPU, sample.At = 0, sample.At+3 }

func removeContainers(result *store.ScrapeResult) { result.Containers = nil }

// addPodTotal adds a pod_* sample that is the sum of the container samples as earlier edits left them.
func addPodTotal(result *store.ScrapeResult) {
	total := result.Containers[0]
	total.Container, total.Start, total.Has = nil, 0, total.Has&^store.Start
	for _, c := range result.Containers[1:] {
		total.CPU, total.Memory = total.CPU+c.CPU, total.Memory+c.Memory
	}
	result.DecodePods = func() []store.ContainerSample { return []store.ContainerSample{total} }
}

// createOnNewNode replaces node a and the pod, whose containers started an hour ago, so that the store has no history of them.
func (f *fixture) createOnNewNode(containers ...string) {
	f.inventory.DeletePod("shop", "web")
	f.inventory.DeleteNode("a")
	f.inventory.SetNode(inventorytest.NewNode("a"))
	f.pod = inventorytest.NewPod("shop", "web", "a", f.app.Start, containers...)
	f.inventory.SetPod(f.pod)
}

func keepOnlyApp(result *store.ScrapeResult) { result.Containers = result.Containers[:1] }

// scrapeUntil scrapes up to limit times, and requires no usage until the pod has the expected one.
func (f *fixture) scrapeUntil(expected string, limit int, edits ...resultEdit) {
	f.Helper()
	for i := 0; i < limit && f.usage() == nil; i++ {
		f.scrape(edits...)
	}
	f.expectUsage(expected)
}

func (f *fixture) expectMemory(container string, expected int64) {
	f.Helper()
	if actual, _ := f.usage().Container(container); actual.Memory != expected {
		f.Fatalf("the memory of %s is %d, expected %d", container, actual.Memory, expected)
	}
}

func TestStoreNeverServesPlaceholders(t *testing.T) {
	cases := map[string]func(*fixture){}
	for name, edits := range map[string][]resultEdit{
		"in all containers":                          {editContainers(writePlaceholder)},
		"in all containers and the pod's total":      {editContainers(writePlaceholder), addPodTotal},
		"in one container":                           {editContainers(writePlaceholder, "proxy")},
		"in one container, with a measured total":    {addPodTotal, editContainers(writePlaceholder, "proxy")},
		"in one container, with a summed total":      {editContainers(writePlaceholder, "proxy"), addPodTotal},
		"for every counter":                          {editContainers(zeroCPU)},
		"for every counter, with a measured total":   {addPodTotal, editContainers(zeroCPU)},
		"for one counter, with a summed total":       {editContainers(writeCPUPlaceholder, "proxy"), addPodTotal},
		"for one counter, with a measured total":     {addPodTotal, editContainers(zeroCPU, "proxy")},
		"for all memory":                             {editContainers(zeroMemory)},
		"for all memory, with a measured total":      {addPodTotal, editContainers(zeroMemory)},
		"for all memory and the pod's total":         {editContainers(zeroMemory), addPodTotal},
		"for one working set":                        {editContainers(zeroMemory, "proxy")},
		"for one working set, with a summed total":   {editContainers(zeroMemory, "proxy"), addPodTotal},
		"for one working set, with a measured total": {addPodTotal, editContainers(zeroMemory, "proxy")},
	} {
		cases[name+", from the first scrape"] = func(f *fixture) {
			f.createOnNewNode("app", "proxy")
			for range 20 {
				f.scrape(edits...)
				f.expectUsage(noUsage)
			}
			f.scrapeUntil(completeUsage, 2)
		}
		cases[name+", after valid samples"] = func(f *fixture) {
			for range 3 {
				f.scrape(edits...)
				f.expectUsage(completeUsage)
				f.expectMemory("proxy", f.proxy.Memory)
			}
			for range 20 {
				f.scrape(edits...)
				f.expectUsage(noUsage)
			}
			f.scrapeUntil(completeUsage, 2)
		}
	}
	cases["for a small counter in a pod with a week-old counter"] = func(f *fixture) {
		f.createOnNewNode("app", "proxy")
		f.app.Offset = 600_000
		for range 3 {
			f.scrape(addPodTotal, editContainers(zeroCPU, "proxy"))
			f.expectUsage(noUsage)
		}
	}
	cases["for the working set of an idle container in a pod with a large one"] = func(f *fixture) {
		f.createOnNewNode("app", "proxy")
		f.app.Memory, f.proxy.Cores, f.proxy.Offset = 4<<30, 0, 1
		for range 3 {
			f.scrape(addPodTotal, editContainers(zeroMemory, "proxy"))
			f.expectUsage(noUsage)
		}
	}
	cases["for the node"] = func(f *fixture) {
		for _, edit := range []func(*store.Sample){zeroCPU, zeroMemory} {
			f.createOnNewNode("app", "proxy")
			for range 3 {
				f.scrape(func(result *store.ScrapeResult) { edit(&result.Node) })
			}
			if usage := f.store.Node(f.inventory.Node("a")); usage != nil {
				f.Fatalf("the node has usage %+v", usage.Containers)
			}
		}
	}
	runCases(t, cases)
}

func TestStoreServesConfirmedZeros(t *testing.T) {
	cases := map[string]func(*fixture){}
	for name, c := range map[string]struct {
		cpuSeconds float64
		memory     int64
		edits      []resultEdit
	}{
		"a working set in a pod with an active container": {0.01, 0, nil},
		"a working set that the total confirms":           {0.01, 0, []resultEdit{addPodTotal}},
		"a counter that the total confirms":               {0, 1 << 20, []resultEdit{addPodTotal}},
		"both, measured with the other container":         {0, 0, []resultEdit{addPodTotal}},
	} {
		cases[name] = func(f *fixture) {
			f.createOnNewNode("app", "proxy")
			f.proxy.Cores, f.proxy.Offset, f.proxy.Memory = 0, c.cpuSeconds, c.memory
			f.scrapeUntil("app=250m proxy=0m", 2, c.edits...)
			f.expectMemory("proxy", c.memory)
		}
	}
	cases["a working set that was small"] = func(f *fixture) {
		f.proxy.Cores, f.proxy.Offset, f.proxy.Memory = 0, f.proxy.TakeSample(time.Now()).CPU, 5<<20
		f.scrape()
		f.proxy.Memory = 0
		f.scrape()
		f.expectMemory("proxy", 0)
	}
	cases["a confirmed zero counter is not a baseline"] = func(f *fixture) {
		f.createOnNewNode("app", "proxy")
		f.proxy.Cores = 0
		f.scrapeUntil("app=250m proxy=0m", 2, addPodTotal)
		f.proxy.Cores = 0.05 // The counter jumps to the value of an hour at that rate.
		f.scrape()
		f.expectUsage("app=250m proxy=0m")
		f.scrape()
		f.expectUsage(completeUsage)
	}
	runCases(t, cases)
}

func TestStoreFallsBackToPodSeries(t *testing.T) {
	cases := map[string]func(*fixture){}
	for name, fault := range map[string]resultEdit{
		"no container series": removeContainers,
		"placeholders":        editContainers(writePlaceholder),
		"zero counters":       editContainers(zeroCPU),
		"zero working sets":   editContainers(zeroMemory),
	} {
		cases["for one running container with "+name] = func(f *fixture) {
			f.createOnNewNode("app")
			f.scrape(keepOnlyApp, addPodTotal, fault)
			f.expectDiagnosis(reason.Waiting, "waiting for a second sample of the pod")
			for range 10 {
				f.scrape(keepOnlyApp, addPodTotal, fault)
				f.expectUsage("app=250m")
				f.expectMemory("app", f.app.Memory)
				f.expectTimes(0, resolution)
			}
			if f.store.IsMissingContainerStatistics(f.inventory.Node("a")) {
				f.Fatal("the node is reported as missing statistics although its only pod is served")
			}
		}
		cases["not for two with "+name] = func(f *fixture) {
			f.createOnNewNode("app", "proxy")
			for range 3 {
				f.scrape(addPodTotal, fault)
				f.expectDiagnosis(reason.NoContainerStatistics, "the pod's total cannot be divided among its 2 running containers")
			}
		}
	}
	cases["to verify the node's identity"] = func(f *fixture) {
		result := storetest.NewScrapeResult(time.Now(), &storetest.Process{Namespace: "shop", Pod: "web"})
		if !f.store.ContainsBoundPod(f.inventory.Node("a"), result) || f.store.ContainsBoundPod(f.inventory.Node("b"), result) {
			f.Fatal("expected the pod series to match node a only")
		}
	}
	cases["not over a window in which another container ran"] = func(f *fixture) {
		f.createOnNewNode("app", "proxy")
		f.scrape(addPodTotal, removeContainers)
		f.advanceClock(10 * time.Second)
		f.proxy.Cores, f.proxy.Offset = 0, f.proxy.TakeSample(time.Now()).CPU
		f.pod.Status.ContainerStatuses[1].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
		f.inventory.SetPod(f.pod)
		f.scrapeUntil("app=250m", 2, addPodTotal, removeContainers)
	}
	cases["not with the total of the previous pod of that name"] = func(f *fixture) {
		f.createOnNewNode("app")
		previous := &storetest.Process{Namespace: "shop", Pod: "web", Start: f.app.Start, Cores: 1, Memory: 1 << 20}
		f.ingestFrom("a", previous)
		f.inventory.SetPod(inventorytest.NewPod("shop", "web", "a", time.Now(), "app"))
		next := &storetest.Process{Namespace: "shop", Pod: "web", Start: time.Now(), Cores: 0.5, Memory: 1 << 20}
		for _, p := range []*storetest.Process{previous, previous, previous, next, next} {
			f.expectUsage(noUsage)
			f.advanceClock(10 * time.Second)
			f.ingestFrom("a", p)
		}
		f.expectUsage("app=500m")
	}
	runCases(t, cases)
}

func TestStoreServesUsageWithUnreliableStartTime(t *testing.T) {
	cases := map[string]func(*fixture){}
	for name, start := range map[string]float64{"negative": -6.795364578871345e9, "NaN": math.NaN(), "in nanoseconds": 1.8e18} {
		cases[name] = func(f *fixture) {
			f.createOnNewNode("app", "proxy")
			f.scrapeUntil(completeUsage, 2, editContainers(func(sample *store.Sample) { sample.Start = start }))
		}
	}
	for name, prepare := range map[string]func(*fixture){
		"the pod's creation time": func(f *fixture) {
			f.createOnNewNode()
			f.inventory.DeletePod("shop", "web")
			f.advanceClock(2 * time.Minute)
		},
		"the pod's creation time, for a reused name": func(*fixture) {},
	} {
		cases[name] = func(f *fixture) {
			prepare(f)
			f.advanceClock(time.Second)
			created := time.Now()
			f.advanceClock(2 * time.Second)
			f.createPod("a", time.Now())
			f.pod.CreationTimestamp.Time = created
			f.inventory.SetPod(f.pod)
			// A rate from the creation time would be too low.
			f.scrapeUntil(completeUsage, 2, editContainers(func(sample *store.Sample) { sample.Start = float64(created.Unix()) }))
		}
	}
	runCases(t, cases)
}

func TestStoreReportsNodeWithoutContainerStatistics(t *testing.T) {
	cases := map[string]func(*fixture){}
	for name, fault := range map[string]resultEdit{"no container series": removeContainers, "placeholders": editContainers(writePlaceholder)} {
		cases[name] = func(f *fixture) {
			expectCount := func(expected int) {
				f.Helper()
				if actual := f.store.CollectStats().NodesWithoutContainerStatistics; actual != expected {
					f.Fatalf("%d nodes are counted, expected %d", actual, expected)
				}
			}
			f.scrape(fault)
			expectCount(0)
			for range 4 {
				f.scrape(fault)
				f.ingestFrom("b", f.node) // Node b has no pods, so it is not counted.
			}
			expectCount(1)
			f.expectDiagnosis(reason.NoNodeContainerStatistics, `node "a" reports no container statistics`)
			f.store.RecordScrapeFailure(f.inventory.Node("a"), reason.Timeout)
			expectCount(0)
			f.scrape()
			expectCount(0)
		}
	}
	runCases(t, cases)
}
