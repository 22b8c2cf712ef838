package explain

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// watchReport prints report, and then each explanation that changes, until ctx is canceled. A failure to read is
// printed when it starts, and does not end the watch.
func watchReport(ctx context.Context, c *cluster.Client, options Options, report Report, out *terminal.Output) error {
	ticker := time.NewTicker(options.WatchInterval)
	defer ticker.Stop()
	var printed map[string]Explanation
	var fetchErr error
	for isFailing := false; ; {
		if fetchErr == nil {
			var err error
			if printed, err = printChanges(printed, report, out); err != nil {
				return err
			}
		} else if !isFailing {
			out.PrintNote("Retrying: " + cluster.FormatError(fetchErr))
			printed = nil // The next successful read is printed in full.
		}
		isFailing = fetchErr != nil
		select {
		case <-ctx.Done():
		case <-ticker.C:
			report, _, fetchErr = fetchReport(ctx, c, options)
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

// printChanges prints the explanations of report that differ from previous, and returns all of them by autoscaler.
func printChanges(previous map[string]Explanation, report Report, out *terminal.Output) (map[string]Explanation, error) {
	current := map[string]Explanation{}
	var changes Report
	for _, e := range report.Items {
		key := e.Kind.ShortName() + "/" + e.Name + " in namespace " + e.Namespace
		current[key] = e
		if old := previous[key]; old.Summary != e.Summary || !slices.Equal(old.Details, e.Details) ||
			!slices.Equal(old.Conditions, e.Conditions) || !reflect.DeepEqual(old.History, e.History) {
			changes.Items = append(changes.Items, e)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(previous)) {
		if _, exists := current[key]; !exists {
			out.PrintNote(key + " was deleted.")
		}
	}
	if len(changes.Items) == 0 {
		return current, nil
	}
	if !out.Format.IsStructured() {
		if err := out.Print([]terminal.Line{{{Text: "--- " + formatClockTime(time.Now()), Color: terminal.Faint}}}); err != nil {
			return nil, err
		}
	}
	return current, changes.print(out)
}
