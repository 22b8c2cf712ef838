// Package pastdemand reads the past total of an autoscaler's first metric from Prometheus, to seed its forecast.
//
// Invariants:
//   - the total is of the series that the live loop measures, or the error is errors.ErrUnsupported;
//   - a pod counts once, however many jobs or replicas of Prometheus scrape it;
//   - a step without data has no point;
//   - a query returns its whole range or an error.
//
// A Source is safe for concurrent use.
package pastdemand

import (
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// MetricDescriber describes application metrics. *custommetrics.Collector implements it.
type MetricDescriber interface {
	DescribeMetric(a *hpacache.Autoscaler, index int) (*custommetrics.Description, error)
}

// Config holds the dependencies of a Source.
type Config struct {
	Prometheus promquery.RangeQuerier
	// NamespaceLabel holds the namespace of every series except cAdvisor's.
	NamespaceLabel string
	Series         podseries.Options
	Inventory      *inventory.Inventory
	Workloads      *workload.Resolver
	// Collector is nil if this server collects no application metrics.
	Collector MetricDescriber
}

// Source reads past demand from one server.
type Source struct {
	config    Config
	selectors *podseries.SelectorFormatter
}

// New returns a Source, or an error if config.Series is invalid.
func New(config Config) (*Source, error) {
	selectors, err := podseries.NewSelectorFormatter(config.Series)
	if err != nil {
		return nil, err
	}
	return &Source{config: config, selectors: selectors}, nil
}

// QueryDemand returns the highest one-minute total of each forecast.Step that lies between start and end and has data.
// The error is errors.ErrUnsupported if there is no such step, or if the total cannot be reconstructed. After any other
// error, a retry may succeed.
func (s *Source) QueryDemand(ctx context.Context, a *hpacache.Autoscaler, target *workload.Workload, start, end time.Time) ([]forecast.Point, error) {
	reader := rangeReader{
		prometheus: s.config.Prometheus, namespace: a.Namespace, namespaceLabel: s.config.NamespaceLabel,
		start: promquery.AlignToStep(start.Add(forecast.Step-time.Nanosecond), forecast.Step), end: promquery.AlignToStep(end, forecast.Step),
	}
	totals, err := s.readTotals(ctx, reader, a, target)
	if err != nil {
		return nil, err
	}
	if points := totals.computeStepMaxima(reader.start, reader.end); len(points) > 0 {
		return points, nil
	}
	return nil, errNoSeries
}

func (s *Source) readTotals(ctx context.Context, reader rangeReader, a *hpacache.Autoscaler, target *workload.Workload) (totalsByTime, error) {
	if len(a.Spec.Metrics) == 0 {
		return s.readUsage(ctx, reader, target, corev1.ResourceCPU, "") // The default metric is CPU utilization.
	}
	switch metric := a.Spec.Metrics[0]; {
	case metric.Resource != nil:
		return s.readUsage(ctx, reader, target, metric.Resource.Name, "")
	case metric.ContainerResource != nil:
		return s.readUsage(ctx, reader, target, metric.ContainerResource.Name, metric.ContainerResource.Container)
	case metric.Object != nil && !isAverageValue(metric.Object.Target), metric.External != nil && !isAverageValue(metric.External.Target):
		return nil, newUnsupportedError("the demand for a Value target depends on the past number of ready pods")
	case s.config.Collector == nil:
		return nil, errServedByAdapter
	}
	switch description, err := s.config.Collector.DescribeMetric(a, 0); {
	case err != nil:
		return nil, fmt.Errorf("identifying the series of the first metric: %w", err)
	case description == nil:
		return nil, errServedByAdapter
	case description.Query != "":
		return readExternalMetric(ctx, reader, description)
	default:
		return s.readScrapedMetric(ctx, reader, description)
	}
}

func isAverageValue(target autoscalingv2.MetricTarget) bool {
	return target.Type == autoscalingv2.AverageValueMetricType && target.AverageValue != nil
}

var (
	errNoSeries        = newUnsupportedError("Prometheus has no past series of the first metric")
	errServedByAdapter = newUnsupportedError("an adapter serves the first metric, and its query is unknown")
)

func newUnsupportedError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errors.ErrUnsupported, fmt.Sprintf(format, args...))
}
