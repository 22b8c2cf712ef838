package podscraper

import (
	"bytes"
	"errors"

	promlabels "github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"
)

// parseSamples parses lineCount sample lines, each ending in a newline, and passes each to handle, which may be nil.
// It may overwrite the spare capacity of lines.
func parseSamples(lines []byte, lineCount int, isOpenMetrics bool, handle func(promlabels.Labels, float64)) error {
	if bytes.IndexByte(lines, 0) >= 0 {
		// The text parser would treat it as the end of the input.
		return errors.New("unexpected NUL byte")
	}
	var parser textparse.Parser
	if isOpenMetrics {
		parser = textparse.NewOpenMetricsParser(append(lines, "# EOF\n"...), nil)
	} else {
		parser = textparse.NewPromParser(lines, nil, false)
	}
	var labels promlabels.Labels
	for range lineCount {
		if _, err := parser.Next(); err != nil {
			return err
		}
		if handle != nil {
			_, _, value := parser.Series()
			parser.Labels(&labels)
			handle(labels.WithoutEmpty(), value)
		}
	}
	return nil
}

// seriesLabels adapts a series' labels to a Kubernetes label selector. As in Prometheus, an empty label is absent.
type seriesLabels struct{ promlabels.Labels }

func (l seriesLabels) Lookup(name string) (string, bool) {
	value := l.Get(name)
	return value, value != ""
}
