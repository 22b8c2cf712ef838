package serving

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

const (
	changesPerSecond     = 100
	maxConcurrentChanges = 16
	// churnWarmUp lets the extra scrapes for new containers begin before the measurement.
	churnWarmUp = 5 * time.Second
)

// measurePodUpdates patches an annotation that a metrics server ignores, which measures the cost of the pod watch.
func (env *environment) measurePodUpdates(ctx context.Context) error {
	stats, rate, err := env.measureDuringChanges(ctx, "updates", 0, harness.Resolution, func() func() error {
		env.updatedPodCount++
		name := env.getPodName(env.updatedPodCount % env.benchCase.shape.PodCount())
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"example.com/touched":"%d"}}}`, env.updatedPodCount)
		return func() error {
			_, err := env.cluster.Client.CoreV1().Pods(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		}
	})
	if err != nil {
		return err
	}
	for r, w := range stats {
		r.recordValue(report.Metric{Name: "Pod updates: reached of 100 a second", Unit: report.Count}, rate)
		r.recordValue(report.Metric{Name: "Pod updates: CPU", Unit: report.Cores}, w.load.Cores)
	}
	return nil
}

// measurePodChurn replaces pods with newly named pods on the same nodes.
func (env *environment) measurePodChurn(ctx context.Context) error {
	stats, rate, err := env.measureDuringChanges(ctx, "churn", churnWarmUp, 2*harness.Resolution, func() func() error {
		i := env.replacedPodCount % env.benchCase.shape.PodCount()
		oldName := env.getPodName(i)
		env.replacedPodCount++
		replacement := env.benchCase.shape.NewPod(i, env.getPodGeneration(i))
		return func() error {
			pods := env.cluster.Client.CoreV1().Pods(oldName.Namespace)
			if err := pods.Delete(ctx, oldName.Name, *metav1.NewDeleteOptions(0)); err != nil {
				return err
			}
			_, err := pods.Create(ctx, replacement, metav1.CreateOptions{})
			return err
		}
	})
	if err != nil {
		return err
	}
	for r, w := range stats {
		r.recordValue(report.Metric{Name: "Pod replacements: reached of 100 a second", Unit: report.Count}, rate)
		r.recordValue(env.benchCase.newHeadlineMetric("CPU while pods are replaced", report.Cores, report.Ratio{Numerator: 2, Denominator: 3}), w.load.Cores)
		r.recordValue(report.Metric{Name: "Pod replacements: resident memory", Unit: report.Bytes, Target: newParityTarget()}, w.load.ResidentBytes)
		r.recordValue(report.Metric{Name: "Requests to a kubelet per resolution, while pods are replaced", Unit: report.KubeletRequests}, w.kubeletRequestRate)
	}
	return nil
}

// measureDuringChanges measures the servers while applying changesPerSecond changes, and returns the achieved rate.
// nextChange is called from one goroutine, and the functions that it returns run concurrently.
func (env *environment) measureDuringChanges(ctx context.Context, phase string, warmUp, duration time.Duration, nextChange func() func() error) (stats map[*serverRun]windowStats, rate float64, err error) {
	var (
		changes     errgroup.Group
		changeCount atomic.Int64
	)
	changes.SetLimit(maxConcurrentChanges)
	// Only the measuring goroutine cancels pacingCtx, so its results are complete when the loop ends.
	pacingCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer stop()
		if err = procstats.Sleep(ctx, warmUp); err == nil {
			before, start := changeCount.Load(), time.Now()
			stats, err = env.measureWindow(ctx, phase, duration)
			rate = float64(changeCount.Load()-before) / time.Since(start).Seconds()
		}
	}()
	for nextChangeAt := time.Now(); procstats.Sleep(pacingCtx, time.Until(nextChangeAt)) == nil; nextChangeAt = nextChangeAt.Add(time.Second / changesPerSecond) {
		applyChange := nextChange()
		changes.Go(func() error { defer changeCount.Add(1); return applyChange() })
	}
	return stats, rate, errors.Join(err, changes.Wait())
}
