package horizontal

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/population"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

const (
	// warmUpAfterReady is the time for all pods to be served and each autoscaler's first status to be written.
	warmUpAfterReady     = 3 * harness.Resolution
	costBenchmarkTimeout = 15 * time.Minute
	// kubeletRequestSeconds is the CPU time that a real node spends on one scrape.
	kubeletRequestSeconds = 0.026

	// The upstream controller reads its target's scale subresource once per decision.
	apiRequestsMetric, scaleSubresourceLabel = "apiserver_request_total", "subresource=scale"
)

// costBenchmark is a cluster with one HorizontalPodAutoscaler per app, all at their target.
type costBenchmark struct {
	config  harness.Config
	shape   population.Shape
	cluster *sandbox.Cluster
	result  *report.Result
}

// controllerCost is what a controller adds to a metrics server that only scrapes.
type controllerCost struct {
	load           procstats.Load
	apiServerCores float64
	// totalCores is the whole CPU of the metrics server and the controller.
	totalCores float64
	// decisionRate and apiRequestRate are per second, and kubeletRequestRate per node and resolution.
	decisionRate, apiRequestRate, kubeletRequestRate float64
}

// MeasureAutoscalerCost measures the cost of running five autoscalers per node.
func MeasureAutoscalerCost(ctx context.Context, config harness.Config, nodeCount int) (_ []*report.Result, err error) {
	c := &costBenchmark{config: config, shape: population.Shape{NodeCount: nodeCount, PodsPerNode: 30, PodsPerApp: 6, HasWorkloads: true}}
	c.result = &report.Result{
		Name:  fmt.Sprintf("autoscalers-%d", c.shape.AppCount()),
		Title: report.FormatNumber(float64(c.shape.AppCount())) + " autoscalers, " + harness.FormatClusterSize(nodeCount, c.shape.PodCount()),
	}
	options := c.shape.BuildSandboxOptions(func(yield func(runtime.Object) bool) {
		for app := 0; app < c.shape.AppCount() && yield(newHPA(c.shape.GetAppName(app))); app++ {
		}
	})
	options.RBAC = newModeAllRBAC()
	if c.cluster, err = config.StartSandbox(ctx, options); err != nil {
		return nil, err
	}
	defer c.cluster.Close()

	ctx, cancel := context.WithTimeout(ctx, costBenchmarkTimeout+2*config.Window)
	defer cancel()
	if err = c.measurePlimsoll(ctx); err == nil && config.PeerPath != "" {
		err = c.measureUpstream(ctx)
	}
	return []*report.Result{c.result}, err
}

func newModeAllRBAC() sandbox.RBAC {
	return sandbox.RBACFromManifests("base/crds.yaml", "components.yaml", "features/horizontal-all/rbac-horizontal-all.yaml")
}

// measureAddedLoad runs two replicas concurrently, one with horizontal autoscaling and enabledFlags and one without, and
// returns the difference. It calls beforeWindow after the warm-up.
func (c *costBenchmark) measureAddedLoad(ctx context.Context, beforeWindow func(), enabledFlags ...string) (added procstats.Load, s windowStats, err error) {
	var (
		servers [2]*sandbox.Server
		group   errgroup.Group
	)
	for i, flags := range [][]string{slices.Concat(enabledFlags, []string{"--horizontal-autoscaling=all"}), {"--horizontal-autoscaling=off"}} {
		options := c.config.BuildServerOptions(report.Plimsoll, append(flags, kubeletAccountFlag)...)
		options.IsStandalone = true
		group.Go(func() (err error) { servers[i], err = c.cluster.StartServer(ctx, options); return err })
	}
	if err := group.Wait(); err != nil {
		return added, s, err
	}
	enabledServer, disabledServer := servers[0], servers[1]
	defer enabledServer.Kill()
	defer disabledServer.Kill()
	profiler, err := c.config.NewProfiler(report.Plimsoll, enabledServer, c.result.Name)
	if err != nil {
		return added, s, err
	}
	c.config.ReportProgress("Plimsoll: warming up")
	if err := procstats.Sleep(ctx, warmUpAfterReady); err != nil {
		return added, s, err
	}

	c.config.ReportProgress("Plimsoll: deciding")
	beforeWindow()
	if err := profiler.ProfileDuring(ctx, "deciding", c.config.Window, func() (err error) {
		s, err = c.measureWindow(ctx, enabledServer, enabledServer.PID(), disabledServer.PID())
		return err
	}); err != nil {
		return added, s, err
	}
	enabledLoad, disabledLoad := s.loads[0], s.loads[1]
	return procstats.Load{Cores: enabledLoad.Cores - disabledLoad.Cores, ResidentBytes: enabledLoad.ResidentBytes - disabledLoad.ResidentBytes}, s, nil
}

func (c *costBenchmark) measurePlimsoll(ctx context.Context) error {
	added, s, err := c.measureAddedLoad(ctx, func() {})
	if err != nil {
		return err
	}
	c.recordCost(report.Plimsoll, controllerCost{
		load:               added,
		totalCores:         s.loads[0].Cores,
		apiServerCores:     s.apiServerLoad.Cores,
		decisionRate:       s.serverMetrics.computeRate("plimsoll_horizontal_decisions_total"),
		apiRequestRate:     s.computeAPIRequestRate(),
		kubeletRequestRate: s.serverMetrics.computeRate("metrics_server_kubelet_request_total") * harness.Resolution.Seconds() / float64(c.shape.NodeCount),
	})
	c.result.Record(report.Plimsoll, report.Metric{Name: "Longest gap between decisions, at most", Unit: report.Seconds, Limit: new(syncPeriod.Seconds())},
		s.serverMetrics.computeMaxDecisionGap())
	c.recordInactiveAutoscalers(s)
	return nil
}

func (c *costBenchmark) recordInactiveAutoscalers(s windowStats) {
	c.result.Record(report.Plimsoll, report.Metric{Name: "Autoscalers not active", Unit: report.Count, Limit: new(0.0)},
		float64(c.shape.AppCount())-s.serverMetrics.after.Sum("plimsoll_horizontal_autoscalers", "state=active"))
}

// measureUpstream records the cost of a kube-controller-manager that runs only the HPA controller, plus the CPU
// that its queries add to the peer.
func (c *costBenchmark) measureUpstream(ctx context.Context) error {
	peer, err := c.cluster.StartServer(ctx, c.config.BuildServerOptions(report.Peer))
	if err != nil {
		return err
	}
	c.config.ReportProgress("Upstream: only scraping")
	idleLoads, err := procstats.MeasureLoads(ctx, 2*harness.Resolution, peer.PID())
	if err != nil {
		return err
	}
	if err := c.startUpstreamController(ctx); err != nil {
		return err
	}
	c.config.ReportProgress("Upstream: deciding")
	requestCounter := harness.NewKubeletRequestCounter(c.cluster)
	s, err := c.measureWindow(ctx, peer, c.cluster.ControllerManager().PID(), peer.PID())
	if err != nil {
		return err
	}
	controllerManagerLoad, serverLoad := s.loads[0], s.loads[1]
	c.recordCost(report.Peer, controllerCost{
		load:               procstats.Load{Cores: controllerManagerLoad.Cores + serverLoad.Cores - idleLoads[0].Cores, ResidentBytes: controllerManagerLoad.ResidentBytes},
		totalCores:         controllerManagerLoad.Cores + serverLoad.Cores,
		apiServerCores:     s.apiServerLoad.Cores,
		decisionRate:       s.apiServerMetrics.computeRate(apiRequestsMetric, scaleSubresourceLabel),
		apiRequestRate:     s.computeAPIRequestRate(),
		kubeletRequestRate: requestCounter.RequestsPerResolution(),
	})
	return nil
}

// startUpstreamController starts the HPA controller, and waits until it has reconciled every autoscaler once.
func (c *costBenchmark) startUpstreamController(ctx context.Context) error {
	initialMetrics, err := c.fetchAPIServerMetrics(ctx)
	if err != nil {
		return err
	}
	if err := c.cluster.StartControllerManager(ctx, []string{sandbox.HPAController}); err != nil {
		return err
	}
	for {
		currentMetrics, err := c.fetchAPIServerMetrics(ctx)
		if err != nil || currentMetrics.Sum(apiRequestsMetric, scaleSubresourceLabel) >= initialMetrics.Sum(apiRequestsMetric, scaleSubresourceLabel)+float64(c.shape.AppCount()) {
			return err
		}
		if err := procstats.Sleep(ctx, time.Second); err != nil {
			return fmt.Errorf("waiting for kube-controller-manager to reconcile every HPA: %w", err)
		}
	}
}

func (c *costBenchmark) recordCost(variant report.Variant, cost controllerCost) {
	recordValue := func(metric report.Metric, value float64) { c.result.Record(variant, metric, value) }
	recordValue(report.Metric{Name: "Added memory", Unit: report.Bytes, Limit: new(float64(50 << 20))}, cost.load.ResidentBytes)
	recordValue(report.Metric{Name: "Added CPU", Unit: report.Cores}, cost.load.Cores)
	recordValue(report.Metric{Name: "API requests a second", Unit: report.Count}, cost.apiRequestRate)
	recordValue(report.Metric{Name: "kube-apiserver's CPU", Unit: report.Cores}, cost.apiServerCores)
	recordValue(report.Metric{Name: "Requests to a kubelet per resolution, steady load", Unit: report.KubeletRequests, Target: report.Ratio{Numerator: 6, Denominator: 5}}, cost.kubeletRequestRate)
	kubeletCores := cost.kubeletRequestRate * float64(c.shape.NodeCount) * kubeletRequestSeconds / harness.Resolution.Seconds()
	recordValue(report.Metric{Name: "Whole-cluster CPU", Unit: report.Cores, Target: report.Ratio{Numerator: 3, Denominator: 4}, IsHeadline: true}, cost.totalCores+cost.apiServerCores+kubeletCores)
	if cost.decisionRate > 0 {
		recordValue(report.Metric{Name: "Mean gap between decisions", Unit: report.Seconds}, float64(c.shape.AppCount())/cost.decisionRate)
	}
}
