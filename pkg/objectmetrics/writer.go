package objectmetrics

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Writer sends the series of one scrape, one object at a time. A registry holds all series until it has encoded them, so
// a Writer interns their label pairs and values. prometheus.NewConstMetric would allocate them for each series.
type Writer struct {
	metrics    chan<- prometheus.Metric
	labelPairs map[label]*dto.LabelPair
	values     map[uint64]*dto.Gauge // Keyed by math.Float64bits.

	// identity and written belong to the current object.
	identity []string
	written  []*series
}

type label struct{ name, value string }

// NewWriter returns a Writer without a current object.
func NewWriter(metrics chan<- prometheus.Metric) *Writer {
	return &Writer{metrics: metrics, labelPairs: map[label]*dto.LabelPair{}, values: map[uint64]*dto.Gauge{}}
}

// StartObject makes the object whose identity labels have the values identity the current one.
func (w *Writer) StartObject(identity ...string) { w.identity, w.written = identity, w.written[:0] }

// WriteSeries sends one series of the current object. labelValues corresponds to the labels that were passed to AddGauge.
func (w *Writer) WriteSeries(gauge Gauge, value float64, labelValues ...string) {
	labelPairs, seriesCount := w.buildLabelPairs(gauge.labelNames, labelValues), 0
	for _, other := range w.written {
		if other.desc != gauge.desc {
			continue
		}
		if seriesCount++; seriesCount == MaxSeriesPerGauge || slices.Equal(other.labelPairs, labelPairs) {
			return
		}
	}
	s := &series{desc: gauge.desc, labelPairs: labelPairs, value: w.internValue(value)}
	w.written = append(w.written, s)
	w.metrics <- s
}

// buildLabelPairs returns the pairs of w.identity and labelValues, sorted by name as prometheus.Metric requires.
func (w *Writer) buildLabelPairs(names, labelValues []string) []*dto.LabelPair {
	if valueCount := len(w.identity) + len(labelValues); valueCount != len(names) {
		panic(fmt.Sprintf("expected one value for each of the labels %q, actual %d values", names, valueCount))
	}
	pairs := make([]*dto.LabelPair, 0, len(names))
	for _, values := range [][]string{w.identity, labelValues} {
		for _, value := range values {
			pairs = append(pairs, w.internLabelPair(names[len(pairs)], value))
		}
	}
	slices.SortFunc(pairs, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
	return pairs
}

// internLabelPair returns the same pointer for values that are equal after sanitizing.
func (w *Writer) internLabelPair(name, value string) *dto.LabelPair {
	key := label{name, strings.ToValidUTF8(value[:min(len(value), maxLabelBytes)], "")}
	pair := w.labelPairs[key]
	if pair == nil {
		pair = &dto.LabelPair{Name: new(key.name), Value: new(key.value)}
		w.labelPairs[key] = pair
	}
	return pair
}

func (w *Writer) internValue(value float64) *dto.Gauge {
	key := math.Float64bits(value)
	if w.values[key] == nil {
		w.values[key] = &dto.Gauge{Value: new(value)}
	}
	return w.values[key]
}

// series is an immutable prometheus.Metric.
type series struct {
	desc       *prometheus.Desc
	labelPairs []*dto.LabelPair
	value      *dto.Gauge
}

func (s *series) Desc() *prometheus.Desc { return s.desc }

func (s *series) Write(out *dto.Metric) error {
	out.Label, out.Gauge = s.labelPairs, s.value
	return nil
}
