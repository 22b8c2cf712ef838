// Package top shows usage together with requests and limits. An unknown value is shown as missing, never as zero or
// as a stale value.
package top

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const doctorHint = `run "kubectl plimsoll doctor" to find the cause`

// Options holds the command-line arguments and flags.
type Options struct {
	Subject Subject
	// An empty Namespace selects all namespaces, and an empty Name all objects.
	Namespace, Name string
	// Selector and FieldSelector filter nodes if Subject is Nodes, and pods otherwise.
	Selector, FieldSelector string
	// SortBy is one of ListSortKeys. It defaults to name, or to cpu in the live view, which shows only one page of rows.
	SortBy string
	// IsReversed sorts values in ascending order, and names in descending order.
	IsReversed                          bool
	ShowContainers, ShowSwap, ShowTotal bool
	NoHeaders, Watch                    bool
	// Interval is the time between sparkline points, and the minimum time between relists or printed tables.
	Interval time.Duration
}

// Run prints the table. With o.Watch, it updates the output until ctx is canceled or the user quits.
func Run(ctx context.Context, c *cluster.Client, o Options, in io.Reader, out *terminal.Output) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if o.Subject == Namespaces {
		o.Namespace = cmp.Or(o.Name, o.Namespace)
	}
	v := newView(c, o)
	if err := v.start(ctx); err != nil {
		return err
	}
	switch {
	case o.Watch && out.IsRich:
		return runLiveView(ctx, v, in, out)
	case o.Watch:
		return printChanges(ctx, v, out)
	}
	s := v.takeSnapshot()
	if len(s.rows) == 0 && o.Name != "" {
		if o.Subject == Namespaces {
			return fmt.Errorf("no active pods in namespace %q", o.Name)
		}
		return fmt.Errorf("no %s %q%s", o.formatNoun(), o.Name, o.formatScope())
	}
	o.sortRows(s.rows)
	printNewWarnings(s, snapshot{}, out)
	if err := o.printSnapshot(s, out); err != nil {
		return err
	}
	o.printMissingUsageNote(ctx, c, s, out)
	return nil
}

// formatNoun names the subject in messages. It adds "active" because terminated pods exist but are not listed.
func (o Options) formatNoun() string {
	switch o.Subject {
	case Nodes:
		return "node"
	case Namespaces:
		return "active pod"
	}
	return "active " + string(o.Subject)
}

func (o Options) formatScope() string {
	if o.Subject == Nodes || o.Namespace == "" {
		return ""
	}
	return " in namespace " + o.Namespace
}

// printNewWarnings prints the warnings of current that previous does not have.
func printNewWarnings(current, previous snapshot, out *terminal.Output) {
	for _, warning := range current.warnings {
		if !slices.Contains(previous.warnings, warning) {
			out.PrintNote(warning)
		}
	}
}

func (o Options) printSnapshot(s snapshot, out *terminal.Output) error {
	if out.Format.IsStructured() {
		return out.Encode(s.buildReport())
	}
	if len(s.rows) == 0 {
		out.PrintNote(fmt.Sprintf("No %ss found%s.", o.formatNoun(), o.formatScope()))
		return nil
	}
	var width int
	if out.IsRich {
		width, _ = out.Size()
	}
	lines, _ := layout{options: o, isRich: out.IsRich, isWide: out.Format == terminal.Wide}.renderTable(s.appendTotal(s.rows), width)
	if o.NoHeaders {
		lines = lines[1:]
	}
	return out.Print(lines)
}

// printMissingUsageNote prints the server's message if exactly one pod or node has no usage, and a count if several
// have none.
func (o Options) printMissingUsageNote(ctx context.Context, c *cluster.Client, s snapshot, out *terminal.Output) {
	missing := slices.DeleteFunc(slices.Clone(s.rows), func(r *row) bool { return r.hasUsage })
	if len(missing) == 0 || o.Subject.isPodGroup() || o.ShowContainers {
		return
	}
	if len(missing) == 1 {
		id := missing[0].id
		if diagnosis, isMissing := c.DiagnoseMissingUsage(ctx, id.namespace, id.name); isMissing {
			out.PrintNote(fmt.Sprintf("No usage for %s: %s", id.name, diagnosis.Message))
			return
		}
	}
	out.PrintNote(fmt.Sprintf("No usage for %s; %s.", terminal.FormatCount(len(missing), string(o.Subject)), doctorHint))
}

// printChanges implements --watch for plain output: it reprints the table whenever the rows or warnings change.
func printChanges(ctx context.Context, v *view, out *terminal.Output) error {
	ticker := time.NewTicker(v.options.Interval)
	defer ticker.Stop()
	for lastPrinted := (snapshot{}); ; {
		s := v.takeSnapshot()
		if ctx.Err() != nil {
			return nil
		}
		v.options.sortRows(s.rows)
		isFirst := lastPrinted.takenAt.IsZero()
		if isFirst || !slices.Equal(s.warnings, lastPrinted.warnings) || !slices.EqualFunc(s.rows, lastPrinted.rows, func(a, b *row) bool { return *a == *b }) {
			if !isFirst && !out.Format.IsStructured() {
				if err := out.Print([]terminal.Line{nil}); err != nil {
					return err
				}
			}
			printNewWarnings(s, lastPrinted, out)
			if err := v.options.printSnapshot(s, out); err != nil {
				return err
			}
			lastPrinted = s
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}
