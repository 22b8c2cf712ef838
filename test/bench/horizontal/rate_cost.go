package horizontal

import (
	"context"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/population"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	// RateCostPodsPerNode is the granularity of the pod count in MeasureRateCost.
	RateCostPodsPerNode = 20
	seriesPerPod        = 500
)

// MeasureRateCost measures the cost of autoscaling podCount pods on their request rate, and of Prometheus scraping them.
func MeasureRateCost(ctx context.Context, config harness.Config, podCount int) (_ []*report.Result, err error) {
	c := &costBenchmark{config: config, shape: population.Shape{
		NodeCount: podCount / RateCostPodsPerNode, PodsPerNode: RateCostPodsPerNode, PodsPerApp: initialReplicas, HasWorkloads: true,
	}}
	c.result = &report.Result{
		Name:  fmt.Sprintf("rate-cost-%d", c.shape.PodCount()),
		Title: fmt.Sprintf("%s pods of %d series, %d autoscalers", report.FormatNumber(float64(c.shape.PodCount())), seriesPerPod, c.shape.AppCount()),
	}
	if c.cluster, err = config.StartSandbox(ctx, c.buildRateSandboxOptions()); err != nil {
		return nil, err
	}
	defer c.cluster.Close()

	ctx, cancel := context.WithTimeout(ctx, costBenchmarkTimeout+2*config.Window)
	defer cancel()
	if err = c.measurePlimsollScrapes(ctx); err == nil {
		err = c.measurePrometheusScrapes(ctx)
	}
	return []*report.Result{c.result}, err
}

func (c *costBenchmark) buildRateSandboxOptions() sandbox.Options {
	options := c.shape.BuildSandboxOptions(func(yield func(runtime.Object) bool) {
		for app := 0; app < c.shape.AppCount() && yield(newRateHPA(report.Plimsoll, c.shape.GetAppName(app), defaultRatePerPod)); app++ {
		}
	})
	objects := options.Seed
	options.Seed = func(yield func(runtime.Object) bool) {
		seed := 0
		for object := range objects {
			if deployment, ok := object.(*appsv1.Deployment); ok {
				seed++
				deployment.Annotations = buildRateAnnotations(initialReplicas*defaultRatePerPod, seed)
				deployment.Annotations[fleet.FillerSeries] = strconv.Itoa(seriesPerPod - 1)
			}
			if !yield(object) {
				return
			}
		}
	}
	options.RBAC = newModeAllRBAC()
	return options
}

func (c *costBenchmark) measurePlimsollScrapes(ctx context.Context) error {
	var initialCounts map[string]int
	added, s, err := c.measureAddedLoad(ctx, func() { initialCounts = c.listScrapeCounts() }, "--custom-metrics=internal")
	if err != nil {
		return err
	}
	c.recordScrapeCost(report.Plimsoll, added, initialCounts, s.serverMetrics.elapsed)
	c.recordInactiveAutoscalers(s)
	return nil
}

func (c *costBenchmark) measurePrometheusScrapes(ctx context.Context) error {
	prometheus, err := startPrometheus(ctx, c.cluster)
	if err != nil {
		return err
	}
	// The first scrape of each pod creates its series, which costs more than later scrapes.
	c.config.ReportProgress("Prometheus: warming up")
	if err := procstats.Sleep(ctx, 4*prometheusScrapeInterval); err != nil {
		return err
	}
	c.config.ReportProgress("Prometheus: scraping")
	initialCounts := c.listScrapeCounts()
	loads, err := procstats.MeasureLoads(ctx, c.config.Window, prometheus.PID())
	if err == nil {
		c.recordScrapeCost(report.Prometheus, loads[0], initialCounts, c.config.Window)
	}
	return err
}

// listScrapeCounts returns the number of scrapes so far by pod name, which is unique across namespaces.
func (c *costBenchmark) listScrapeCounts() map[string]int {
	counts, lastNamespace := map[string]int{}, ""
	for app := range c.shape.AppCount() {
		if namespace := c.shape.GetAppName(app).Namespace; namespace != lastNamespace {
			lastNamespace = namespace
			for pod, stats := range c.cluster.Fleet.ListScrapeStats(namespace) {
				counts[pod] = stats.Count
			}
		}
	}
	return counts
}

func (c *costBenchmark) recordScrapeCost(variant report.Variant, load procstats.Load, initialCounts map[string]int, elapsed time.Duration) {
	scrapeCount, unscrapedCount := 0, c.shape.PodCount()
	for pod, count := range c.listScrapeCounts() {
		if count > initialCounts[pod] {
			scrapeCount += count - initialCounts[pod]
			unscrapedCount--
		}
	}
	recordValue := func(metric report.Metric, value float64) { c.result.Record(variant, metric, value) }
	recordValue(report.Metric{Name: "Added CPU", Unit: report.Cores, Target: report.NewUnitFraction(2)}, load.Cores)
	recordValue(report.Metric{Name: "Added memory", Unit: report.Bytes, Target: report.NewUnitFraction(10)}, load.ResidentBytes)
	recordValue(report.Metric{Name: "Scrapes a second", Unit: report.Count}, float64(scrapeCount)/elapsed.Seconds())
	recordValue(report.Metric{Name: "Pods not scraped", Unit: report.Count, Limit: new(0.0)}, float64(unscrapedCount))
}
