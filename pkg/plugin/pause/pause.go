// Package pause sets and removes the pause annotation of autoscalers. It reports success only after a controller has
// confirmed the change in the status.
package pause

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// Options describes a pause.
type Options struct {
	// Query is NAME or KIND/NAME of an autoscaler or its target.
	Query string
	// Replicas pins the replica count. Nil holds it.
	Replicas *int32
	Duration time.Duration
	// Timeout bounds the wait for a controller's confirmation.
	Timeout time.Duration
}

// Pause pauses the autoscalers that options.Query selects. It returns an error unless their target is paused.
func Pause(ctx context.Context, c *cluster.Client, options Options, out *terminal.Output) error {
	if options.Duration < time.Second {
		return fmt.Errorf("--for must be at least 1s, not %s", options.Duration)
	}
	if options.Replicas != nil && *options.Replicas < 0 {
		return fmt.Errorf("--replicas must not be negative, not %d", *options.Replicas)
	}
	matches, onTarget, err := findMatches(ctx, c, options.Query, out)
	if err != nil {
		return err
	}
	selected, err := selectForPause(matches, options)
	if err != nil {
		return err
	}
	pause := v1alpha1.Pause{Until: metav1.NewTime(time.Now().Add(options.Duration).Truncate(time.Second)), Replicas: options.Replicas}
	annotation, err := json.Marshal(pause)
	if err != nil {
		return err
	}
	if _, err := v1alpha1.ParsePause(string(annotation)); err != nil {
		return err
	}
	selected, errs := patchAll(ctx, c, selected, new(string(annotation)))
	confirmed, unconfirmed, waitErr := waitForStatus(ctx, c, selected, options.Timeout, out, func(a cluster.Autoscaler) bool { return isPauseConfirmed(a, pause) })
	for _, a := range confirmed {
		err := checkPinApplied(a, pause)
		if err == nil {
			err = out.PrintText([]byte(formatConfirmation(a, pause)))
		}
		errs = append(errs, err)
	}
	for _, a := range unconfirmed {
		errs = append(errs, handleUnconfirmedPause(ctx, c, a))
	}
	for _, a := range onTarget {
		if _, isPaused := a.GetReportedPause(); len(confirmed) == 0 || isPaused || !a.IsHorizontal() || !a.IsActive() || containsAutoscaler(selected, a) {
			continue
		}
		if message := fmt.Sprintf("%s is NOT paused and still scales %s", a, a.TargetName()); confirmed[0].IsHorizontal() {
			errs = append(errs, errors.New(message))
		} else {
			out.PrintNote(message + ".")
		}
	}
	if len(confirmed) > 0 && confirmed[0].IsHorizontal() && confirmed[0].IsActive() {
		warnOfUnpausedVPAs(ctx, c, cluster.Filter(onTarget, cluster.Autoscaler.MayUpdatePods), pause, min(options.Timeout, verticalTimeout), out)
	}
	return errors.Join(append(errs, waitErr)...)
}

func warnOfUnpausedVPAs(ctx context.Context, c *cluster.Client, vpas []cluster.Autoscaler, pause v1alpha1.Pause, timeout time.Duration, out *terminal.Output) {
	if len(vpas) == 0 {
		return
	}
	_, unconfirmed, _ := waitForStatus(ctx, c, vpas, timeout, out, func(a cluster.Autoscaler) bool { return isPauseConfirmed(a, pause) })
	for _, a := range unconfirmed {
		out.PrintNote(fmt.Sprintf("Warning: %s is NOT paused: %s. To stop such an updater, set updateMode to Initial.", a, a.Kind.DescribeUnconfirmedPause()))
	}
}

// selectForPause returns the active horizontal autoscalers among matches, whose pause also covers the target's VPAs.
// Without any, it returns the VPAs that update running pods, and otherwise those in Observe mode.
func selectForPause(matches []cluster.Autoscaler, options Options) ([]cluster.Autoscaler, error) {
	active := cluster.Filter(matches, func(a cluster.Autoscaler) bool {
		return a.IsHorizontal() && a.IsActive() || a.MayUpdatePods()
	})
	if horizontal := cluster.Filter(active, cluster.Autoscaler.IsHorizontal); len(horizontal) > 0 {
		return horizontal, nil
	}
	observing := cluster.Filter(matches, cluster.Autoscaler.IsHorizontal)
	switch {
	case options.Replicas != nil:
		return nil, fmt.Errorf("--replicas requires a horizontal autoscaler in Scale mode, and %q matches only %s", options.Query, joinNames(matches))
	case len(active) > 0:
		return active, nil
	case len(observing) > 0:
		return observing, nil
	}
	return nil, fmt.Errorf("nothing to pause: %s never evicts or resizes a pod, because its updateMode is %s", matches[0], matches[0].UpdateMode())
}

// isPauseConfirmed reports whether a's status describes pause, as opposed to an earlier one.
func isPauseConfirmed(a cluster.Autoscaler, pause v1alpha1.Pause) bool {
	message, _ := a.GetReportedPause()
	reported, isReported := v1alpha1.ParsePauseMessage(message)
	if !a.IsHorizontal() { // A VPA reports the latest end of its own pause and that of a horizontal autoscaler.
		return isReported && !reported.Until.Before(&pause.Until)
	}
	return isReported && reported.Until.Equal(&pause.Until) && ptr.Equal(reported.Replicas, pause.Replicas)
}

// checkPinApplied returns an error if a's controller has accepted a pinned count but cannot set it.
func checkPinApplied(a cluster.Autoscaler, pause v1alpha1.Pause) error {
	if pause.Replicas == nil {
		return nil
	}
	isApplied := a.Horizontal.Status.DesiredReplicas == *pause.Replicas && a.Horizontal.Status.State != v1alpha1.StateConflict
	if isApplied && !slices.ContainsFunc(a.Horizontal.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.AbleToScale && c.Status == corev1.ConditionFalse
	}) {
		return nil
	}
	return fmt.Errorf("%s is paused, but has NOT scaled %s to %d; see kubectl plimsoll explain %s", a, a.TargetName(), *pause.Replicas, a)
}

func formatConfirmation(a cluster.Autoscaler, pause v1alpha1.Pause) string {
	effect := fmt.Sprintf("The replica count of %s is held; kubectl scale can change it", a.TargetName())
	switch {
	case !a.IsHorizontal():
		effect = "No pod is evicted or resized"
	case !a.IsActive():
		effect = "It is in Observe mode, so this does not affect the workload"
	case pause.Replicas != nil:
		effect = fmt.Sprintf("%s is pinned at %s", a.TargetName(), terminal.FormatCount(*pause.Replicas, "replica"))
	}
	return fmt.Sprintf("%s paused until %s (%s).\n%s.\n", a, pause.Until.Local().Format("Jan 02 15:04:05 MST"),
		duration.HumanDuration(time.Until(pause.Until.Time).Round(time.Second)), effect)
}

// handleUnconfirmedPause returns the error for a, as it was before the patch. An HPA's annotation is reverted, because
// kube-controller-manager never applies it. The others keep it, so that a controller that returns does not scale.
func handleUnconfirmedPause(ctx context.Context, c *cluster.Client, a cluster.Autoscaler) error {
	summary := fmt.Sprintf("%s is NOT paused: %s.", a, a.Kind.DescribeUnconfirmedPause())
	if a.Kind != cluster.KindHPA {
		return fmt.Errorf("%s\nThe request stays, and applies once a controller reads it; resume withdraws it.\nSee kubectl plimsoll doctor", summary)
	}
	var previous *string
	if value, exists := a.Metadata.Annotations[v1alpha1.PauseAnnotation]; exists {
		previous = &value
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revertTimeout)
	defer cancel()
	if err := c.PatchPauseAnnotation(ctx, a, previous); err != nil {
		return fmt.Errorf("%s\nThe request could not be withdrawn: %w", summary, err)
	}
	return fmt.Errorf("%s\nThe request was withdrawn. Set minReplicas and maxReplicas to the same value instead, or see kubectl plimsoll convert", summary)
}

// Resume removes the pause of each autoscaler that query selects, and waits up to timeout for confirmation.
func Resume(ctx context.Context, c *cluster.Client, query string, timeout time.Duration, out *terminal.Output) error {
	matches, onTarget, err := findMatches(ctx, c, query, out)
	if err != nil {
		return err
	}
	annotated := cluster.Filter(matches, func(a cluster.Autoscaler) bool {
		_, isAnnotated := a.Metadata.Annotations[v1alpha1.PauseAnnotation]
		return isAnnotated
	})
	stillPaused := cluster.Filter(onTarget, func(a cluster.Autoscaler) bool {
		pause, _ := a.GetRequestedPause(time.Now())
		return pause != nil && !containsAutoscaler(annotated, a)
	})
	for _, a := range stillPaused {
		out.PrintNote(fmt.Sprintf("%s has its own pause for %s; resume it by name.", a, a.TargetName()))
	}
	if len(annotated) == 0 {
		return out.PrintText(fmt.Appendf(nil, "No pause is set on %s.\n", joinNames(matches)))
	}
	annotated, errs := patchAll(ctx, c, annotated, nil)
	confirmed, unconfirmed, waitErr := waitForStatus(ctx, c, annotated, timeout, out, func(a cluster.Autoscaler) bool {
		_, isPaused := a.GetReportedPause()
		return !isPaused || !a.IsHorizontal() && slices.ContainsFunc(stillPaused, cluster.Autoscaler.IsHorizontal)
	})
	for _, a := range confirmed {
		errs = append(errs, out.PrintText(fmt.Appendf(nil, "%s resumed.\n", a)))
	}
	for _, a := range unconfirmed {
		errs = append(errs, fmt.Errorf("the pause of %s was removed, but no controller has confirmed that; see kubectl plimsoll doctor", a))
	}
	return errors.Join(append(errs, waitErr)...)
}
