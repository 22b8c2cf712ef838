package pause

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const (
	pollInterval = 500 * time.Millisecond
	// progressDelay is the wait after which a note is printed.
	progressDelay = 2 * time.Second
	// verticalTimeout bounds the wait for the VPAs of a paused horizontal autoscaler.
	verticalTimeout = 5 * time.Second
	revertTimeout   = 10 * time.Second
)

// findMatches returns the autoscalers that query selects, which must share one target, and all autoscalers of that target.
func findMatches(ctx context.Context, c *cluster.Client, query string, out *terminal.Output) (matches, onTarget []cluster.Autoscaler, err error) {
	autoscalers, forbiddenKinds, err := c.ListAutoscalers(ctx, c.Namespace)
	if err != nil {
		return nil, nil, err
	}
	for _, kind := range forbiddenKinds {
		out.PrintNote(cluster.FormatForbiddenKind(kind, c.Namespace))
	}
	if matches, err = cluster.FindAutoscalers(autoscalers, query, c.Namespace); err != nil {
		return nil, nil, err
	}
	if len(cluster.NewTargetIndex(matches)) > 1 {
		return nil, nil, fmt.Errorf("%q matches %s, which have different targets; use KIND/NAME", query, joinNames(matches))
	}
	return matches, cluster.NewTargetIndex(autoscalers)[matches[0].TargetKey()], nil
}

// patchAll sets the pause annotation of each autoscaler, even after a failure, and returns those that were patched.
func patchAll(ctx context.Context, c *cluster.Client, autoscalers []cluster.Autoscaler, annotation *string) (patched []cluster.Autoscaler, errs []error) {
	for _, a := range autoscalers {
		if err := c.PatchPauseAnnotation(ctx, a, annotation); err != nil {
			errs = append(errs, err)
		} else {
			patched = append(patched, a)
		}
	}
	return patched, errs
}

// waitForStatus polls autoscalers until isConfirmed holds for each, timeout elapses or ctx is canceled. confirmed holds
// current objects, and unconfirmed the given ones. err is the failure of the last poll.
func waitForStatus(ctx context.Context, c *cluster.Client, autoscalers []cluster.Autoscaler, timeout time.Duration, out *terminal.Output,
	isConfirmed func(cluster.Autoscaler) bool,
) (confirmed, unconfirmed []cluster.Autoscaler, err error) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	deadline, progress := time.After(timeout), time.After(progressDelay)
	for unconfirmed = autoscalers; ; {
		var current []cluster.Autoscaler
		current, err = refreshAll(ctx, c, unconfirmed)
		confirmed = append(confirmed, cluster.Filter(current, isConfirmed)...)
		unconfirmed = cluster.Filter(unconfirmed, func(a cluster.Autoscaler) bool { return !containsAutoscaler(confirmed, a) })
		if len(unconfirmed) == 0 {
			return confirmed, nil, nil
		}
		select {
		case <-ticker.C:
		case <-progress:
			out.PrintNote(fmt.Sprintf("Waiting up to %s for a controller to confirm...", timeout))
		case <-deadline:
			return confirmed, unconfirmed, err
		case <-ctx.Done():
			return confirmed, unconfirmed, nil
		}
	}
}

// refreshAll returns the current version of each of autoscalers that exists and can be read, and the first error.
func refreshAll(ctx context.Context, c *cluster.Client, autoscalers []cluster.Autoscaler) (refreshed []cluster.Autoscaler, firstErr error) {
	for _, a := range autoscalers {
		current, exists, err := c.RefreshAutoscaler(ctx, a)
		if exists {
			refreshed = append(refreshed, current)
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return refreshed, firstErr
}

func containsAutoscaler(autoscalers []cluster.Autoscaler, a cluster.Autoscaler) bool {
	return slices.Contains(cluster.FormatNames(autoscalers), a.String())
}

func joinNames(autoscalers []cluster.Autoscaler) string {
	return strings.Join(cluster.FormatNames(autoscalers), " and ")
}
