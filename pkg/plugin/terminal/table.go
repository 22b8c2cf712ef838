package terminal

import "slices"

const (
	columnGap    = 2
	minNameWidth = 5
	// The width range of a column that has a Draw function.
	minChartWidth, maxChartWidth = 6, 24
)

// ColumnPriority determines the order in which columns are dropped on a narrow terminal.
type ColumnPriority int

// Column priorities. A PriorityRequired column is never dropped. Any other is dropped before a name is truncated.
const (
	PriorityRequired ColumnPriority = iota
	PriorityHighest
	PriorityHigh
	PriorityMedium
	PriorityLow
	PriorityLowest
)

// Column describes one column of a table with rows of type R. It has either Text or Draw.
type Column[R any] struct {
	Header   string
	Priority ColumnPriority
	// IsName marks a column that is left-aligned and may be truncated. Other text is right-aligned.
	IsName bool
	Text   func(R) Span
	// Draw returns exactly width cells.
	Draw func(row R, width int) Line

	width int
	cells []Span
}

// RenderTable returns a header line and one line per row. If width is zero, no column is dropped or truncated.
func RenderTable[R any](columns []Column[R], rows []R, width int) []Line {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].measureWidth(rows)
	}
	if width > 0 {
		columns = fitColumns(columns, width)
	}
	lines := make([]Line, len(rows)+1)
	for i := range lines {
		line := make(Line, 0, 2*len(columns))
		for j := range columns {
			c, gapWidth := &columns[j], min(j, 1)*columnGap
			switch {
			case i == 0:
				line = c.appendCell(line, gapWidth, Span{c.Header, Bold})
			case c.Draw != nil:
				line = append(append(line, makePadding(gapWidth)), c.Draw(rows[i-1], c.width)...)
			default:
				line = c.appendCell(line, gapWidth, c.cells[i-1])
			}
		}
		lines[i] = line
	}
	return lines
}

func (c *Column[R]) measureWidth(rows []R) {
	if c.Draw != nil {
		c.width = minChartWidth
		return
	}
	c.width, c.cells = measureText(c.Header), make([]Span, len(rows))
	for i, row := range rows {
		c.cells[i] = c.Text(row)
		c.width = max(c.width, measureText(c.cells[i].Text))
	}
}

func (c *Column[R]) appendCell(line Line, gapWidth int, cell Span) Line {
	padding := c.width - measureText(cell.Text)
	if padding < 0 {
		cell.Text = truncateMiddle(cell.Text, c.width)
	}
	if c.IsName || c.Draw != nil {
		return append(line, makePadding(gapWidth), cell, makePadding(padding))
	}
	return append(line, makePadding(gapWidth+padding), cell)
}

// fitColumns drops and resizes columns to fit width. In order of priority, it keeps each group of columns that still
// fits. Columns of equal priority form a group, so that CPU and memory keep the same set.
func fitColumns[R any](columns []Column[R], width int) []Column[R] {
	for priority := PriorityHighest; priority <= PriorityLowest; priority++ {
		candidates := slices.DeleteFunc(slices.Clone(columns), func(c Column[R]) bool { return c.Priority > priority })
		if computeOverflow(candidates, width) > 0 {
			columns = slices.DeleteFunc(columns, func(c Column[R]) bool { return c.Priority == priority })
		}
	}
	shrinkNameColumns(columns, width)
	var charts []*Column[R]
	for i := range columns {
		if columns[i].Draw != nil {
			charts = append(charts, &columns[i])
		}
	}
	freeWidth := max(0, -computeOverflow(columns, width))
	for _, c := range charts {
		c.width = min(maxChartWidth, c.width+freeWidth/len(charts))
	}
	return columns
}

// shrinkNameColumns repeatedly narrows the widest name column until columns fit width or every name column is at
// minNameWidth.
func shrinkNameColumns[R any](columns []Column[R], width int) {
	for range computeOverflow(columns, width) {
		var widest *Column[R]
		for i := range columns {
			if c := &columns[i]; c.IsName && c.width > minNameWidth && (widest == nil || c.width > widest.width) {
				widest = c
			}
		}
		if widest == nil {
			break
		}
		widest.width--
	}
}

func computeOverflow[R any](columns []Column[R], width int) int {
	total := -columnGap
	for _, c := range columns {
		total += c.width + columnGap
	}
	return total - width
}
