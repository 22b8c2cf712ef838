package podscraper

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	promlabels "github.com/prometheus/prometheus/model/labels"
	"k8s.io/apimachinery/pkg/labels"
)

// metric accumulates what one response says about one metric name.
type metric struct {
	name string
	// declaredType is from the TYPE line with exactly this name, or empty.
	declaredType model.MetricType
	// family is the entry for name without the suffix _count, _sum or _bucket, or nil if it has no such suffix.
	family    *metric
	lineCount int
	// exampleLabels belongs to the first series.
	exampleLabels promlabels.Labels
	selections    []selection
	err           error
}

// selection holds the series of a metric that match one query.
type selection struct {
	queryIndex int
	selector   labels.Selector
	series     []Series
	err        error
}

// listCandidateNames returns the metric names that can answer queryName, in order of precedence.
func listCandidateNames(queryName string) []string {
	names := append(make([]string, 0, 3), queryName, queryName+"_total")
	for _, suffix := range []string{"_qps", "_per_second"} {
		if base, hasSuffix := strings.CutSuffix(queryName, suffix); hasSuffix {
			names = append(names, base+"_total")
		}
	}
	return names
}

func indexMetrics(queries []Query) map[string]*metric {
	metrics := map[string]*metric{}
	getEntry := func(name string) *metric {
		if metrics[name] == nil {
			metrics[name] = &metric{name: name}
		}
		return metrics[name]
	}
	for index, query := range queries {
		for _, name := range listCandidateNames(query.Name) {
			entry := getEntry(name)
			entry.selections = append(entry.selections, selection{queryIndex: index, selector: query.Selector})
		}
		for _, suffix := range []string{"_count", "_sum", "_bucket"} {
			if base, hasSuffix := strings.CutSuffix(query.Name, suffix); hasSuffix {
				metrics[query.Name].family = getEntry(base)
			}
		}
	}
	return metrics
}

// admitLine counts a sample line, and reports whether to parse it.
func (m *metric) admitLine(isTooLong bool) bool {
	switch m.lineCount++; {
	case m.err != nil:
	case isTooLong:
		m.err = fmt.Errorf("the metric %s has a line of more than %d KiB; shorten its labels", quoteText(m.name), maxLineBytes>>10)
	case m.lineCount > maxSeriesPerMetric:
		m.err = fmt.Errorf("the metric %s has more than %d series; export it with fewer labels", quoteText(m.name), maxSeriesPerMetric)
	}
	return m.err == nil
}

func (m *metric) addSample(sampleLabels promlabels.Labels, value float64) {
	if m.exampleLabels.IsEmpty() {
		m.exampleLabels = sampleLabels
	}
	for i := range m.selections {
		switch s := &m.selections[i]; {
		case s.err != nil || !s.selector.Empty() && !s.selector.Matches(seriesLabels{sampleLabels}):
		case math.IsNaN(value) || math.IsInf(value, 0):
			s.err = fmt.Errorf("the series %s has the value %v; fix the exporter, or exclude the series with metric.selector",
				quoteText(sampleLabels.String()), value)
		case len(s.series) == maxSeriesPerQuery:
			s.err = fmt.Errorf("more than %d series of the metric %s match; narrow metric.selector, or export it with fewer labels",
				maxSeriesPerQuery, quoteText(m.name))
		default:
			s.series = append(s.series, Series{ID: sampleLabels.Hash(), Value: value})
		}
	}
}

// isDistribution reports whether m is the family of a histogram or a summary.
func (m *metric) isDistribution() bool {
	return m != nil && (m.declaredType == model.MetricTypeHistogram || m.declaredType == model.MetricTypeSummary)
}

func (m *metric) isCounter() bool {
	if m.declaredType == model.MetricTypeCounter || m.declaredType == model.MetricTypeGauge {
		return m.declaredType == model.MetricTypeCounter
	}
	return strings.HasSuffix(m.name, "_total") || m.family.isDistribution()
}

// resolveName returns the metric that answers queryName. That is the exact name's entry if no candidate has series.
func (d *decoder) resolveName(queryName string) *metric {
	exact := d.metrics[queryName]
	if exact.lineCount > 0 && !exact.isDistribution() || exact.declaredType == model.MetricTypeGauge {
		return exact
	}
	for _, name := range listCandidateNames(queryName)[1:] {
		if alias := d.metrics[name]; alias.isCounter() && (alias.lineCount > 0 || alias.declaredType != "") {
			return alias
		}
	}
	return exact
}

func (d *decoder) buildResults() []Result {
	results := make([]Result, len(d.queries))
	for index, query := range d.queries {
		results[index] = d.resolveName(query.Name).buildResult(index)
	}
	return results
}

func (m *metric) buildResult(queryIndex int) Result {
	if m.isDistribution() || m.declaredType == model.MetricTypeGaugeHistogram {
		return Result{Err: fmt.Errorf("the metric %s is a %s, which has no single value; use its _count or _sum, or an External metric for a quantile",
			quoteText(m.name), m.declaredType)}
	}
	selected := m.selections[slices.IndexFunc(m.selections, func(s selection) bool { return s.queryIndex == queryIndex })]
	result := Result{Name: m.name, IsCounter: m.isCounter(), Err: cmp.Or(m.err, selected.err)}
	if result.Err != nil {
		return result
	}
	slices.SortFunc(selected.series, func(a, b Series) int { return cmp.Compare(a.ID, b.ID) })
	series := slices.Compact(selected.series)
	for i := range series {
		if i > 0 && series[i].ID == series[i-1].ID {
			result.Err = fmt.Errorf("the metric %s has two values for the same labels; fix the exporter", quoteText(m.name))
			return result
		} else if result.IsCounter && series[i].Value < 0 {
			result.Err = fmt.Errorf("the counter %s has a negative value; declare it as a gauge", quoteText(m.name))
			return result
		}
	}
	result.Series = series
	return result
}
