// Package explain summarizes an autoscaler's state, last decision and history. It only formats the status and recomputes nothing.
package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/util/duration"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// Report is the schema of JSON and YAML output.
type Report struct {
	Items []Explanation `json:"items"`
}

// Explanation describes one autoscaler.
type Explanation struct {
	Kind      cluster.Kind `json:"kind"`
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Target    string       `json:"target"`
	// State is absent during normal operation.
	State v1alpha1.State `json:"state,omitempty"`
	// Pause is the unexpired pause in the annotation. It is in effect only if State is Paused or Pinned.
	Pause *v1alpha1.Pause `json:"pause,omitempty"`
	// Summary and Details are the lines of the text output.
	Summary    string                     `json:"summary"`
	Details    []Detail                   `json:"details"`
	Conditions []cluster.ConditionSummary `json:"remarks,omitempty"`
	// At most one of Decision, Metrics and Recommendation is set, copied from the status.
	Decision       *v1alpha1.Decision             `json:"decision,omitempty"`
	Metrics        []autoscalingv2.MetricStatus   `json:"currentMetrics,omitempty"`
	Recommendation *vpav1.RecommendedPodResources `json:"recommendation,omitempty"`
	// Forecast is copied from the status.
	Forecast *v1alpha1.ForecastStatus `json:"forecast,omitempty"`
	// History is set only on request.
	History []v1alpha1.Rescale `json:"history,omitempty"`

	useClockTimes bool
}

// Detail is one labeled line of output.
type Detail struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Render returns the indented label and the text, wrapped at width.
func (d Detail) Render(width int) []terminal.Line {
	label := terminal.Span{Text: fmt.Sprintf("  %-10s", d.Label), Color: terminal.Faint}
	switch d.Label {
	case "Problem", "Conflict":
		label.Color = terminal.Red
	case "Paused", "Observe":
		label.Color = terminal.Yellow
	}
	return terminal.WrapIndented(terminal.Line{label}, terminal.Span{Text: d.Text}, width)
}

func (e *Explanation) addDetail(label, format string, args ...any) {
	e.Details = append(e.Details, Detail{label, fmt.Sprintf(format, args...)})
}

// Options selects the autoscalers and the output.
type Options struct {
	// Query is NAME or KIND/NAME of an autoscaler or its target. Empty selects every autoscaler.
	Query string
	// Namespace is empty for all namespaces.
	Namespace   string
	ShowHistory bool
	// WatchInterval is the polling interval. Zero prints one report.
	WatchInterval time.Duration
}

// Run explains the autoscalers that options selects.
func Run(ctx context.Context, c *cluster.Client, options Options, out *terminal.Output) error {
	report, notes, err := fetchReport(ctx, c, options)
	for _, note := range notes {
		out.PrintNote(note)
	}
	switch {
	case err != nil:
		return err
	case options.WatchInterval > 0:
		return watchReport(ctx, c, options, report, out)
	}
	return report.print(out)
}

func fetchReport(ctx context.Context, c *cluster.Client, options Options) (report Report, notes []string, err error) {
	autoscalers, forbiddenKinds, err := c.ListAutoscalers(ctx, options.Namespace)
	if err != nil {
		return Report{}, nil, err
	}
	for _, kind := range forbiddenKinds {
		notes = append(notes, cluster.FormatForbiddenKind(kind, options.Namespace))
	}
	index := cluster.NewTargetIndex(autoscalers)
	switch {
	case options.Query != "":
		if autoscalers, err = cluster.FindAutoscalers(autoscalers, options.Query, options.Namespace); err != nil {
			return Report{}, notes, err
		}
	case len(autoscalers) == 0:
		notes = append(notes, "No autoscalers found in "+cluster.FormatScope(options.Namespace)+".")
	}
	slices.SortStableFunc(autoscalers, func(a, b cluster.Autoscaler) int { return strings.Compare(a.Metadata.Namespace, b.Metadata.Namespace) })
	report.Items = make([]Explanation, len(autoscalers))
	for i, a := range autoscalers {
		report.Items[i] = newExplanation(a, index.ListActivePeers(a), options)
	}
	return report, notes, nil
}

func newExplanation(a cluster.Autoscaler, activePeers []cluster.Autoscaler, options Options) Explanation {
	e := Explanation{
		Kind: a.Kind, Namespace: a.Metadata.Namespace, Name: a.Metadata.Name, Target: a.TargetName(), Conditions: a.SummarizeConditions(),
		useClockTimes: options.WatchInterval > 0,
	}
	e.describeState(a, activePeers)
	if a.Vertical != nil {
		e.describeVertical(a)
	} else {
		e.describeHorizontal(a)
		e.compareWithPeers(a, activePeers)
	}
	if a.HasNoStatus() {
		e.addDetail("Decision", "none yet; this autoscaler requires %s", a.Kind.RequiredController())
	}
	if options.ShowHistory {
		e.describeHistory(a)
	}
	if options.Namespace == "" {
		e.Summary = e.Namespace + ": " + e.Summary
	}
	if e.State != "" {
		e.Summary = "[" + strings.ToUpper(string(e.State)) + "] " + e.Summary
	}
	return e
}

// formatTime returns the age of t or, for a watch, whose output stays on the screen, its clock time.
func (e *Explanation) formatTime(t time.Time) string {
	if e.useClockTimes {
		return "at " + formatClockTime(t)
	}
	return duration.HumanDuration(max(0, time.Since(t))) + " ago"
}

func formatClockTime(t time.Time) string { return t.Local().Format("Jan 02 15:04:05 MST") }

func (r Report) print(out *terminal.Output) error {
	if out.Format.IsStructured() {
		return out.Encode(r)
	}
	width, _ := out.Size()
	return out.Print(r.renderLines(width))
}

// listTextDetails returns the details followed by the conditions. The status repeats a metric's error in the decision, the
// metric and a condition, and it is kept only in one of them.
func (e *Explanation) listTextDetails() []Detail {
	details := slices.Clone(e.Details)
	for _, condition := range e.Conditions {
		label := "Note"
		if condition.IsProblem {
			label = "Problem"
		}
		details = slices.DeleteFunc(details, func(d Detail) bool { return d.Label == "Because" && strings.Contains(condition.Message, d.Text) })
		details = append(details, Detail{label, fmt.Sprintf("%s (%s)", condition.Message, condition.Reason)})
	}
	for i, d := range details {
		name, cause, isUnavailable := strings.Cut(d.Text, unavailableSuffix+": ")
		if d.Label == "Metric" && isUnavailable && slices.ContainsFunc(details, func(other Detail) bool {
			return other.Label != "Metric" && strings.Contains(other.Text, cause)
		}) {
			details[i].Text = name + unavailableSuffix
		}
	}
	return details
}

func (r Report) renderLines(width int) []terminal.Line {
	var lines []terminal.Line
	for i, e := range r.Items {
		if i > 0 {
			lines = append(lines, nil)
		}
		summaryColor := terminal.Bold
		if e.State != "" {
			summaryColor = terminal.Yellow
		}
		lines = append(lines, terminal.WrapIndented(nil, terminal.Span{Text: e.Summary, Color: summaryColor}, width)...)
		for _, d := range e.listTextDetails() {
			lines = append(lines, d.Render(width)...)
		}
		lines = append(lines, renderHistory(e.History, width)...)
	}
	return lines
}
