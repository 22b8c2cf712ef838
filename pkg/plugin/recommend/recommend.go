// Package recommend implements "kubectl plimsoll recommend", which compares the requests in pod templates with the
// recommendations of VerticalPodAutoscalers. Invariants:
//   - Data that is missing or forbidden never causes a request to be lowered.
//   - Under a horizontal utilization target, requests are derived from total demand, never from the usage of one pod.
//   - No request exceeds its limit, and a Guaranteed pod stays Guaranteed.
//   - After the patches are applied, the same recommendations and quotas produce no patch.
package recommend

import (
	"context"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// Options holds the command's flags.
type Options struct {
	// Namespace is empty for all namespaces.
	Namespace string
	// Selector matches the labels of workloads.
	Selector string
	// MinHistory is the history length below which no request is lowered.
	MinHistory time.Duration
	Prices     Prices
	// OutputDirectory receives one file per patch. If it is empty, patches are printed.
	OutputDirectory string
}

// Run prints the report in out.Format.
func Run(ctx context.Context, c *cluster.Client, o Options, out *terminal.Output) error {
	s, err := loadSnapshot(ctx, c, o)
	if err != nil {
		return err
	}
	report := buildReport(s, o)
	switch out.Format {
	case terminal.JSON, terminal.YAML:
		err = out.Encode(report)
	case terminal.CSV:
		err = out.PrintText(encodeCSV(report))
	case terminal.Patch:
		err = writePatches(report, o.OutputDirectory, out)
	default:
		err = out.Print(renderReport(report, getTextWidth(out)))
	}
	for _, warning := range report.Warnings {
		printNote(out, "Warning: ", warning)
	}
	if len(report.Items) == 0 {
		out.PrintNote("No Deployment, StatefulSet, DaemonSet or CronJob was found.")
	}
	return err
}

// getTextWidth returns the width at which sentences wrap.
func getTextWidth(out *terminal.Output) int {
	const defaultWidth = 80
	if width, _ := out.Size(); width > 0 {
		return width
	}
	return defaultWidth
}

func printNote(out *terminal.Output, prefix, text string) {
	for _, line := range terminal.WrapIndented(terminal.Line{{Text: prefix}}, terminal.Span{Text: text}, getTextWidth(out)) {
		out.PrintNote(line.Render(false))
	}
}
