// Package podseries selects the Prometheus series of a workload's present and past pods.
//
// Invariants:
//   - a selector names one namespace, and quotes every label value;
//   - a pod name pattern matches no current pod of another workload.
//
// All functions and methods are safe for concurrent use.
package podseries

import (
	"errors"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// MaxScrapeInterval is the maximum gap between two samples that is not missing data. It is the default lookback delta
// of Prometheus.
const MaxScrapeInterval = 5 * time.Minute

// SelectorFormatter formats PromQL selectors with the administrator's labels and matchers.
type SelectorFormatter struct {
	options        Options
	commonMatchers []*labels.Matcher
}

// NewSelectorFormatter returns an error if options are invalid.
func NewSelectorFormatter(options Options) (*SelectorFormatter, error) {
	if err := errors.Join(options.Validate()...); err != nil {
		return nil, err
	}
	commonMatchers, err := options.parseLabelMatchers()
	return &SelectorFormatter{options: options, commonMatchers: commonMatchers}, err
}

// FormatContainerSelector returns the selector of a cAdvisor metric.
func (f *SelectorFormatter) FormatContainerSelector(metric, namespace string, pods PodPattern, container *labels.Matcher) string {
	matchers := []*labels.Matcher{container, {Type: labels.MatchEqual, Name: f.options.NamespaceLabel, Value: namespace}}
	if f.options.JobName != "" {
		matchers = append(matchers, &labels.Matcher{Type: labels.MatchEqual, Name: model.JobLabel, Value: f.options.JobName})
	}
	return f.formatSelector(metric, pods, matchers)
}

// FormatPodSelector returns the selector of a metric that pods export, whose namespace is in namespaceLabel. metric must
// be a valid name.
func (f *SelectorFormatter) FormatPodSelector(metric, namespaceLabel, namespace string, pods PodPattern, matchers ...*labels.Matcher) string {
	return f.formatSelector(metric, pods, append(slices.Clip(matchers), &labels.Matcher{Type: labels.MatchEqual, Name: namespaceLabel, Value: namespace}))
}

func (f *SelectorFormatter) formatSelector(metric string, pods PodPattern, matchers []*labels.Matcher) string {
	podMatcher := &labels.Matcher{Type: labels.MatchRegexp, Name: f.options.PodLabel, Value: pods.Regexp}
	return (&parser.VectorSelector{Name: metric, LabelMatchers: slices.Concat(f.commonMatchers, matchers, []*labels.Matcher{podMatcher})}).String()
}
