package simulate

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/explain"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// defaultWidth applies if stdout is not a terminal.
const defaultWidth = 80

// Report is the schema of JSON and YAML output.
type Report struct {
	Results []Result `json:"results"`
}

// Result is the score of one spec.
type Result struct {
	Name             string  `json:"name"`
	UnservedFraction float64 `json:"unservedFraction"`
	ReplicaHours     float64 `json:"replicaHours"`
	Reversals        int     `json:"reversals"`

	kind cluster.Kind
	// forecast is the status at the end of the trace, or nil.
	forecast                 *v1alpha1.ForecastStatus
	chartBuckets, svgBuckets []bucket
}

// renderReport returns the charts and then the table, which therefore stays on the screen. terminalWidth is 0 in a pipe.
func renderReport(s *scenario, report Report, terminalWidth int) []terminal.Line {
	width, sharedScale := cmp.Or(terminalWidth, defaultWidth), computeScale(report.Results)
	lines := append(terminal.WrapIndented(nil, terminal.Span{Text: s.formatSummary()}, width), renderLegend())
	for _, result := range report.Results {
		lines = append(lines, nil, terminal.Line{{Text: result.Name, Color: terminal.Bold}})
		lines = append(lines, renderChart(s, result.chartBuckets, sharedScale)...)
		if result.forecast != nil {
			for _, detail := range explain.ListForecastDetails(result.forecast, s.location) {
				lines = append(lines, detail.Render(width)...)
			}
		}
	}
	return append(append(lines, nil), renderTable(report.Results, terminalWidth)...)
}

func (s *scenario) formatSummary() string {
	text := fmt.Sprintf("Replayed %s of demand from %s, with a pod capacity of %s", terminal.FormatDuration(s.getSpan()), s.formatTime(s.points[0].Time), formatAmount(s.shared.PodCapacity))
	if s.shared.PodRequest > 0 {
		text += ", a request of " + formatAmount(s.shared.PodRequest)
	}
	text += " and a start-up time of " + terminal.FormatDuration(s.shared.StartupTime) + "."
	if s.shared.Excluded > 0 {
		text += " The results exclude the first " + terminal.FormatDuration(s.shared.Excluded) + "."
	}
	return text
}

func renderTable(results []Result, width int) []terminal.Line {
	newColumn := func(header string, priority terminal.ColumnPriority, format func(Result) string) terminal.Column[Result] {
		return terminal.Column[Result]{Header: header, Priority: priority, Text: func(r Result) terminal.Span { return terminal.Span{Text: format(r)} }}
	}
	columns := []terminal.Column[Result]{
		newColumn("NAME", terminal.PriorityRequired, func(r Result) string { return r.Name }),
		newColumn("KIND", terminal.PriorityLow, func(r Result) string { return r.kind.ShortName() }),
		newColumn("UNSERVED", terminal.PriorityRequired, func(r Result) string { return formatUnserved(r.UnservedFraction) }),
		newColumn("REPLICA-HOURS", terminal.PriorityRequired, func(r Result) string { return fmt.Sprintf("%.1f", r.ReplicaHours) }),
	}
	columns[0].IsName = true
	if baseline := results[0]; len(results) > 1 && baseline.ReplicaHours > 0 {
		columns = append(columns, newColumn("CHANGE", terminal.PriorityHigh, func(r Result) string {
			if r.Name == baseline.Name {
				return "-"
			}
			return fmt.Sprintf("%+.1f%%", 100*(r.ReplicaHours/baseline.ReplicaHours-1))
		}))
	}
	columns = append(columns, newColumn("REVERSALS", terminal.PriorityRequired, func(r Result) string { return strconv.Itoa(r.Reversals) }))
	return terminal.RenderTable(columns, results, width)
}

// formatUnserved never rounds a shortfall to zero.
func formatUnserved(fraction float64) string {
	if fraction > 0 && fraction < 0.0001 {
		return "<0.01%"
	}
	return fmt.Sprintf("%.2f%%", 100*fraction)
}
