// Package traces reads the demand traces that the simulations replay.
package traces

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/trace"
)

// Trace is the content of one CSV file, named after the file.
type Trace struct {
	Name   string
	Points []forecast.Point
}

// ReadDirectory reads each CSV file in directory.
func ReadDirectory(directory string) (traces []Trace, _ error) {
	paths, err := filepath.Glob(filepath.Join(directory, "*.csv"))
	if err != nil || directory == "" || len(paths) == 0 {
		return nil, fmt.Errorf("-traces must name a directory that has CSV files, not %q", directory)
	}
	for _, path := range paths {
		points, err := trace.ReadFile(path)
		if err != nil {
			return nil, err
		}
		traces = append(traces, Trace{strings.TrimSuffix(filepath.Base(path), ".csv"), points})
	}
	return traces, nil
}
