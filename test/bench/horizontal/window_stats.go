package horizontal

import (
	"bytes"
	"context"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

// windowStats holds the measurements of one window.
type windowStats struct {
	loads         []procstats.Load
	apiServerLoad procstats.Load
	// serverMetrics and apiServerMetrics are the /metrics of the metrics server and of kube-apiserver.
	serverMetrics, apiServerMetrics metricsDelta
}

func (c *costBenchmark) measureWindow(ctx context.Context, server *sandbox.Server, pids ...int) (s windowStats, err error) {
	s.serverMetrics, err = measureMetricsDelta(ctx, server.FetchMetrics, func() (err error) {
		s.apiServerMetrics, err = measureMetricsDelta(ctx, c.fetchAPIServerMetrics, func() (err error) {
			s.loads, err = procstats.MeasureLoads(ctx, c.config.Window, append(pids, c.cluster.APIServer().PID())...)
			return err
		})
		return err
	})
	if err == nil {
		s.apiServerLoad = s.loads[len(pids)]
	}
	return s, err
}

// computeAPIRequestRate returns the requests per second that kube-apiserver admitted from all clients, including
// proxied ones.
func (s windowStats) computeAPIRequestRate() float64 {
	return s.apiServerMetrics.computeRate("apiserver_flowcontrol_dispatched_requests_total")
}

func (c *costBenchmark) fetchAPIServerMetrics(ctx context.Context) (sandbox.SelfMetrics, error) {
	text, err := c.cluster.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(text))
}

// metricsDelta holds a process's /metrics at the start and end of a window.
type metricsDelta struct {
	before, after sandbox.SelfMetrics
	elapsed       time.Duration
}

func measureMetricsDelta(ctx context.Context, readMetrics func(context.Context) (sandbox.SelfMetrics, error), work func() error) (c metricsDelta, err error) {
	start := time.Now()
	if c.before, err = readMetrics(ctx); err != nil {
		return c, err
	}
	if err := work(); err != nil {
		return c, err
	}
	c.elapsed = time.Since(start)
	c.after, err = readMetrics(ctx)
	return c, err
}

func (c metricsDelta) computeIncrease(family string, labels ...string) float64 {
	return c.after.Sum(family, labels...) - c.before.Sum(family, labels...)
}

func (c metricsDelta) computeRate(family string, labels ...string) float64 {
	return c.computeIncrease(family, labels...) / c.elapsed.Seconds()
}

// computeMaxDecisionGap returns an upper bound on the time that any autoscaler had no decision: the first
// histogram bucket that contains all gaps that ended in the window, or the oldest open gap if that is longer. If
// no bucket contains them all, it is the last bucket's bound, which is too low but far above any target.
func (c metricsDelta) computeMaxDecisionGap() float64 {
	const gapMetric = "plimsoll_horizontal_decision_gap_seconds"
	bound := c.elapsed.Seconds()
	if gapCount := c.computeIncrease(gapMetric); gapCount > 0 {
		initialBuckets := c.before[gapMetric].GetMetric()[0].GetHistogram().GetBucket()
		for i, bucket := range c.after[gapMetric].GetMetric()[0].GetHistogram().GetBucket()[:len(initialBuckets)-1] {
			bound = bucket.GetUpperBound()
			if float64(bucket.GetCumulativeCount()-initialBuckets[i].GetCumulativeCount()) == gapCount {
				break
			}
		}
	}
	return max(bound, c.after.Sum("plimsoll_horizontal_oldest_decision_age_seconds"))
}
