// Package objectmetrics exports gauges whose labels come from users' objects.
//
// A Prometheus registry fails a whole scrape on one duplicate series or invalid label value. So a Writer:
//   - makes each label value valid UTF-8 of bounded length;
//   - drops a series whose labels repeat those of an earlier series of the object;
//   - drops the series of one object and gauge after the first MaxSeriesPerGauge.
//
// A Gauge is safe for concurrent use. A Writer is not.
package objectmetrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// MaxSeriesPerGauge covers 16 containers with two resources each. It limits the cardinality that one object causes.
	MaxSeriesPerGauge = 32
	// maxLabelBytes is the maximum length of an object's name, so truncation never merges two objects.
	maxLabelBytes = 253
)

// Gauge describes a gauge whose first labels identify an object.
type Gauge struct {
	desc       *prometheus.Desc
	labelNames []string
}

// Family is the set of gauges of one type of object.
type Family struct {
	prefix         string
	identityLabels []string
	gauges         []Gauge
}

// NewFamily returns a family whose names start with prefix. The values of identityLabels must be unique per object.
func NewFamily(prefix string, identityLabels ...string) *Family {
	return &Family{prefix: prefix, identityLabels: identityLabels}
}

// AddGauge adds a gauge that has labels after the identity labels. Call it before the family is registered.
func (f *Family) AddGauge(name, help string, labels ...string) Gauge {
	labelNames := slices.Concat(f.identityLabels, labels)
	gauge := Gauge{desc: prometheus.NewDesc(f.prefix+name, help, labelNames, nil), labelNames: labelNames}
	f.gauges = append(f.gauges, gauge)
	return gauge
}

// Describe implements that method of prometheus.Collector.
func (f *Family) Describe(descriptions chan<- *prometheus.Desc) {
	for _, gauge := range f.gauges {
		descriptions <- gauge.desc
	}
}
