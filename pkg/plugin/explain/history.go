package explain

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func (e *Explanation) describeHistory(a cluster.Autoscaler) {
	switch {
	case a.Kind != cluster.KindHorizontalAutoscaler:
		e.addDetail("History", "only a HorizontalAutoscaler records one; see kubectl events -n %s --for %s", e.Namespace, a)
	case len(a.Horizontal.Status.History) == 0:
		e.addDetail("History", "no rescale is recorded")
	default:
		e.History = a.Horizontal.Status.History
	}
}

// renderHistory returns a table of history, oldest first, after an empty line.
func renderHistory(history []v1alpha1.Rescale, width int) []terminal.Line {
	if len(history) == 0 {
		return nil
	}
	newColumn := func(header string, priority terminal.ColumnPriority, isName bool, format func(v1alpha1.Rescale) string) terminal.Column[v1alpha1.Rescale] {
		return terminal.Column[v1alpha1.Rescale]{Header: header, Priority: priority, IsName: isName, Text: func(r v1alpha1.Rescale) terminal.Span {
			return terminal.Span{Text: cmp.Or(format(r), "-")}
		}}
	}
	const required = terminal.PriorityRequired
	lines := terminal.RenderTable([]terminal.Column[v1alpha1.Rescale]{
		newColumn("TIME", required, false, func(r v1alpha1.Rescale) string { return formatClockTime(r.Time.Time) }),
		newColumn("AGE", terminal.PriorityLow, false, func(r v1alpha1.Rescale) string { return duration.HumanDuration(max(0, time.Since(r.Time.Time))) }),
		newColumn("REPLICAS", required, false, func(r v1alpha1.Rescale) string {
			if r.Observed {
				return fmt.Sprintf("(%d -> %d)", r.From, r.To)
			}
			return fmt.Sprintf("%d -> %d", r.From, r.To)
		}),
		newColumn("RULE", required, false, func(r v1alpha1.Rescale) string { return string(r.Rule) }),
		newColumn("METRIC", required, true, func(r v1alpha1.Rescale) string { return r.Metric }),
		newColumn("VALUE", required, false, func(r v1alpha1.Rescale) string { return r.Value }),
		newColumn("TARGET", required, false, func(r v1alpha1.Rescale) string { return r.Target }),
	}, history, width)
	for _, r := range history {
		if r.Observed {
			lines = append(lines, terminal.Line{{Text: "A rescale in parentheses was not applied, because of Observe mode.", Color: terminal.Yellow}})
			break
		}
	}
	return append([]terminal.Line{nil}, lines...)
}
