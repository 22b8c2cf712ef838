// Package promhistory builds the usage history of a workload's container from the cAdvisor series in Prometheus.
//
// Invariants:
//   - each pod contributes at most one sample to a step, however many series it has;
//   - a step without data contributes nothing;
//   - an import returns its whole range or an error.
//
// An Importer is safe for concurrent use.
package promhistory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

// Importer reads histories from one server.
type Importer struct {
	options    Options
	selectors  *podseries.SelectorFormatter
	prometheus promquery.RangeQuerier
	step       time.Duration
}

// New returns an Importer, or an error if options are invalid. It requires options.IsEnabled.
func New(options Options, prometheus promquery.RangeQuerier) (*Importer, error) {
	if err := errors.Join(options.Validate()...); err != nil {
		return nil, err
	}
	selectors, err := podseries.NewSelectorFormatter(options.Series)
	return &Importer{options: options, selectors: selectors, prometheus: prometheus, step: options.computeStep()}, err
}

// Request selects the usage of one container of a workload, from Options.Length before Now until End.
type Request struct {
	Namespace, Container string
	Pods                 podseries.PodPattern
	Policy               *policy.Container
	Now, End             time.Time
	// PodCount is the current number of pods, which sizes the first page.
	PodCount int
	// HasRunningPod is true if a pod has been running since before End, so that Prometheus must have its series.
	HasRunningPod bool
}

// Import returns the requested history, which may be empty.
func (i *Importer) Import(ctx context.Context, request Request) (*recommender.History, error) {
	first, last := promquery.AlignToStep(request.Now.Add(-time.Duration(i.options.Length)), i.step).Add(2*i.step), promquery.AlignToStep(request.End, i.step)
	if last.Before(first) {
		return &recommender.History{}, nil
	}
	builder := newHistoryBuilder(first, last, i.step, request.Policy)
	err := promquery.ReadPages(first, last, i.step, request.PodCount, func(start, end time.Time) (pointCount int, err error) {
		page, err := i.fetchPage(ctx, &request, start, end)
		if err == nil {
			builder.addPage(page)
		}
		return page.countPoints(), err
	})
	if err != nil {
		return nil, err
	}
	history := builder.finish()
	if history.SampledMinutes() == 0 && request.HasRunningPod {
		if err := i.checkSeriesExist(ctx, &request); err != nil {
			return nil, err
		}
	}
	return history, nil
}

// fetchPage takes the maximum of a pod's series, which are duplicates: from several jobs or replicas of Prometheus, or
// from before and after a restart.
//
// CPU is the rate between the last two samples of a step. An average over a longer window would flatten the
// percentiles, and understate a pod that ran for a part of it. count_over_time drops a series that has ended. The
// demand is an average, so it uses rate, which covers every sample.
func (i *Importer) fetchPage(ctx context.Context, request *Request, start, end time.Time) (p page, err error) {
	step, podLabel, cpuSelector := model.Duration(i.step), i.options.Series.PodLabel, i.formatSelector(i.options.Series.CPUMetric, request)
	memory := fmt.Sprintf("max by (%s) (max_over_time(%s[%s]))", podLabel, i.formatSelector(i.options.Series.MemoryMetric, request), step)
	if p.memory, err = i.fetchPoints(ctx, request.Namespace, memory, start, end); err != nil || len(p.memory) == 0 {
		return p, err
	}
	cpu := fmt.Sprintf("max by (%s) (irate(%[2]s[%[3]s]) and count_over_time(%[2]s[%[4]s]))",
		podLabel, cpuSelector, step+model.Duration(podseries.MaxScrapeInterval), step)
	if p.cpu, err = i.fetchPoints(ctx, request.Namespace, cpu, start, end); err != nil || !request.Pods.IsComplete {
		return p, err // A sum over some of the pods would understate the demand.
	}
	demand := fmt.Sprintf("sum(max by (%s) (rate(%s[%s])))", podLabel, cpuSelector, max(step, model.Duration(podseries.MaxScrapeInterval)))
	totals, err := i.fetchPoints(ctx, request.Namespace, demand, start, end)
	p.cpuDemand = totals[""]
	return p, err
}

// fetchPoints returns the result of expression by pod name, which is empty for a sum.
func (i *Importer) fetchPoints(ctx context.Context, namespace, expression string, start, end time.Time) (map[string][]promquery.Point, error) {
	result, err := i.prometheus.QueryRange(ctx, promquery.RangeQuery{
		Namespace: namespace, NamespaceLabel: i.options.Series.NamespaceLabel, Expression: expression, Start: start, End: end, Step: i.step,
	})
	pointsByPod := make(map[string][]promquery.Point, len(result))
	for _, series := range result {
		pointsByPod[series.Labels[i.options.Series.PodLabel]] = series.Points
	}
	return pointsByPod, err
}

// checkSeriesExist tells a Prometheus that was installed recently, whose empty history is final, from one that lacks the
// series, which the administrator can correct.
func (i *Importer) checkSeriesExist(ctx context.Context, request *Request) error {
	now := promquery.AlignToStep(request.Now, i.step)
	for _, metric := range []string{i.options.Series.MemoryMetric, i.options.Series.CPUMetric} {
		window := model.Duration(podseries.MaxScrapeInterval)
		result, err := i.fetchPoints(ctx, request.Namespace, fmt.Sprintf("count(count_over_time(%s[%s]))", i.formatSelector(metric, request), window), now, now)
		if err != nil {
			return err
		}
		if len(result) == 0 {
			return fmt.Errorf("no series of %s has the labels %s, %s and %s of a running container: the administrator must make Prometheus scrape "+
				"the kubelets' /metrics/cadvisor, correct the metric and label flags, or set --history-length=0",
				metric, i.options.Series.NamespaceLabel, i.options.Series.PodLabel, i.options.Series.ContainerLabel)
		}
	}
	return nil
}

// formatSelector quotes the names of request. The container's name excludes the series of the sandbox and the whole pod.
func (i *Importer) formatSelector(metric string, request *Request) string {
	container := &labels.Matcher{Type: labels.MatchEqual, Name: i.options.Series.ContainerLabel, Value: request.Container}
	return i.selectors.FormatContainerSelector(metric, request.Namespace, request.Pods, container)
}
