package report

import (
	"fmt"
	"slices"
	"strings"
)

const (
	missingValue = "–"
	notMeasured  = "Not measured.\n"
	legend       = "Each cell gives Plimsoll / upstream."
)

// RenderMarkdown renders one result in full, or several results side by side.
func RenderMarkdown(results []*Result) string {
	if slices.ContainsFunc(results, (*Result).hasBurstVariant) {
		return RenderVariants(results)
	}
	var parts []string
	switch len(results) {
	case 0:
		return notMeasured
	case 1:
		parts = []string{results[0].renderMainTable(), results[0].renderAspectTable()}
	default:
		parts = []string{renderSideBySide(results)}
	}
	parts = append(parts, results[0].formatConditions())
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

func (r *Result) hasBurstVariant() bool {
	return slices.ContainsFunc(r.Measurements, func(measurement Measurement) bool {
		_, ok := measurement.Values[PlimsollWithBurst]
		return ok
	})
}

func (r *Result) renderMainTable() string {
	baseline := Peer
	for _, measurement := range r.Measurements {
		if baseline == Peer {
			baseline = measurement.getBaseline()
		}
	}
	rows := [][]string{formatHeaderRow(r.Title, baseline)}
	for _, measurement := range r.Measurements {
		if measurement.IsHeadline || measurement.Aspect == "" {
			rows = append(rows, measurement.formatRow())
		}
	}
	return formatTable(dropEmptyColumns(rows))
}

func formatHeaderRow(title string, baseline Variant) []string {
	return []string{title, baseline.Label(), Plimsoll.Label(), "Ratio", "Target"}
}

func (m Measurement) formatRow() []string {
	ratio := m.formatPeerRatio()
	if len(m.RunRatios) > 0 {
		ratio = appendRange(ratio, formatRatio(slices.Min(m.RunRatios)), formatRatio(slices.Max(m.RunRatios)))
	}
	return []string{m.formatLabel(), m.formatValue(m.getBaseline()), m.formatValue(Plimsoll), ratio, m.formatTargetStatus()}
}

func appendRange(median, low, high string) string {
	if low == high {
		return median
	}
	return fmt.Sprintf("%s (%s to %s)", median, low, high)
}

// dropEmptyColumns removes each column that has no value below the header row.
func dropEmptyColumns(rows [][]string) [][]string {
	for column := len(rows[0]) - 1; column > 0; column-- {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" && row[column] != missingValue }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	return rows
}

// renderAspectTable renders the non-headline measurements, with one column per aspect.
func (r *Result) renderAspectTable() string {
	var g grid
	for _, measurement := range r.Measurements {
		if measurement.Aspect != "" && !measurement.IsHeadline {
			g.setComparison(measurement.Name, measurement.Aspect, measurement)
		}
	}
	return g.renderWithLegend()
}

func renderSideBySide(results []*Result) string {
	var g grid
	for _, r := range results {
		for _, measurement := range r.Measurements {
			g.setComparison(measurement.formatLabel(), r.Title, measurement)
		}
	}
	return g.renderWithLegend()
}

// grid is a table of formatted cells. Rows and columns are in insertion order.
type grid struct {
	rows, columns []string
	cells         map[[2]string]string
}

func (g *grid) setComparison(row, column string, measurement Measurement) {
	cell := measurement.formatValue(Plimsoll) + " / " + measurement.formatValue(Peer)
	if measurement.IsTargetMissed() {
		cell = "**" + cell + "**"
	}
	g.setCell(row, column, cell)
}

func (g *grid) setCell(row, column, cell string) {
	if g.cells == nil {
		g.cells = map[[2]string]string{}
	}
	if !slices.Contains(g.rows, row) {
		g.rows = append(g.rows, row)
	}
	if !slices.Contains(g.columns, column) {
		g.columns = append(g.columns, column)
	}
	g.cells[[2]string{row, column}] = cell
}

func (g *grid) renderWithLegend() string {
	if len(g.rows) == 0 {
		return ""
	}
	return legend + " Bold marks a missed target.\n\n" + g.renderTable("")
}

func (g *grid) renderTable(title string) string {
	rows := [][]string{append([]string{title}, g.columns...)}
	for _, name := range g.rows {
		row := []string{name}
		for _, column := range g.columns {
			row = append(row, g.cells[[2]string{name, column}])
		}
		rows = append(rows, row)
	}
	return formatTable(rows)
}

func formatTable(rows [][]string) string {
	var text strings.Builder
	for i, row := range rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "|---|%s\n", strings.Repeat("--:|", len(row)-1))
		}
	}
	return text.String()
}

func (m Metric) formatLabel() string {
	if m.Aspect == "" {
		return m.Name
	}
	return m.Name + ": " + m.Aspect
}

func (m Measurement) formatValue(variant Variant) string {
	value, isMeasured := m.Values[variant]
	if !isMeasured {
		return missingValue
	}
	return appendRange(m.Unit.Format(value), m.Unit.Format(m.Ranges[variant][0]), m.Unit.Format(m.Ranges[variant][1]))
}

func (m Measurement) formatPeerRatio() string {
	if ratio, ok := m.Ratio(); ok {
		return formatRatio(ratio)
	}
	return ""
}

func (m Measurement) formatTargetStatus() string {
	var bounds []string
	_, isEvaluated := m.Values[Plimsoll]
	if m.Minimum != nil {
		bounds = append(bounds, "≥ "+m.Unit.Format(*m.Minimum))
	}
	if m.Limit != nil {
		bounds = append(bounds, "≤ "+m.Unit.Format(*m.Limit))
	}
	if m.Target.Denominator != 0 {
		_, hasBaseline := m.Values[m.getBaseline()]
		isEvaluated = isEvaluated && hasBaseline
		bounds = append(bounds, strings.TrimSuffix(fmt.Sprintf("≤ %d/%d", m.Target.Numerator, m.Target.Denominator), "/1"))
	}
	text := strings.Join(bounds, " and ")
	switch {
	case m.IsTargetMissed():
		return text + ", **missed**"
	case text == "" || !isEvaluated:
		return text
	default:
		return text + ", met"
	}
}
