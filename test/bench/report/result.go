// Package report stores benchmark results and renders them as Markdown tables and an SVG chart.
package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Variant identifies a server or configuration under test. Its values are keys in saved results.
type Variant string

// The variants.
const (
	Plimsoll          Variant = "Plimsoll"
	Peer              Variant = "Incumbent"
	PlimsollWithBurst Variant = "Plimsoll with burst"
	// Prometheus replaces Peer as the baseline of the request rate scenarios.
	Prometheus Variant = "Prometheus baseline"
	// KubectlTop replaces Peer as the baseline of the plugin.
	KubectlTop Variant = "kubectl top pods -A"
)

// Label returns the variant's name in tables and progress messages.
func (v Variant) Label() string {
	if v == Peer {
		return "Upstream"
	}
	return string(v)
}

// Ratio is a fraction.
type Ratio struct {
	Numerator   int `json:"of"`
	Denominator int `json:"in"`
}

// NewUnitFraction returns 1/n.
func NewUnitFraction(n int) Ratio { return Ratio{1, n} }

// Metric describes a measured quantity. Unless it has a Minimum, lower is better.
type Metric struct {
	Name string `json:"name"`
	// Aspect distinguishes metrics with the same Name, such as a request's time and size. They share a table row.
	Aspect string `json:"aspect,omitempty"`
	Unit   Unit   `json:"unit"`
	// Target is the maximum ratio of Plimsoll's value to the baseline's.
	Target Ratio `json:"target,omitzero"`
	// Limit is the absolute maximum of Plimsoll's value.
	Limit *float64 `json:"limit,omitempty"`
	// Minimum is the absolute minimum of Plimsoll's value.
	Minimum *float64 `json:"minimum,omitempty"`
	// IsHeadline includes the metric in the comparison table and in the chart.
	IsHeadline bool `json:"headline,omitempty"`
}

// Measurement is a metric and its value for each measured variant. Metric is embedded so that its JSON is inlined.
type Measurement struct {
	Metric
	Values map[Variant]float64 `json:"values"`
	// Ranges has the lowest and the highest value of repeated runs. Values then has their medians.
	Ranges map[Variant][2]float64 `json:"ranges,omitempty"`
	// RunRatios has the ratio of each repeated run. Where both variants run at once, a change in the machine's speed
	// cancels in it.
	RunRatios []float64 `json:"ratios,omitempty"`
}

// getBaseline returns the variant that Plimsoll is compared with.
func (m Measurement) getBaseline() Variant {
	for _, baseline := range []Variant{Prometheus, KubectlTop} {
		if _, ok := m.Values[baseline]; ok {
			return baseline
		}
	}
	return Peer
}

// Ratio returns Plimsoll's value divided by the baseline's, or the median of RunRatios, and false if that is undefined.
func (m Measurement) Ratio() (float64, bool) {
	if len(m.RunRatios) > 0 {
		return ComputeMedian(m.RunRatios), true
	}
	plimsollValue, isMeasured := m.Values[Plimsoll]
	peerValue := m.Values[m.getBaseline()]
	if !isMeasured || peerValue <= 0 {
		return 0, false
	}
	return plimsollValue / peerValue, true
}

// IsTargetMissed reports whether Plimsoll's value is known to violate Target, Limit or Minimum.
func (m Measurement) IsTargetMissed() bool {
	value, isMeasured := m.Values[Plimsoll]
	if isMeasured && (m.Limit != nil && value > *m.Limit || m.Minimum != nil && value < *m.Minimum) {
		return true
	}
	baselineValue, hasBaseline := m.Values[m.getBaseline()]
	if len(m.RunRatios) > 0 {
		value, baselineValue = ComputeMedian(m.RunRatios), 1
	}
	return isMeasured && hasBaseline && value*float64(m.Target.Denominator) > baselineValue*float64(m.Target.Numerator)
}

// Result holds the measurements of one benchmark case. It is not safe for concurrent use.
type Result struct {
	// Name is the base name of the result's file, and Title describes the case.
	Name      string `json:"name"`
	Title     string `json:"title"`
	NodeCount int    `json:"nodes,omitempty"`
	PodCount  int    `json:"pods,omitempty"`
	// Conditions describes the date, hardware and programs of the run.
	Conditions string `json:"conditions"`
	// RunCount is zero for a single run.
	RunCount     int           `json:"runs,omitempty"`
	Measurements []Measurement `json:"figures"`
}

// Record sets the value of metric for variant, replacing any earlier value.
func (r *Result) Record(variant Variant, metric Metric, value float64) {
	i := r.findIndex(metric.Name, metric.Aspect)
	if i < 0 {
		i = len(r.Measurements)
		r.Measurements = append(r.Measurements, Measurement{Metric: metric, Values: map[Variant]float64{}})
	}
	r.Measurements[i].Values[variant] = value
}

// FindMeasurement returns the measurement with the given name and aspect, or the zero value.
func (r *Result) FindMeasurement(name, aspect string) Measurement {
	if i := r.findIndex(name, aspect); i >= 0 {
		return r.Measurements[i]
	}
	return Measurement{}
}

func (r *Result) findIndex(name, aspect string) int {
	return slices.IndexFunc(r.Measurements, func(measurement Measurement) bool { return measurement.Name == name && measurement.Aspect == aspect })
}

// Save writes the result to directory/Name.json.
func (r *Result) Save(directory string) error {
	content, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return fmt.Errorf("saving %s: %w", r.Name, err)
	}
	if err := os.MkdirAll(directory, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(directory, r.Name+".json"), append(content, '\n'), 0o600)
}

// LoadResults reads the saved results whose names match the glob pattern, sorted by name.
func LoadResults(directory, pattern string) ([]*Result, error) {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	var results []*Result
	for _, entry := range entries {
		if isMatch, err := filepath.Match(pattern+".json", entry.Name()); err != nil {
			return nil, fmt.Errorf("pattern %q: %w", pattern, err)
		} else if !isMatch {
			continue
		}
		path := filepath.Join(directory, entry.Name())
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var result Result
		if err := json.Unmarshal(content, &result); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		results = append(results, &result)
	}
	return results, nil
}
