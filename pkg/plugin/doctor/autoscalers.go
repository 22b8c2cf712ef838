package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// firstStatusTimeout exceeds the time that any controller needs to write a new autoscaler's first status.
const firstStatusTimeout = 2 * time.Minute

func (c *checker) checkAutoscalers(ctx context.Context) {
	autoscalers, forbiddenKinds, err := c.client.ListAutoscalers(ctx, c.namespace)
	if c.reportReadError(Autoscalers, err) {
		return
	}
	controllerStatus := c.checkController(ctx, autoscalers)
	initialCount := len(c.findings)
	for _, kind := range forbiddenKinds {
		c.addFinding(Autoscalers, Skipped, fmt.Sprintf("you do not have permission to list %ss", kind), "Use --namespace to select a namespace that you can read.")
	}
	c.checkConflicts(autoscalers)
	c.checkStatuses(autoscalers)
	switch {
	case controllerStatus != OK && slices.ContainsFunc(autoscalers, func(a cluster.Autoscaler) bool { return a.Kind != cluster.KindHPA }):
		c.addFinding(Autoscalers, Skipped, "statuses may be outdated, because no running controller was confirmed", "")
	case len(c.findings) == initialCount:
		c.addFinding(Autoscalers, OK, terminal.FormatCount(len(autoscalers), "autoscaler")+", no conflicts", "")
	}
}

func (c *checker) checkConflicts(autoscalers []cluster.Autoscaler) {
	index := cluster.NewTargetIndex(autoscalers)
	isReported := map[*metav1.ObjectMeta]bool{}
	for _, a := range autoscalers {
		peers := index.ListActivePeers(a)
		if !a.IsActive() || len(peers) == 0 || isReported[a.Metadata] {
			continue
		}
		for _, peer := range peers {
			isReported[peer.Metadata] = true
		}
		remedy := "Keep only one active: delete the others, or set spec.mode: Observe on a HorizontalAutoscaler."
		if !a.IsHorizontal() {
			remedy = `Keep only one active: delete the others, or set their updateMode to "Off".`
		}
		c.addFinding(Autoscalers, Broken, fmt.Sprintf("%s and %s compete for %s in namespace %s",
			a, strings.Join(cluster.FormatNames(peers), " and "), a.TargetName(), a.Metadata.Namespace), remedy)
	}
}

// diagnosePause returns a finding for a's pause annotation, unless it is absent or has expired. detail describes a.
func diagnosePause(a cluster.Autoscaler) (finding Finding, detail string, isFound bool) {
	pause, err := a.GetRequestedPause(time.Now())
	_, isReported := a.GetReportedPause()
	switch {
	case err != nil:
		return Finding{Status: Warning, Message: "an invalid pause is ignored", Remedy: "Run kubectl plimsoll pause NAME or kubectl plimsoll resume NAME."},
			fmt.Sprintf(". %s: %v", a, err), true
	case pause == nil:
		return Finding{}, "", false
	case !isReported:
		return Finding{Status: Warning, Message: "a pause is not in effect", Remedy: "Withdraw it with kubectl plimsoll resume NAME."},
			": " + a.Kind.DescribeUnconfirmedPause(), true
	}
	detail = fmt.Sprintf(". The pause of %s ends in %s", a, duration.HumanDuration(time.Until(pause.Until.Time)))
	if pause.Replicas != nil {
		detail += " and pins " + terminal.FormatCount(*pause.Replicas, "replica")
	}
	return Finding{Status: Warning, Message: "scaling is paused", Remedy: "To end a pause early, run kubectl plimsoll resume NAME."}, detail, true
}

// checkStatuses adds one finding per reason, which lists the affected autoscalers and quotes the first one's message.
func (c *checker) checkStatuses(autoscalers []cluster.Autoscaler) {
	var orderedFindings []Finding
	names := map[Finding][]string{}
	details := map[Finding]string{}
	recordFinding := func(a cluster.Autoscaler, f Finding, detail string) {
		if names[f] == nil {
			orderedFindings, details[f] = append(orderedFindings, f), detail
		}
		names[f] = append(names[f], a.String()+" in "+a.Metadata.Namespace)
	}
	for _, a := range autoscalers {
		if a.HasNoStatus() && time.Since(a.Metadata.CreationTimestamp.Time) > firstStatusTimeout {
			recordFinding(a, Finding{Status: Broken, Message: "no controller has written a status", Remedy: "Run " + a.Kind.RequiredController() + ". If Plimsoll has --autoscaling-namespaces, list the namespace there."}, "")
		}
		if finding, detail, isFound := diagnosePause(a); isFound {
			recordFinding(a, finding, detail)
		}
		if a.IsHorizontal() && !a.IsActive() {
			recordFinding(a, Finding{Status: Warning, Message: "Observe mode applies no decisions", Remedy: "Compare with kubectl plimsoll explain NAME. To apply them, set spec.mode: Scale."}, "")
		}
		for _, condition := range a.SummarizeConditions() {
			if condition.IsProblem {
				recordFinding(a, Finding{Status: Warning, Message: condition.Reason, Remedy: "See kubectl plimsoll explain NAME."}, fmt.Sprintf(". %s reports: %s", a, condition.Message))
			}
		}
	}
	for _, f := range orderedFindings {
		c.addFinding(Autoscalers, f.Status, fmt.Sprintf("%s for %s%s", f.Message, formatNames(names[f], "autoscaler"), details[f]), f.Remedy)
	}
}
