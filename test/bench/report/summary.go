package report

import "slices"

func (m Measurement) isComparisonRow() bool { return m.IsHeadline }

func (m Measurement) isKubeletCostRow() bool { return m.Unit == KubeletRequests }

// renderSummary renders the selected measurements of all results as one table, with a heading row for each result.
// Only the ratio has a range.
func renderSummary(results []*Result, isSelected func(Measurement) bool) string {
	if len(results) == 0 {
		return notMeasured
	}
	rows := [][]string{formatHeaderRow("", Peer)}
	for _, r := range results {
		rows = append(rows, []string{"**" + r.Title + "**", "", "", "", ""})
		for _, measurement := range r.Measurements {
			if isSelected(measurement) {
				measurement.Ranges = nil
				rows = append(rows, measurement.formatRow())
			}
		}
	}
	return formatTable(rows)
}

// renderDetails is RenderMarkdown without the measurements that a summary has.
func renderDetails(results []*Result) string {
	for _, r := range results {
		r.Measurements = slices.DeleteFunc(r.Measurements, func(m Measurement) bool { return m.isComparisonRow() || m.isKubeletCostRow() })
	}
	return RenderMarkdown(results)
}

// renderGrowth renders Plimsoll's values in a small and a large case, and the factor between them.
func renderGrowth(results []*Result) string {
	if len(results) != 2 {
		return notMeasured
	}
	small, large := results[0], results[1]
	rows := [][]string{{"", small.Title, large.Title, "Factor"}}
	for _, before := range small.Measurements {
		after := large.FindMeasurement(before.Name, before.Aspect)
		if min(before.Values[Plimsoll], after.Values[Plimsoll]) > 0 && (before.Aspect == "" || before.IsHeadline) {
			rows = append(rows, []string{before.formatLabel(), before.formatValue(Plimsoll), after.formatValue(Plimsoll), FormatNumber(after.Values[Plimsoll] / before.Values[Plimsoll])})
		}
	}
	return formatTable(rows) + "\n" + large.formatConditions()
}
