// Package harness provides the configuration, sandbox setup, HTTP client and profiler that all benchmark scenarios share.
package harness

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

// Resolution is the --metric-resolution of both servers, as in their manifests.
const Resolution = 15 * time.Second

// Config holds the settings of one benchmark run.
type Config struct {
	// PlimsollPath and PeerPath are the servers' executables. If PeerPath is empty, Plimsoll is measured alone.
	PlimsollPath, PeerPath string
	// Window is the period over which CPU and memory are averaged.
	Window time.Duration
	// ProfileDirectory is the directory for Plimsoll's profiles. If it is empty, profiling is disabled.
	ProfileDirectory string
	// RunCount is the number of runs of each scenario, and runIndex counts the earlier ones.
	RunCount, runIndex int
	// ReportProgress is called at the start of each step. It may be called concurrently.
	ReportProgress func(step string)
}

// RepeatRuns returns the medians of RunCount calls of run, or the partial results of the first call that fails.
func (c Config) RepeatRuns(run func(Config) ([]*report.Result, error)) ([]*report.Result, error) {
	var allResults []*report.Result
	for c.runIndex = range c.RunCount {
		results, err := run(c)
		if err != nil {
			return results, err
		}
		allResults = append(allResults, results...)
	}
	return report.MergeRuns(allResults), nil
}

// ListVariants returns the servers in start order, which alternates between runs. Plimsoll is first in the first run.
func (c Config) ListVariants() []report.Variant {
	switch {
	case c.PeerPath == "":
		return []report.Variant{report.Plimsoll}
	case c.runIndex%2 == 1:
		return []report.Variant{report.Peer, report.Plimsoll}
	}
	return []report.Variant{report.Plimsoll, report.Peer}
}

// BuildServerOptions returns the options for starting variant, with flags appended to the common ones.
func (c Config) BuildServerOptions(variant report.Variant, flags ...string) sandbox.ServerOptions {
	binary := c.PlimsollPath
	if variant == report.Peer {
		binary = c.PeerPath
	}
	return sandbox.ServerOptions{
		Binary:   binary,
		Flags:    slices.Concat([]string{"--metric-resolution=" + Resolution.String()}, flags),
		Versions: []string{"v1beta1"}, // The only version that upstream serves.
	}
}

// StartSandbox starts a sandbox that reports its progress to ReportProgress.
func (c Config) StartSandbox(ctx context.Context, options sandbox.Options) (*sandbox.Cluster, error) {
	options.ReportProgress = c.ReportProgress
	// Seeding leaves gigabytes of garbage, and the servers need that memory.
	defer debug.FreeOSMemory()
	return sandbox.Start(ctx, options)
}

// FormatClusterSize returns a title such as "1,000 nodes, 30,000 pods".
func FormatClusterSize(nodeCount, podCount int) string {
	return fmt.Sprintf("%s nodes, %s pods", report.FormatNumber(float64(nodeCount)), report.FormatNumber(float64(podCount)))
}

// KubeletRequestCounter counts the requests that a cluster's kubelets receive after its creation.
type KubeletRequestCounter struct {
	nodeCount    int
	readCount    func() int64
	startTime    time.Time
	initialCount int64
}

// NewKubeletRequestCounter starts counting at the current time.
func NewKubeletRequestCounter(cluster *sandbox.Cluster) KubeletRequestCounter {
	return KubeletRequestCounter{len(cluster.Fleet.Nodes()), cluster.Fleet.RequestCount, time.Now(), cluster.Fleet.RequestCount()}
}

// NewServerRequestCounter is NewKubeletRequestCounter for one server, which must scrape with the token of its kubeconfig.
func NewServerRequestCounter(cluster *sandbox.Cluster, server *sandbox.Server) KubeletRequestCounter {
	readCount := func() int64 { return cluster.Fleet.CountRequestsWithToken(server.Token) }
	return KubeletRequestCounter{len(cluster.Fleet.Nodes()), readCount, time.Now(), readCount()}
}

// RequestsPerNode returns the mean request count per node.
func (m KubeletRequestCounter) RequestsPerNode() float64 {
	return float64(m.readCount()-m.initialCount) / float64(m.nodeCount)
}

// RequestsPerResolution returns RequestsPerNode divided by the number of elapsed resolutions.
func (m KubeletRequestCounter) RequestsPerResolution() float64 {
	return m.RequestsPerNode() * Resolution.Seconds() / time.Since(m.startTime).Seconds()
}
