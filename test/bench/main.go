// Command bench benchmarks Plimsoll, optionally against another metrics server. See docs/benchmarks.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/bench/closedloop"
	"github.com/plimsoll-k8s/plimsoll/test/bench/combined"
	"github.com/plimsoll-k8s/plimsoll/test/bench/forecasts"
	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/horizontal"
	"github.com/plimsoll-k8s/plimsoll/test/bench/plugin"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/bench/serving"
	"github.com/plimsoll-k8s/plimsoll/test/bench/vertical"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

type options struct {
	config                 harness.Config
	vertical               vertical.Options
	firstSeed, seedCount   uint64
	plotPath               string
	traceDirectory         string
	nodeCount, podsPerNode int
	growthNodeCount        int
	exportingPodCount      int
	steadyPeriod           time.Duration
	resultsDirectory       string
}

type scenarioFunc func() ([]*report.Result, error)

// simulatedScenarios need no server.
var simulatedScenarios = []string{"closedloop", "combined", "forecast"}

const usage = `Usage: bench [flags] SCENARIO...

  serving          the headline metrics, all other queries, pod updates and pod churn
  headlines        only the headline metrics
  shapes           small clusters, dense nodes, unique labels and watchers
  growth           Plimsoll alone with -growth-nodes nodes of 4 pods, and with ten times as many
  plugin           the plugin's top and doctor, against kubectl top
  reaction         the time from a doubling of load to scaling
  autoscalers      the cost of five horizontal autoscalers per node
  rate-reaction    the time from a doubling of the request rate to scaling, against Prometheus
  rate-stability   reversals and scrape intervals at a steady request rate, against Prometheus
  rate-cost        the cost of scraping pods for their request rate, against Prometheus
  forecast-cost    the cost of 5,000 forecasts
  vertical         the cost of vertical autoscaling
  closedloop       unserved demand and replica cost of the scaling rules, in virtual time
  closedloop-real  the step and rollout traces of closedloop, against kube-controller-manager
  combined         horizontal and vertical scaling of one resource over the demand traces in -traces, in virtual time
  forecast         unserved demand and cost with spec.forecast over the same traces, in virtual time
  docs             regenerates the tables and the chart in docs/ from the saved results

`

func main() {
	o := options{config: harness.Config{Window: 4 * harness.Resolution}}
	flag.StringVar(&o.config.PeerPath, "peer", "", "the metrics server to compare with")
	flag.IntVar(&o.nodeCount, "nodes", 1000, "nodes in serving, headlines, plugin and autoscalers")
	flag.IntVar(&o.podsPerNode, "pods-per-node", 30, "pods on each node in serving, headlines and plugin")
	flag.IntVar(&o.growthNodeCount, "growth-nodes", 1500, "nodes in the smaller cluster of growth")
	flag.Func("window", "period over which CPU and memory are averaged: a count of 15 s resolutions, or a duration such as 2m (default 4)", o.setWindow)
	flag.IntVar(&o.config.RunCount, "runs", 3, "runs of each scenario that needs a server; the result has their median and range")
	flag.StringVar(&o.resultsDirectory, "results", "bin/bench-results", "directory of saved results")
	flag.StringVar(&o.config.ProfileDirectory, "profiles", "", "directory for Plimsoll's CPU and heap profiles; profiling increases its measured cost")
	flag.IntVar(&o.exportingPodCount, "exporting-pods", 2000, "pods in rate-cost")
	flag.DurationVar(&o.steadyPeriod, "steady-period", 10*time.Minute, "period over which rate-stability counts reversals")
	flag.IntVar(&o.vertical.AutoscalerCount, "autoscalers", 5000, "VerticalPodAutoscalers in vertical, each with a Deployment")
	flag.IntVar(&o.vertical.Replicas, "replicas", 2, "pods per Deployment in vertical")
	flag.IntVar(&o.vertical.ReviewCount, "reviews", 3000, "admission reviews to time in vertical")
	flag.Uint64Var(&o.firstSeed, "first-seed", closedloop.FirstHeldOutSeed, "first seed in closedloop; tune the rules only on seeds below the default")
	flag.Uint64Var(&o.seedCount, "seeds", 100, "number of seeds in closedloop")
	flag.StringVar(&o.plotPath, "plot", "", "SVG file in which closedloop plots demand and capacity")
	flag.StringVar(&o.traceDirectory, "traces", "", "directory of CSV files with the columns timestamp and value, for combined and forecast")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o *options) setWindow(text string) (err error) {
	if resolutionCount, err := strconv.Atoi(text); err == nil {
		o.config.Window = time.Duration(resolutionCount) * harness.Resolution
		return nil
	}
	o.config.Window, err = time.ParseDuration(text)
	return err
}

func (o *options) run(ctx context.Context, names []string) error {
	if len(names) == 1 && names[0] == "docs" {
		return publishResults(o.resultsDirectory, "docs")
	}
	scenarios, err := o.selectScenarios(ctx, names)
	if err != nil {
		return err
	}
	if err := o.prepareRun(ctx, slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(simulatedScenarios, name) })); err != nil {
		return err
	}
	conditions, err := o.describeConditions()
	if err != nil {
		return err
	}
	for _, run := range scenarios {
		results, runErr := run()
		err = errors.Join(err, runErr, o.reportResults(results, conditions, runErr == nil))
		if ctx.Err() != nil {
			break
		}
	}
	return err
}

func (o *options) selectScenarios(ctx context.Context, names []string) (selected []scenarioFunc, _ error) {
	type results = []*report.Result
	// repeat is for scenarios that modify their sandbox, and so start a new one in each run.
	repeat := func(run func(harness.Config) (results, error)) scenarioFunc {
		return func() (results, error) { return o.config.RepeatRuns(run) }
	}
	scenariosByName := map[string]scenarioFunc{
		"serving": repeat(func(c harness.Config) (results, error) {
			return serving.RunFullSuite(ctx, c, o.nodeCount, o.podsPerNode)
		}),
		"headlines":     func() (results, error) { return serving.MeasureHeadlines(ctx, o.config, o.nodeCount, o.podsPerNode) },
		"shapes":        func() (results, error) { return serving.MeasureShapes(ctx, o.config) },
		"growth":        func() (results, error) { return serving.MeasureGrowth(ctx, o.config, o.growthNodeCount) },
		"plugin":        repeat(func(c harness.Config) (results, error) { return plugin.Run(ctx, c, o.nodeCount, o.podsPerNode) }),
		"reaction":      repeat(func(c harness.Config) (results, error) { return horizontal.MeasureReactionTime(ctx, c) }),
		"autoscalers":   repeat(func(c harness.Config) (results, error) { return horizontal.MeasureAutoscalerCost(ctx, c, o.nodeCount) }),
		"rate-reaction": repeat(func(c harness.Config) (results, error) { return horizontal.MeasureRateReactionTime(ctx, c) }),
		"rate-stability": repeat(func(c harness.Config) (results, error) {
			return horizontal.MeasureRateStability(ctx, c, o.steadyPeriod)
		}),
		"rate-cost": repeat(func(c harness.Config) (results, error) {
			return horizontal.MeasureRateCost(ctx, c, o.exportingPodCount)
		}),
		"forecast-cost":   repeat(func(c harness.Config) (results, error) { return horizontal.MeasureForecastCost(ctx, c) }),
		"vertical":        repeat(func(c harness.Config) (results, error) { return vertical.Run(ctx, c, o.vertical) }),
		"closedloop-real": repeat(func(c harness.Config) (results, error) { return closedloop.RunInSandbox(ctx, c) }),
		"closedloop":      o.simulateClosedLoop,
		"combined":        func() (results, error) { return combined.Run(o.traceDirectory) },
		"forecast":        func() (results, error) { return forecasts.Run(ctx, o.traceDirectory) },
	}
	if len(names) == 0 {
		return nil, errors.New("no scenario specified\n\n" + strings.TrimSpace(usage))
	}
	for _, name := range names {
		if scenariosByName[name] == nil {
			return nil, fmt.Errorf("unknown scenario %q\n\n%s", name, strings.TrimSpace(usage))
		}
		selected = append(selected, scenariosByName[name])
	}
	return selected, nil
}

func (o *options) simulateClosedLoop() (_ []*report.Result, err error) {
	result, missedTargets := closedloop.RunSimulation(o.firstSeed, o.seedCount)
	for _, message := range missedTargets {
		fmt.Println("Missed:", message)
	}
	if o.plotPath != "" {
		err = os.WriteFile(o.plotPath, []byte(closedloop.Plot(o.firstSeed)), 0o644)
	}
	return []*report.Result{result}, err
}

// prepareRun validates the options before any measurement starts. If needsServer is set, it also locates the executables.
func (o *options) prepareRun(ctx context.Context, needsServer bool) (err error) {
	if min(o.nodeCount, o.podsPerNode, o.growthNodeCount, o.config.RunCount) < 1 || o.seedCount < 1 || o.config.Window < time.Second {
		return errors.New("-nodes, -pods-per-node, -growth-nodes, -runs and -seeds must be at least 1, and -window at least 1s")
	}
	if o.exportingPodCount < horizontal.RateCostPodsPerNode || o.steadyPeriod < time.Minute {
		return fmt.Errorf("-exporting-pods must be at least %d, and -steady-period at least 1m", horizontal.RateCostPodsPerNode)
	}
	if err := o.vertical.Validate(); err != nil {
		return err
	}
	if err := os.MkdirAll(o.resultsDirectory, 0o750); err != nil || !needsServer {
		return err
	}
	if _, err := procstats.ReadCPUTime(os.Getpid()); err != nil {
		return err
	}
	if o.config.PeerPath != "" {
		if o.config.PeerPath, err = exec.LookPath(o.config.PeerPath); err != nil {
			return fmt.Errorf("finding the peer: %w", err)
		}
		if err := procstats.EvictFromPageCache(o.config.PeerPath); err != nil {
			return err
		}
	}
	start := time.Now()
	o.config.ReportProgress = func(step string) { fmt.Fprintf(os.Stderr, "%4.0f s  %s\n", time.Since(start).Seconds(), step) }
	if o.config.PlimsollPath, err = programs.ResolveServer(ctx); err != nil {
		return err
	}
	return procstats.EvictFromPageCache(o.config.PlimsollPath)
}

// reportResults prints and saves results. Results of a failed run get the prefix "failed-", so that they do not
// overwrite complete ones.
func (o *options) reportResults(results []*report.Result, conditions string, isComplete bool) (err error) {
	if len(results) == 0 {
		return nil
	}
	for _, result := range results {
		result.Conditions = cmp.Or(result.Conditions, conditions)
		if !isComplete {
			result.Name = "failed-" + result.Name
		}
		err = errors.Join(err, result.Save(o.resultsDirectory))
	}
	fmt.Printf("\n%s\n", report.RenderMarkdown(results))
	return err
}
