package vpa

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/constraints"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

const (
	// unschedulableBoostTimeout is how long a boosted pod waits for a node before it loses its boost.
	unschedulableBoostTimeout = 30 * time.Second
	// boostResyncPeriod is the longest time between two reconciles of a boosted pod, also after failures.
	boostResyncPeriod = 30 * time.Second
)

// unboostPlanner decides when a start-up boost ends, and with which resources. It keeps no state, so a new leader
// continues where its predecessor stopped.
type unboostPlanner struct {
	config      *Config
	vpas        *vpacache.Cache
	constraints *constraints.Provider
}

// unboostPlan is the resize that ends a pod's expired boosts. from equals to if none is needed.
type unboostPlan struct {
	from, to sizing.Pod
	// hasUnexpiredBoost is set if a boost remains. nextDeadline is when the first expires, or zero if that is unknown.
	hasUnexpiredBoost bool
	nextDeadline      time.Time
}

func (p *unboostPlanner) planUnboost(pod *inventory.Pod, now time.Time) unboostPlan {
	a, info := p.vpas.FindAdmittingVPA(pod), podinfo.FromPodRecord(pod)
	plan, template := unboostPlan{from: sizing.NewPod(pod)}, getTemplate(p.config.Workloads, pod)
	targets, expiredBoosts := p.computeCPUTargets(a, pod), map[string]*podinfo.Boost{}
	for _, boost := range info.Boosts() {
		name := boost.Container
		if boost.State != podinfo.BoostActive || !info.CanResizeCPUWithoutRestart(name) {
			continue
		}
		if deadline, isKnown := p.findUnboostTime(a, pod, name); !isKnown || deadline.After(now) {
			plan.hasUnexpiredBoost = true
			if isKnown && (plan.nextDeadline.IsZero() || deadline.Before(plan.nextDeadline)) {
				plan.nextDeadline = deadline
			}
		} else if targets[name] > 0 || !hasTemplateCPU(pod, name, template) {
			expiredBoosts[name] = &boost
		}
	}
	limitRanges := p.constraints.ForNamespace(pod.Namespace, constraints.Workload{}).ForNewPod(pod).LimitRanges
	plan.to = sizing.EndBoosts(plan.from, func(name string) *podinfo.Boost { return expiredBoosts[name] }, targets, &limitRanges)
	return plan
}

// findUnboostTime returns when the boost of container ends, and false while that depends on the pod becoming ready. The
// zero time means now, regardless of the node's clock. a may be nil.
func (p *unboostPlanner) findUnboostTime(a *vpacache.Autoscaler, pod *inventory.Pod, container string) (time.Time, bool) {
	if a == nil && len(p.vpas.FindMatchingVPAs(pod)) > 0 || a != nil && !a.Policy.ForContainer(container).StartupBoost.IsEnabled() {
		return time.Time{}, true
	}
	if since := podinfo.FromPodRecord(pod).UnschedulableSince(); !since.IsZero() {
		return since.Add(unschedulableBoostTimeout), true
	}
	// Without an autoscaler, the boost still lasts until the pod is ready, because the pod's owner may not be cached yet.
	if a == nil || a.Policy.ForContainer(container).StartupBoost.Duration == 0 {
		return time.Time{}, pod.Ready() == corev1.ConditionTrue
	}
	return getBoostDeadline(pod, container, a.Policy)
}

// computeCPUTargets returns the CPU requests, by container name, that a would give pod if it were created now. a may be
// nil.
func (p *unboostPlanner) computeCPUTargets(a *vpacache.Autoscaler, pod *inventory.Pod) map[string]int64 {
	if a == nil || !a.Policy.IsAppliedAtAdmission() {
		return nil
	}
	targetSpec, targets := buildNewPodTargetSpec(p.config, p.vpas, a, pod), map[string]int64{}
	for _, c := range sizing.NewPod(pod).Containers {
		targets[c.Name] = targetSpec.GetTargetRequests(&c)[resources.CPU]
	}
	return targets
}

// getBoostStatus returns how the ordinary updates treat pod.
func (p *unboostPlanner) getBoostStatus(pod *inventory.Pod, now time.Time) updater.BoostStatus {
	info := podinfo.FromPodRecord(pod)
	if podinfo.IsBoosted(pod) {
		if earlier := p.planUnboost(pod, now.Add(-boostEndTimeout)); !earlier.to.HasSameResources(earlier.from) && now.Sub(pod.ReadyTransitionTime.Time()) > boostEndTimeout {
			return updater.BoostStuck
		}
		if plan := p.planUnboost(pod, now); plan.hasUnexpiredBoost || !plan.to.HasSameResources(plan.from) {
			return updater.Boosted
		}
	}
	if !info.HasBoostInState(podinfo.BoostEnding) {
		return updater.NotBoosted
	}
	if resize := info.Resize(); resize.State != podinfo.ResizeInProgress || now.Sub(resize.Since) > boostEndTimeout {
		return updater.BoostStuck
	}
	return updater.Boosted
}

// unbooster ends start-up boosts in place. Pod events and timers drive it, not the reconcile interval.
type unbooster struct {
	planner  unboostPlanner
	config   *Config
	upstream *upstreamDetector
	metrics  *selfMetrics
	queue    *controller.Queue[inventory.Key]
}

// runUnbooster ends start-up boosts until ctx is canceled.
func (c *leaderController) runUnbooster(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	recoverer := c.config.Recoverer
	u := &unbooster{
		planner: unboostPlanner{c.config, c.vpas, c.constraints}, config: c.config, upstream: c.upstream, metrics: c.metrics,
		queue: controller.NewQueue[inventory.Key](ctx, "vertical_boosts", boostResyncPeriod, recoverer),
	}
	defer c.config.Inventory.AddPodHandler(controller.WrapChangeHandler(recoverer, func(_, after *inventory.Pod) { u.enqueueIfBoosted(after) }))()
	defer c.vpas.AddHandler(controller.WrapChangeHandler(recoverer, u.handleAutoscalerChange))()
	for pod := range c.config.Inventory.Pods(inventory.Query{}) {
		u.enqueueIfBoosted(pod)
	}
	u.queue.Run(ctx, workerCount, func(key inventory.Key) string { return key.Namespace }, u.reconcilePod)
}

func (u *unbooster) needsUnboost(pod *inventory.Pod) bool {
	return pod != nil && podinfo.IsBoosted(pod) && pod.Owner().UID != "" &&
		!pod.IsDeleting && !pod.IsStatic && !podinfo.IsFinished(pod) && u.config.Options.Namespaces.Includes(pod.Namespace)
}

func (u *unbooster) enqueueIfBoosted(pod *inventory.Pod) {
	if u.needsUnboost(pod) {
		u.queue.Add(pod.Key)
	}
}

// handleAutoscalerChange applies a changed or removed boost to the pods that are boosted.
func (u *unbooster) handleAutoscalerChange(before, after *vpacache.Autoscaler) {
	hasBoost := before != nil && before.Policy.HasStartupBoost() || after != nil && after.Policy.HasStartupBoost()
	if !hasBoost || before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation {
		return
	}
	for _, a := range [...]*vpacache.Autoscaler{before, after} {
		if a == nil {
			continue
		}
		for _, pod := range u.planner.vpas.ListCandidatePods(a) {
			u.enqueueIfBoosted(pod)
		}
	}
}

func (u *unbooster) reconcilePod(ctx context.Context, key inventory.Key) error {
	pod, now := u.config.Inventory.Pod(key.Namespace, key.Name), time.Now()
	if !u.needsUnboost(pod) {
		return nil
	}
	// No event reports that upstream has stopped, or that a target has fallen below a boosted request.
	u.queue.AddAfter(key, boostResyncPeriod)
	if u.upstream.detectComponents(now, pod.Namespace).isRunning() {
		return nil
	}
	plan := u.planner.planUnboost(pod, now)
	if !plan.nextDeadline.IsZero() {
		u.queue.AddAfter(key, plan.nextDeadline.Sub(now))
	}
	if plan.to.HasSameResources(plan.from) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := u.config.Updater.ResizePod(ctx, pod, plan.from, plan.to)
	if apierrors.IsNotFound(err) && u.config.Inventory.Pod(key.Namespace, key.Name) == nil {
		return nil
	}
	if err != nil {
		u.metrics.updates.WithLabelValues("unboost", string(updater.ResizeFailed)).Inc()
		u.config.Events.Event(newPodReference(pod), corev1.EventTypeWarning, "StartupBoostEndFailed", "Cannot end the start-up boost in place: "+err.Error())
		return fmt.Errorf("ending the start-up boost: %w", err)
	}
	u.metrics.updates.WithLabelValues("unboost", "ok").Inc()
	u.config.Events.Event(newPodReference(pod), corev1.EventTypeNormal, "StartupBoostEnded", "Ended the start-up boost: "+plan.to.DescribeChanges(plan.from))
	return nil
}
