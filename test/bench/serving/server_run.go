package serving

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

// serverRun is the run of one server in an environment.
type serverRun struct {
	env      *environment
	variant  report.Variant
	server   *sandbox.Server
	profiler harness.Profiler
	// directClient and hpaClient connect to the server as kube-apiserver does, on behalf of an administrator and of
	// the upstream HPA controller. aggregatedClient connects through kube-apiserver.
	directClient, hpaClient, aggregatedClient harness.Client
	// idleLoad is the load while the server only scrapes.
	idleLoad procstats.Load
}

func (r *serverRun) recordValue(metric report.Metric, value float64) {
	r.env.result.Record(r.variant, metric, value)
}

func (r *serverRun) launchServer(ctx context.Context) (err error) {
	options := r.env.config.BuildServerOptions(r.variant)
	// An APIService routes to one server, so only Plimsoll is measured through kube-apiserver.
	options.IsStandalone = r.variant != report.Plimsoll
	if r.server, err = r.env.cluster.LaunchServer(ctx, options); err != nil {
		return err
	}
	if r.directClient, err = harness.NewClient(r.server.Config()); err != nil {
		return err
	}
	hpaConfig := r.server.ConfigAs("system:serviceaccount:kube-system:horizontal-pod-autoscaler",
		"system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated")
	if r.hpaClient, err = harness.NewClient(hpaConfig); err != nil {
		return err
	}
	if r.aggregatedClient, err = harness.NewClient(r.env.cluster.Config); err != nil {
		return err
	}
	r.profiler, err = r.env.config.NewProfiler(r.variant, r.server, r.env.benchCase.name)
	return err
}

// windowStats is the load of one server during a window, and its requests per kubelet and resolution.
type windowStats struct {
	load               procstats.Load
	kubeletRequestRate float64
}

// measureWindow measures all servers during the same window.
func (env *environment) measureWindow(ctx context.Context, phase string, duration time.Duration) (map[*serverRun]windowStats, error) {
	stats := map[*serverRun]windowStats{}
	return stats, env.findProfiler().ProfileDuring(ctx, phase, duration, func() error {
		var (
			pids            []int
			requestCounters []harness.KubeletRequestCounter
		)
		for _, r := range env.runs {
			pids, requestCounters = append(pids, r.server.PID()), append(requestCounters, harness.NewServerRequestCounter(env.cluster, r.server))
		}
		loads, err := procstats.MeasureLoads(ctx, duration, pids...)
		for i, load := range loads {
			stats[env.runs[i]] = windowStats{load, requestCounters[i].RequestsPerResolution()}
		}
		return err
	})
}

func (env *environment) measureScraping(ctx context.Context) error {
	stats, err := env.measureWindow(ctx, "scraping", env.config.Window)
	memoryTarget := report.NewUnitFraction(6)
	if env.benchCase.shape.NodeCount >= 5000 {
		memoryTarget = report.NewUnitFraction(10)
	}
	for r, w := range stats {
		r.idleLoad = w.load
		r.recordValue(env.benchCase.newHeadlineMetric(report.ScrapingCPU, report.Cores, report.NewUnitFraction(4)), w.load.Cores)
		r.recordValue(env.benchCase.newHeadlineMetric(report.ResidentMemory, report.Bytes, memoryTarget), w.load.ResidentBytes)
		r.recordValue(report.Metric{Name: "Resident memory without mapped files", Unit: report.Bytes}, w.load.AnonymousBytes)
		r.recordValue(report.Metric{Name: "Requests to a kubelet per resolution, only scraping", Unit: report.KubeletRequests}, w.kubeletRequestRate)
	}
	return err
}

// measureConcurrentLists records peak memory after 8 clients list all pods concurrently, in protobuf and then in
// JSON.
func (r *serverRun) measureConcurrentLists(ctx context.Context) error {
	const clientCount = 8
	for _, accept := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		var group errgroup.Group
		for range clientCount {
			group.Go(func() error {
				return r.directClient.Drain(ctx, harness.Request{Path: allPodsPath, Accept: accept})
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	memory, err := procstats.ReadMemory(r.server.PID())
	if err != nil {
		return err
	}
	r.recordValue(report.Metric{Name: "Peak memory, 8 clients listing all pods", Unit: report.Bytes}, float64(memory.Peak))
	return nil
}
