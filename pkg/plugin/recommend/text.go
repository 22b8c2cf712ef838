package recommend

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const labelCommand = "kubectl label namespace %s autoscaling.plimsoll.dev/recommend=true"

var statusLabels = map[Status]terminal.Span{
	StatusUnderProvisioned: {Text: "under-provisioned", Color: terminal.Red},
	StatusOverProvisioned:  {Text: "over-provisioned", Color: terminal.Yellow},
	StatusShortHistory:     {Text: "too little history"},
	StatusBlocked:          {Text: "no change proposed"},
	StatusRightSized:       {Text: "right-sized", Color: terminal.Green},
	StatusAutoscaled:       {Text: "autoscaled", Color: terminal.Green},
	StatusNoRecommendation: {Text: "no recommendation", Color: terminal.Faint},
}

// resourceRow is one line of the main table.
type resourceRow struct {
	kind resources.Kind
	*Resource
}

// renderReport prints names in headings instead of columns, so that the table fits 80 columns with any name.
func renderReport(report *Report, width int) (lines []terminal.Line) {
	var shown, withoutAutoscaler []*Workload
	var rows []resourceRow
	for i := range report.Items {
		w := &report.Items[i]
		if w.Autoscaler == "" {
			withoutAutoscaler = append(withoutAutoscaler, w)
			continue
		}
		shown = append(shown, w)
		for j := range w.Containers {
			for k := range resources.KindCount {
				rows = append(rows, resourceRow{k, w.Containers[j].getResource(k)})
			}
		}
	}
	table := terminal.RenderTable(listResourceColumns(), rows, 0)
	if len(rows) > 0 {
		lines = append(lines, table[0])
	}
	table = table[1:]
	for _, w := range shown {
		lines = append(lines, renderHeading(w, len(report.Namespaces) > 1, width)...)
		for i := range w.Containers {
			lines = append(lines, terminal.WrapIndented(terminal.Line{{Text: "  "}}, terminal.Span{Text: describeContainer(&w.Containers[i])}, width)...)
			lines, table = append(lines, table[:resources.KindCount]...), table[resources.KindCount:]
		}
		for _, note := range w.Notes {
			lines = append(lines, terminal.WrapIndented(terminal.Line{{Text: "  * "}}, terminal.Span{Text: note, Color: terminal.Faint}, width)...)
		}
		lines = append(lines, nil)
	}
	lines = append(lines, renderMissingAutoscalers(withoutAutoscaler, width)...)
	return append(lines, renderTotals(report, width)...)
}

func renderHeading(w *Workload, showsNamespace bool, width int) []terminal.Line {
	name := formatName(w)
	if showsNamespace {
		name += " in " + w.Namespace
	}
	summary := statusLabels[w.Status]
	summary.Text += ", " + terminal.FormatCount(w.Replicas, "replica")
	if len(name)+len(": ")+len(summary.Text) <= width {
		return []terminal.Line{{{Text: name, Color: terminal.Bold}, {Text: ": "}, summary}}
	}
	return append(terminal.WrapIndented(nil, terminal.Span{Text: name + ":", Color: terminal.Bold}, width), terminal.Line{{Text: "  "}, summary})
}

func formatName(w *Workload) string { return strings.ToLower(w.Kind) + "/" + w.Name }

func describeContainer(c *Container) string {
	name := c.Name
	if c.IsSidecar {
		name += " (sidecar)"
	}
	switch {
	case c.HistorySeconds == 0:
		return name + ", history unknown"
	case c.HistorySeconds < 60:
		return name + ", under 1m of history"
	}
	return name + ", " + formatDuration(convertSeconds(c.HistorySeconds)) + " of history"
}

func listResourceColumns() []terminal.Column[resourceRow] {
	newColumn := func(header string, getValue func(*Resource) float64) terminal.Column[resourceRow] {
		return terminal.Column[resourceRow]{Header: header, Text: func(r resourceRow) terminal.Span {
			return terminal.Span{Text: formatValue(r.kind, getValue(r.Resource))}
		}}
	}
	return []terminal.Column[resourceRow]{
		{IsName: true, Text: func(r resourceRow) terminal.Span { return terminal.Span{Text: "    " + string(r.kind.Name())} }},
		newColumn("REQUEST", func(r *Resource) float64 { return r.Request }),
		{Header: "LIMIT", Text: func(r resourceRow) terminal.Span {
			text := formatValue(r.kind, r.Limit)
			if r.NewLimit > 0 {
				text += "→" + formatValue(r.kind, r.NewLimit)
			}
			return terminal.Span{Text: text}
		}},
		newColumn("USAGE", func(r *Resource) float64 { return r.Usage }),
		newColumn("ADVICE", func(r *Resource) float64 { return r.Recommended }),
		{Header: "CHANGE", Text: formatChange},
		{Header: "BOUND", IsName: true, Text: func(r resourceRow) terminal.Span { return terminal.Span{Text: formatBound(r.Bound)} }},
	}
}

func formatChange(r resourceRow) terminal.Span {
	switch {
	case r.Change > 0:
		return terminal.Span{Text: "+" + formatValue(r.kind, r.Change), Color: terminal.Red}
	case r.Change < 0:
		return terminal.Span{Text: "-" + formatValue(r.kind, -r.Change), Color: terminal.Green}
	case r.NewRequest > 0:
		return terminal.Span{Text: "0"} // The workload has no replicas.
	}
	return terminal.Span{Text: "-"}
}

// formatBound abbreviates the bounds that would not fit 80 columns.
func formatBound(bound Bound) string {
	return cmp.Or(boundAbbreviations[bound], string(bound))
}

var boundAbbreviations = map[Bound]string{
	v1alpha1.BoundPreferredReplicas: "Preferred", BoundUtilizationTarget: "Utilization", BoundContainerLimit: "Limit", "NodeAllocatable": "Node",
}

// formatValue formats cores or bytes.
func formatValue(k resources.Kind, value float64) string {
	if value == 0 {
		return "-"
	}
	return formatAmount(k, int64(min(math.Round(value*amountsPerUnit[k]), math.MaxInt64/2)))
}

// formatAmount formats millicores or bytes. It rounds memory up, so that no positive amount reads as zero.
func formatAmount(k resources.Kind, amount int64) string {
	if k == resources.CPU {
		return terminal.FormatCompactCPU(float64(amount) * 1e6)
	}
	return terminal.FormatCompactMemory(math.Ceil(float64(amount)/(1<<20)) * (1 << 20))
}

// formatDuration rounds down, so that a history never reads as longer than --min-history while it is shorter.
func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", math.Floor(d.Hours()/24*10)/10), ".0") + "d"
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

func renderMissingAutoscalers(workloads []*Workload, width int) (lines []terminal.Line) {
	if len(workloads) == 0 {
		return nil
	}
	var names, namespaces []string
	for _, w := range workloads {
		names, namespaces = append(names, formatName(w)), append(namespaces, w.Namespace)
	}
	namespaces = slices.Compact(namespaces) // The workloads are sorted by namespace.
	text := fmt.Sprintf("No VerticalPodAutoscaler, and so no recommendation, for %s. This creates one for each workload, and changes no pod:", terminal.JoinTruncated(names, len(names)))
	lines = terminal.WrapIndented(nil, terminal.Span{Text: text}, width)
	for _, namespace := range namespaces {
		lines = append(lines, terminal.Line{{Text: "  " + fmt.Sprintf(labelCommand, namespace)}})
	}
	return append(lines, nil)
}

func renderTotals(report *Report, width int) []terminal.Line {
	if len(report.Namespaces) == 0 {
		return nil
	}
	rows := report.Namespaces
	if len(rows) > 1 {
		rows = append(slices.Clone(rows), sumTotals(rows))
	}
	columns := []terminal.Column[NamespaceTotal]{{Header: "NAMESPACE", IsName: true, Text: func(t NamespaceTotal) terminal.Span { return terminal.Span{Text: t.Name} }}}
	addColumns := func(header string, unit float64, getTotal func(NamespaceTotal) Total) {
		columns = append(columns,
			terminal.Column[NamespaceTotal]{Header: header, Text: func(t NamespaceTotal) terminal.Span {
				return terminal.Span{Text: strconv.FormatFloat(getTotal(t).Current/unit, 'f', 2, 64)}
			}},
			terminal.Column[NamespaceTotal]{Header: "CHANGE", Text: func(t NamespaceTotal) terminal.Span {
				if getTotal(t).Change == 0 {
					return terminal.Span{Text: "-"}
				}
				return terminal.Span{Text: fmt.Sprintf("%+.2f", getTotal(t).Change/unit)}
			}})
	}
	addColumns("CORES", 1, func(t NamespaceTotal) Total { return t.CPU })
	addColumns("GiB", 1<<30, func(t NamespaceTotal) Total { return t.Memory })
	if rows[0].MonthlyCost != nil {
		addColumns(cmp.Or(report.Currency, "COST")+"/MONTH", 1, func(t NamespaceTotal) Total { return *t.MonthlyCost })
	}
	lines := terminal.RenderTable(columns, rows, width)
	if slices.ContainsFunc(report.Items, func(w Workload) bool { return !w.isTotaled() }) {
		lines = append(lines, terminal.Line{{Text: "The totals omit CronJobs and autoscaled workloads.", Color: terminal.Faint}})
	}
	return lines
}

func sumTotals(totals []NamespaceTotal) NamespaceTotal {
	sum := NamespaceTotal{Name: "(total)", MonthlyCost: &Total{}}
	for _, t := range totals {
		sum.CPU.add(&t.CPU)
		sum.Memory.add(&t.Memory)
		sum.MonthlyCost.add(t.MonthlyCost)
	}
	return sum
}

func (t *Total) add(other *Total) {
	if other != nil {
		t.Current, t.Change = t.Current+other.Current, t.Change+other.Change
	}
}
