package pastdemand

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/prometheus/common/model"
	promlabels "github.com/prometheus/prometheus/model/labels"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics"
)

// readScrapedMetric returns the totals of a Pods or Object metric. The series of one scrape target are summed. Several
// targets of one pod are duplicates, from jobs or replicas of Prometheus.
func (s *Source) readScrapedMetric(ctx context.Context, reader rangeReader, metric *custommetrics.Description) (totalsByTime, error) {
	if !model.LegacyValidation.IsValidMetricName(metric.ExportedName) {
		return nil, newUnsupportedError("Prometheus may store the metric %q under an escaped name", metric.ExportedName)
	}
	_, pattern, err := s.identifyPods(ctx, metric.Object, metric.PodSelector)
	if err != nil {
		return nil, err
	}
	matchers, podLabel := convertSelector(metric.SeriesSelector), s.config.Series.PodLabel
	samples, err := measureSampling(ctx, reader, s.selectors.FormatPodSelector(metric.ExportedName, reader.namespaceLabel, reader.namespace, pattern, matchers...))
	if err != nil {
		return nil, err
	}
	if err := checkSingleEndpoint(ctx, reader, samples.selector, podLabel); err != nil {
		return nil, err
	}
	targets := fmt.Sprintf("last_over_time(%s[%s])", s.selectors.FormatPodSelector("up", reader.namespaceLabel, reader.namespace, pattern), model.Duration(probeWindow))
	examples, err := reader.queryRange(ctx, fmt.Sprintf("topk by (job) (1, %s)", targets), samples.lastProbeTime, samples.lastProbeTime, probeWindow)
	if err != nil {
		return nil, err
	}
	// The labels of the series up are those that Prometheus adds to every series of a target.
	targetLabels := sets.New(reader.namespaceLabel, podLabel, model.JobLabel, model.InstanceLabel, "prometheus_replica")
	for _, example := range examples {
		for name := range example.Labels {
			if name != model.MetricNameLabel && model.LegacyValidation.IsValidLabelName(name) {
				targetLabels.Insert(name)
			}
		}
	}
	for _, matcher := range matchers {
		if targetLabels.Has(matcher.Name) {
			return nil, newUnsupportedError("metric.selector has the label %s, which Prometheus also sets", matcher.Name)
		}
	}
	grouping := strings.Join(sets.List(targetLabels), ", ")
	sumByTarget := fmt.Sprintf("sum by (%s) (%s)", grouping, samples.formatValue(metric.IsCounter))
	if len(examples) > 0 {
		// With honor_labels, an exported label replaces a target's. Its values would split the target, so the join drops them.
		sumByTarget += fmt.Sprintf(" and on (%s) %s", grouping, targets)
	}
	return reader.readMinuteTotals(ctx, fmt.Sprintf("sum(max by (%s) (%s))", podLabel, sumByTarget))
}

// checkSingleEndpoint returns an error if pods export the series of selector at several addresses. The live loop reads
// only one. It tolerates a brief overlap, as when a StatefulSet's pod gets a new IP.
func checkSingleEndpoint(ctx context.Context, reader rangeReader, selector, podLabel string) error {
	const maxOverlapFraction = 0.05
	expression := fmt.Sprintf("max(count by (%[1]s) (count by (%[1]s, instance) (%[2]s)))", podLabel, selector)
	endpointCounts, err := reader.sumSeries(ctx, expression, probeWindow, labels.Everything())
	if err != nil {
		return err
	}
	var overlapCount float64
	for _, endpointCount := range endpointCounts {
		if endpointCount > 1 {
			overlapCount++
		}
	}
	if overlapCount > maxOverlapFraction*float64(len(endpointCounts)) {
		return newUnsupportedError("Prometheus has the first metric from several endpoints of one pod")
	}
	return nil
}

// convertSelector returns the matchers that select the same series as selector. A label with an empty value is absent,
// so it equals no value of a requirement.
func convertSelector(selector labels.Selector) (matchers []*promlabels.Matcher) {
	const emptySetPattern = `[^\s\S]`
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		var alternatives []string
		for _, value := range requirement.ValuesUnsorted() {
			if value != "" {
				alternatives = append(alternatives, regexp.QuoteMeta(value))
			}
		}
		matcher := &promlabels.Matcher{Type: promlabels.MatchRegexp, Name: requirement.Key(), Value: strings.Join(alternatives, "|")}
		if len(alternatives) == 0 {
			matcher.Value = emptySetPattern
		}
		switch requirement.Operator() {
		case selection.Exists:
			matcher.Type, matcher.Value = promlabels.MatchNotEqual, ""
		case selection.DoesNotExist:
			matcher.Type, matcher.Value = promlabels.MatchEqual, ""
		case selection.NotIn, selection.NotEquals:
			matcher.Type = promlabels.MatchNotRegexp
		}
		matchers = append(matchers, matcher)
	}
	return matchers
}
