//go:build soak

// Package soak checks that the server's memory and goroutines do not grow under pod and node churn.
package soak

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	metrics "k8s.io/metrics/pkg/client/clientset/versioned"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

var churnDuration = flag.Duration("length", 8*time.Minute, "duration of the churn")

const (
	nodeCount   = 20
	podsPerNode = 10
	// Each step replaces a node with all its pods, and one pod on another node, and restarts a container.
	stepInterval   = time.Second
	sampleInterval = 10 * time.Second
	// warmUpPeriod exceeds the one-minute tombstone TTL and the time that pools and caches take to fill.
	warmUpPeriod = 2 * time.Minute

	// Over the default -length, a leak of 400 bytes per pod or one goroutine per ten nodes exceeds these limits.
	maxHeapGrowthBytes = 1 << 20
	maxGoroutineGrowth = 15
)

type sample struct {
	heapBytes, residentBytes, goroutineCount, servedPodCount float64
}

func TestServerDoesNotLeakUnderChurn(t *testing.T) {
	if *churnDuration < 2*warmUpPeriod {
		t.Fatalf("-length must be at least %s", 2*warmUpPeriod)
	}
	cluster := sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.UpstreamRBAC})
	c := &churnGenerator{t: t, cluster: cluster, random: rand.New(rand.NewPCG(1, 1))}
	for range nodeCount {
		c.addNode()
	}
	server := sandboxtest.StartServer(t, cluster, sandbox.ServerOptions{Flags: []string{"--metric-resolution=2s", "--profiling"}})
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) { listAndWatch(ctx, metrics.NewForConfigOrDie(cluster.Config)) }, time.Second)

	var samples []sample
	stepTicks, sampleTicks := time.Tick(stepInterval), time.Tick(sampleInterval)
	for startTime := time.Now(); time.Since(startTime) < *churnDuration; {
		select {
		case <-stepTicks:
			c.runStep()
		case <-sampleTicks:
			s := collectSample(t, server)
			t.Logf("%4.0f s: heap %.2f MiB, resident %.0f MiB, %.0f goroutines, %.0f pods served",
				time.Since(startTime).Seconds(), s.heapBytes/(1<<20), s.residentBytes/(1<<20), s.goroutineCount, s.servedPodCount)
			if time.Since(startTime) > warmUpPeriod {
				samples = append(samples, s)
			}
		}
	}

	windowSize := len(samples) / 3
	early, late := summarizeSamples(samples[:windowSize]), summarizeSamples(samples[len(samples)-windowSize:])
	t.Logf("%d nodes and %d pods created; heap %.2f -> %.2f MiB, resident %.0f -> %.0f MiB, goroutines %.0f -> %.0f", c.createdNodeCount, c.createdPodCount,
		early.heapBytes/(1<<20), late.heapBytes/(1<<20), early.residentBytes/(1<<20), late.residentBytes/(1<<20), early.goroutineCount, late.goroutineCount)
	if late.heapBytes > early.heapBytes+maxHeapGrowthBytes || late.goroutineCount > early.goroutineCount+maxGoroutineGrowth {
		t.Errorf("the heap grew by more than %d bytes or the goroutine count by more than %d", maxHeapGrowthBytes, maxGoroutineGrowth)
	}
	if late.servedPodCount < nodeCount*podsPerNode/2 {
		t.Errorf("servedPodCount is %.0f, expected at least %d", late.servedPodCount, nodeCount*podsPerNode/2)
	}
}

// listAndWatch lists pod metrics and then watches them, for 3 s in total.
func listAndWatch(ctx context.Context, client metrics.Interface) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	pods := client.MetricsV1beta1().PodMetricses("")
	list, err := pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	if stream, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion}); err == nil {
		for range stream.ResultChan() {
		}
	}
}

func collectSample(t *testing.T, server *sandbox.Server) sample {
	// Run two garbage collections, because the contents of a sync.Pool survive one.
	for range 2 {
		_, err := server.Get(t.Context(), "/debug/pprof/heap?gc=1")
		sandboxtest.RequireNoError(t, err)
	}
	selfMetrics, err := server.FetchMetrics(t.Context())
	sandboxtest.RequireNoError(t, err)
	return sample{
		heapBytes:      selfMetrics.Sum("go_gc_heap_live_bytes"),
		residentBytes:  selfMetrics.Sum("process_resident_memory_bytes"),
		goroutineCount: selfMetrics.Sum("go_goroutines"),
		servedPodCount: selfMetrics.Sum("plimsoll_pods", "state=served"),
	}
}

// summarizeSamples returns the minimum heapBytes and the median of each other field. In-use buffers add 2 MiB to some
// samples, but only a leak raises the minimum.
func summarizeSamples(samples []sample) sample {
	computeMedian := func(getValue func(sample) float64) float64 {
		var values []float64
		for _, s := range samples {
			values = append(values, getValue(s))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return sample{
		heapBytes:      slices.MinFunc(samples, func(a, b sample) int { return cmp.Compare(a.heapBytes, b.heapBytes) }).heapBytes,
		residentBytes:  computeMedian(func(s sample) float64 { return s.residentBytes }),
		goroutineCount: computeMedian(func(s sample) float64 { return s.goroutineCount }),
		servedPodCount: computeMedian(func(s sample) float64 { return s.servedPodCount }),
	}
}

// churnGenerator replaces nodes and pods with new ones that have unique names and labels.
type churnGenerator struct {
	t       *testing.T
	cluster *sandbox.Cluster
	random  *rand.Rand
	// createdNodeCount and createdPodCount are cumulative. podNames holds the current pods, oldest node first.
	createdNodeCount, createdPodCount int
	podNames                          []string
}

func (c *churnGenerator) runStep() {
	ctx, nodes := c.t.Context(), c.cluster.Fleet.Nodes()
	sandboxtest.RequireNoError(c.t, c.cluster.Fleet.RemoveNode(ctx, nodes[0].Name))
	c.podNames, nodes = c.podNames[podsPerNode:], nodes[1:]

	// Inject a fault into the next node to be removed, to check that failure state is freed too.
	nodes[0].SetFault([]fleet.Fault{nil, fleet.Hang, fleet.Fail(http.StatusInternalServerError)}[c.random.IntN(3)])

	i := c.random.IntN(len(c.podNames))
	sandboxtest.RequireNoError(c.t, c.cluster.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, c.podNames[i], metav1.DeleteOptions{}))
	c.podNames[i] = c.addPod(nodes[i/podsPerNode].Name)

	// RestartContainer fails for a pod that has not started yet, which is expected.
	if err := c.cluster.Fleet.RestartContainer(ctx, metav1.NamespaceDefault, c.podNames[c.random.IntN(len(c.podNames))], "proxy"); apierrors.IsNotFound(err) {
		c.t.Fatal(err)
	}
	c.addNode()
}

func (c *churnGenerator) addNode() {
	c.createdNodeCount++
	node, err := c.cluster.Fleet.AddNode(c.t.Context(), fleet.NodeSpec{Name: sandbox.FormatNodeName(c.createdNodeCount)})
	sandboxtest.RequireNoError(c.t, err)
	for range podsPerNode {
		c.podNames = append(c.podNames, c.addPod(node.Name))
	}
}

func (c *churnGenerator) addPod(node string) string {
	c.createdPodCount++
	name := fmt.Sprintf("app-%d", c.createdPodCount)
	_, err := c.cluster.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(c.t.Context(),
		sandbox.NewRealisticPod(metav1.NamespaceDefault, name, name, node), metav1.CreateOptions{})
	sandboxtest.RequireNoError(c.t, err)
	return name
}
