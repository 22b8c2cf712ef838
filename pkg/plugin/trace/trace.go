// Package trace reads a time series of demand from CSV, as Grafana and spreadsheets export it. Guarantees:
//   - The result has at least two points, in ascending order of time, with finite and non-negative demand.
//   - A missing value gives no point. It is never zero.
//   - Notation that the file leaves ambiguous is an error that names the row, unless Options resolves it.
package trace

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
)

// Input limits. They bound the memory of the reader and the duration of a simulation.
const (
	MaxBytes    = 64 << 20
	MaxRows     = 2_000_000
	MaxSpan     = 400 * day
	MaxRowBytes = 64 << 10

	day = 24 * time.Hour
)

// Options resolves what a file leaves ambiguous. Errors refer to each field by its flag in kubectl plimsoll simulate.
type Options struct {
	// Column is the header or the 1-based index of the value column. Empty requires a single numeric column.
	Column string
	// Location applies to times without a zone. Nil is UTC.
	Location *time.Location
	// DecimalSeparator is '.' or ','. Zero infers it.
	DecimalSeparator byte
	// DateOrder applies to dates such as 01/02/2026. Empty infers it.
	DateOrder DateOrder
}

// sample is a point with the number of its row.
type sample struct {
	forecast.Point
	rowNumber int
}

// ReadFile reads the trace at path with the default Options.
func ReadFile(path string) ([]forecast.Point, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	points, err := Read(file, Options{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return points, nil
}

// Read reads a trace in UTF-8, or in UTF-16 with a byte-order mark.
func Read(reader io.Reader, options Options) ([]forecast.Point, error) {
	text, err := ReadText(reader, MaxBytes)
	if err != nil {
		return nil, err
	}
	t, err := parseTable(text)
	if err != nil {
		return nil, err
	}
	valueIndex, err := t.selectValueColumn(options.Column)
	if err != nil {
		return nil, err
	}
	times, err := parseTimes(t.listTimeCells(), options)
	if err != nil {
		return nil, err
	}
	values := t.listCells(valueIndex)
	format, err := inferNumberFormat(values, t.delimiter, options.DecimalSeparator)
	if err != nil {
		return nil, err
	}
	samples := make([]sample, 0, len(values))
	for i, value := range values {
		if isGap(value.text) {
			continue
		}
		demand, err := format.parseDemand(value.text)
		if err != nil {
			return nil, value.wrapError(err)
		}
		samples = append(samples, sample{forecast.Point{Time: times[i], Demand: demand}, value.rowNumber})
	}
	return sortSamples(samples)
}

// sortSamples returns the distinct points in ascending order of time, and enforces the limits on the span.
func sortSamples(samples []sample) ([]forecast.Point, error) {
	slices.SortStableFunc(samples, func(a, b sample) int { return a.Time.Compare(b.Time) })
	points := make([]forecast.Point, 0, len(samples))
	for i, s := range samples {
		if i == 0 || !s.Time.Equal(samples[i-1].Time) {
			points = append(points, s.Point)
		} else if previous := samples[i-1]; s.Demand != previous.Demand {
			return nil, fmt.Errorf("row %d: duplicate timestamp %s has the value %v, but %v in row %d; export a single series, or set --time-zone if a daylight-saving change repeats the hour",
				s.rowNumber, s.Time.Format(time.RFC3339), s.Demand, previous.Demand, previous.rowNumber)
		}
	}
	if len(points) < 2 {
		return nil, fmt.Errorf("a trace requires values at 2 or more distinct times, found %d", len(points))
	}
	if first, last := samples[0], samples[len(samples)-1]; last.Time.Sub(first.Time) > MaxSpan {
		return nil, fmt.Errorf("the span from row %d (%s) to row %d (%s) exceeds the limit of %d days",
			first.rowNumber, first.Time.Format(time.RFC3339), last.rowNumber, last.Time.Format(time.RFC3339), MaxSpan/day)
	}
	return points, nil
}
