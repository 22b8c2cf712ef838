package horizontal

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

const (
	deploymentsPerOperatingPoint = 4
	largeWorkloadName            = "large"
	largeWorkloadReplicas        = 100
)

// steadyWorkload is a Deployment with a constant mean request rate. It starts with load replicas, rounded.
type steadyWorkload struct {
	name string
	// ratePerPod is the autoscaler's target, and load the total rate divided by it.
	ratePerPod int64
	load       float64
}

func (w steadyWorkload) getInitialReplicas() int32 { return int32(math.Round(w.load)) }

func listRatesPerPod() []int64 { return []int64{1, defaultRatePerPod} }

// listSteadyWorkloads returns the workloads whose reversals are counted. Four replicas tolerate loads from 3.6 to 4.4,
// so the operating points include the middle and both ends of that range.
func listSteadyWorkloads() (workloads []steadyWorkload) {
	for _, ratePerPod := range listRatesPerPod() {
		for _, load := range []float64{1.9, 3.6, 4, 4.3, 10} {
			for range deploymentsPerOperatingPoint {
				workloads = append(workloads, steadyWorkload{formatDeploymentName(len(workloads)), ratePerPod, load})
			}
		}
	}
	return workloads
}

// MeasureRateStability counts the scaling reversals during period, under Poisson arrivals at a constant mean rate.
func MeasureRateStability(ctx context.Context, config harness.Config, period time.Duration) ([]*report.Result, error) {
	var runs []*stabilityRun
	group, ctx := errgroup.WithContext(ctx)
	for _, variant := range listRateVariants() {
		r := &stabilityRun{config: config, variant: variant, period: period, changes: map[string][]replicaChange{}}
		runs = append(runs, r)
		group.Go(func() error {
			if err := r.run(ctx); err != nil {
				return fmt.Errorf("%s, steady request rate: %w", variant.Label(), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	result := &report.Result{
		Name:  "rate-stability",
		Title: fmt.Sprintf("%d Deployments for each rate, %s minutes", len(listSteadyWorkloads())/len(listRatesPerPod()), report.FormatNumber(period.Minutes())),
	}
	for _, r := range runs {
		r.recordResults(result)
	}
	return []*report.Result{result}, nil
}

// stabilityRun is the benchmark run of one variant.
type stabilityRun struct {
	config  harness.Config
	variant report.Variant
	period  time.Duration
	cluster *sandbox.Cluster

	changes            map[string][]replicaChange
	startTime, endTime time.Time
	meanScrapeInterval time.Duration
	inactiveCount      int
}

func (r *stabilityRun) run(ctx context.Context) (err error) {
	if r.cluster, err = startRateCluster(ctx, r.config, r.variant); err != nil {
		return err
	}
	defer r.cluster.Close()
	workloads := append(listSteadyWorkloads(), steadyWorkload{largeWorkloadName, defaultRatePerPod, largeWorkloadReplicas})
	var hpas []*autoscalingv2.HorizontalPodAutoscaler
	for seed, w := range workloads {
		if err := createDeployment(ctx, r.cluster, newRateDeployment(w.name, w.getInitialReplicas(), w.load*float64(w.ratePerPod), seed)); err != nil {
			return err
		}
		hpa := newRateHPA(r.variant, types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: w.name}, w.ratePerPod)
		hpa.Spec.MaxReplicas = 2 * largeWorkloadReplicas
		hpas = append(hpas, hpa)
	}
	if err := startRateServers(ctx, r.config, r.cluster, r.variant); err != nil {
		return err
	}
	if err := procstats.Sleep(ctx, prometheusRateWindow); err != nil {
		return err
	}
	r.config.ReportProgress(fmt.Sprintf("%s: counting reversals for %s", r.variant.Label(), r.period))
	recordChange := func(change replicaChange) { r.changes[change.name] = append(r.changes[change.name], change) }
	return watchReplicasDuring(ctx, r.cluster, recordChange, func(ctx context.Context) error { return r.runAutoscalers(ctx, hpas) })
}

func (r *stabilityRun) runAutoscalers(ctx context.Context, hpas []*autoscalingv2.HorizontalPodAutoscaler) (err error) {
	r.startTime = time.Now()
	if err := createAutoscalers(ctx, r.cluster, r.variant, hpas); err != nil {
		return err
	}
	scrapeStartTime, initialScrapeCount := time.Now(), r.countLargeWorkloadScrapes()
	if err := procstats.Sleep(ctx, time.Until(r.startTime.Add(r.period))); err != nil {
		return err
	}
	r.endTime = time.Now()
	scrapeCount := r.countLargeWorkloadScrapes() - initialScrapeCount
	if scrapeCount == 0 {
		return fmt.Errorf("no pod of the Deployment %q was scraped", largeWorkloadName)
	}
	r.meanScrapeInterval = r.endTime.Sub(scrapeStartTime) * largeWorkloadReplicas / time.Duration(scrapeCount)
	r.inactiveCount, err = countInactiveAutoscalers(ctx, r.cluster, r.variant)
	return err
}

func (r *stabilityRun) countLargeWorkloadScrapes() (count int) {
	for pod, stats := range r.cluster.Fleet.ListScrapeStats(metav1.NamespaceDefault) {
		if strings.HasPrefix(pod, largeWorkloadName+"-") {
			count += stats.Count
		}
	}
	return count
}

func (r *stabilityRun) recordResults(result *report.Result) {
	for _, ratePerPod := range listRatesPerPod() {
		var reversalCount, changeCount int
		var replicaSum, loadSum float64
		for _, w := range listSteadyWorkloads() {
			if changes := r.changes[w.name]; w.ratePerPod == ratePerPod {
				reversalCount += countReversals(changes)
				changeCount += len(changes)
				replicaSum += computeMeanReplicas(w.getInitialReplicas(), changes, r.startTime, r.endTime)
				loadSum += w.load
			}
		}
		prefix := fmt.Sprintf("%d a second per pod: ", ratePerPod)
		result.Record(r.variant, report.Metric{Name: prefix + "reversals", Unit: report.Count, Target: report.NewUnitFraction(1)}, float64(reversalCount))
		result.Record(r.variant, report.Metric{Name: prefix + "changes of replicas", Unit: report.Count}, float64(changeCount))
		result.Record(r.variant, report.Metric{Name: prefix + "mean replicas, relative to the load", Unit: report.PercentChange}, 100*(replicaSum/loadSum-1))
	}
	result.Record(r.variant, report.Metric{Name: "Mean gap between scrapes of a pod, 100 pods", Unit: report.Seconds, Minimum: new(10.0)}, r.meanScrapeInterval.Seconds())
	recordMinScrapeInterval(result, r.variant, r.cluster)
	result.Record(r.variant, report.Metric{Name: "Autoscalers not active", Unit: report.Count, Limit: new(0.0)}, float64(r.inactiveCount))
}

// countReversals returns the number of changes whose direction is opposite to that of the previous change.
func countReversals(changes []replicaChange) (count int) {
	for i := 1; i < len(changes); i++ {
		if (changes[i].to > changes[i].from) != (changes[i-1].to > changes[i-1].from) {
			count++
		}
	}
	return count
}

// computeMeanReplicas returns the time-weighted mean from start to end.
func computeMeanReplicas(initialReplicas int32, changes []replicaChange, start, end time.Time) float64 {
	mean := float64(initialReplicas)
	for _, change := range changes {
		mean += float64(change.to-change.from) * max(0, end.Sub(change.time).Seconds()) / end.Sub(start).Seconds()
	}
	return mean
}
