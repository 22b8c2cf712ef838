package top

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

type column = terminal.Column[*row]

// layout selects a table's columns.
type layout struct {
	options        Options
	isRich, isWide bool
	// history, if not nil, adds the sparkline columns.
	history usageHistory
}

func newMissingCell() terminal.Span { return terminal.Span{Text: "-", Color: terminal.Faint} }

// Priorities of the optional columns. Names, usage and one percentage per resource are required.
const (
	kindPriority          = terminal.PriorityHighest
	trendPriority         = terminal.PriorityHigh
	secondPercentPriority = terminal.PriorityMedium
	barPriority           = terminal.PriorityLow
	amountPriority        = terminal.PriorityLowest
)

// renderTable returns the header and rows, and whether they contain a bar.
func (l layout) renderTable(rows []*row, width int) (lines []terminal.Line, hasBars bool) {
	columns := l.buildIdentityColumns()
	for kind := range resources.KindCount {
		resourceColumns := l.buildResourceColumns(kind)
		if l.isRich && slices.ContainsFunc(rows, func(r *row) bool { return r.hasBar(kind) }) {
			resourceColumns = slices.Insert(resourceColumns, 1, column{Priority: barPriority, Draw: func(r *row, width int) terminal.Line {
				hasBars = true
				return r.renderBar(kind, width)
			}})
		}
		columns = append(columns, resourceColumns...)
	}
	lines = terminal.RenderTable(slices.Concat(columns, l.buildSwapColumns(), l.buildWideColumns()), rows, width)
	return lines, hasBars
}

// newNameColumn returns a column that shows getValue, and a missing cell where that is empty.
func newNameColumn(header string, getValue func(*row) string) column {
	return column{Header: header, IsName: true, Text: func(r *row) terminal.Span {
		if value := getValue(r); value != "" {
			return terminal.Span{Text: value}
		}
		return newMissingCell()
	}}
}

func (l layout) buildIdentityColumns() (columns []column) {
	subject := l.options.Subject
	if subject.IsNamespaced() && l.options.Namespace == "" {
		columns = append(columns, newNameColumn("NAMESPACE", func(r *row) string { return r.id.namespace }))
	}
	// On a terminal the kind has its own column, which is dropped before a name is truncated.
	if subject == Workloads && l.isRich {
		kindColumn := newNameColumn("KIND", func(r *row) string {
			kind := strings.ToLower(r.id.kind)
			return cmp.Or(Subject(kind).getInfo().shortName, kind)
		})
		kindColumn.Priority = kindPriority
		columns = append(columns, kindColumn)
	}
	switch {
	case !l.options.ShowContainers:
		columns = append(columns, newNameColumn("NAME", l.formatName))
	case subject == Pods:
		columns = append(columns, newNameColumn("POD", l.formatName), newNameColumn("NAME", func(r *row) string { return r.id.container }))
	default:
		columns = append(columns, newNameColumn("NAME", l.formatName), newNameColumn("CONTAINER", func(r *row) string { return r.id.container }))
	}
	if subject.isPodGroup() {
		columns = append(columns, column{Header: "PODS", Text: func(r *row) terminal.Span {
			if r.id.isTotal && l.options.ShowContainers {
				return newMissingCell() // The sum would count a pod once per container.
			}
			return formatMeasuredPods(r)
		}})
	}
	return columns
}

// formatName returns a single word, so that scripts can split each line at spaces.
func (l layout) formatName(r *row) string {
	switch {
	case r.id.isTotal && r.measuredMemberCount < r.memberCount:
		return fmt.Sprintf("TOTAL(%d/%d)", r.measuredMemberCount, r.memberCount)
	case r.id.isTotal:
		return "TOTAL"
	case l.options.Subject == Workloads && !l.isRich:
		return strings.ToLower(r.id.kind) + "/" + r.id.name
	}
	return r.id.name
}

func (l layout) buildWideColumns() []column {
	switch {
	case l.isWide && l.options.Subject == Pods:
		return []column{newNameColumn("NODE", func(r *row) string { return r.node })}
	case l.isWide && l.options.Subject == Nodes:
		return []column{{Header: "PODS", Text: func(r *row) terminal.Span {
			if r.podCount == 0 {
				return newMissingCell()
			}
			return terminal.Span{Text: strconv.Itoa(r.podCount)}
		}}}
	}
	return nil
}

func (l layout) buildSwapColumns() []column {
	if !l.options.ShowSwap {
		return nil
	}
	format, percentHeader := terminal.FormatMemory, "SWAP%"
	if l.isRich {
		format, percentHeader = terminal.FormatCompactMemory, "%"
	}
	columns := []column{{Header: "SWAP", Text: func(r *row) terminal.Span {
		if !r.swap.hasUsage {
			return newMissingCell()
		}
		return terminal.Span{Text: format(r.swap.usage)}
	}}}
	if l.options.Subject == Nodes {
		columns = append(columns, column{Header: percentHeader, Text: func(r *row) terminal.Span {
			return formatPercent(r.swap.usage/r.swap.capacity, r.swap.hasUsage && r.swap.capacity > 0)
		}})
	}
	return columns
}

func formatPercent(ratio float64, isKnown bool) terminal.Span {
	if !isKnown {
		return newMissingCell()
	}
	return terminal.Span{Text: strconv.FormatFloat(100*ratio, 'f', 0, 64) + "%"}
}

func formatMeasuredPods(r *row) terminal.Span {
	span := terminal.Span{Text: fmt.Sprintf("%d/%d", r.measuredPodCount, r.podCount)}
	if r.measuredPodCount < r.podCount {
		span.Color = terminal.Yellow
	}
	return span
}

func (l layout) buildResourceColumns(kind resources.Kind) []column {
	// Plain output uses one unit per column and unique headers, so that scripts can parse it.
	header, prefix := [...]string{"CPU", "MEMORY"}[kind], [...]string{"CPU-", "MEM-"}[kind]
	format := [...]func(float64) string{terminal.FormatCPU, terminal.FormatMemory}[kind]
	if l.isRich {
		prefix, format = "", [...]func(float64) string{terminal.FormatCompactCPU, terminal.FormatCompactMemory}[kind]
	}
	newAmountColumn := func(header string, getValue func(*row) resources.Amounts) column {
		return column{Header: prefix + header, Priority: amountPriority, Text: func(r *row) terminal.Span {
			if getValue(r)[kind] == 0 {
				return newMissingCell()
			}
			return terminal.Span{Text: format(convertToUsageUnit(getValue(r), kind)), Color: terminal.Faint}
		}}
	}
	newPercentColumn := func(header string, priority terminal.ColumnPriority, getValue func(*row) resources.Amounts) column {
		return column{Header: strings.TrimSuffix(prefix, "-") + "%" + header, Priority: priority, Text: func(r *row) terminal.Span {
			return formatPercent(r.computeUsageRatio(kind, getValue(r)))
		}}
	}
	getRequest := func(r *row) resources.Amounts { return r.resources.request }
	getLimit := func(r *row) resources.Amounts { return r.resources.limit }
	getAllocatable := func(r *row) resources.Amounts { return r.allocatable }

	columns := []column{{Header: header, Text: func(r *row) terminal.Span {
		switch {
		case !r.hasUsage:
			return newMissingCell()
		case r.isNearLimit(kind):
			return terminal.Span{Text: format(r.usage[kind]), Color: terminal.Red}
		}
		return terminal.Span{Text: format(r.usage[kind])}
	}}}
	if l.options.Subject == Nodes {
		columns = append(columns, newPercentColumn("", terminal.PriorityRequired, getAllocatable),
			newAmountColumn("REQ", getRequest), newAmountColumn("LIM", getLimit), newAmountColumn("ALLOC", getAllocatable))
	} else {
		requestPriority, limitPriority := terminal.PriorityRequired, secondPercentPriority
		if strings.HasSuffix(l.options.SortBy, "/limit") {
			requestPriority, limitPriority = limitPriority, requestPriority
		}
		columns = append(columns, newAmountColumn("REQ", getRequest), newAmountColumn("LIM", getLimit),
			newPercentColumn("REQ", requestPriority, getRequest), newPercentColumn("LIM", limitPriority, getLimit))
	}
	if l.history != nil {
		columns = append(columns, column{Header: "TREND", Priority: trendPriority, Draw: func(r *row, width int) terminal.Line {
			return r.renderSparkline(kind, l.history[r.id][kind], width)
		}})
	}
	return columns
}
