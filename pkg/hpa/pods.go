package hpa

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// collectPods fills in input with the pods that match target.Selector, and subscribes s to those without HasOtherOwner.
// It sets SelectorProblem if a conflicting autoscaler is subscribed to any of them.
func (c *leaderController) collectPods(ctx context.Context, s *autoscalerState, target *workload.Workload, input *decision.Input) error {
	records := c.inventory.SelectPods(target.Namespace, target.Selector)
	pods := slices.Grow(input.Pods[:0], len(records))[:len(records)]
	for i, record := range records {
		fillDecisionPod(&pods[i], record, c.usage.Pod(record))
	}
	if !s.key.IsHPA {
		if err := c.markOtherOwners(ctx, target.Ref, records, pods); err != nil {
			return err
		}
	}
	ownedRecords := records[:0]
	for i, record := range records {
		if !pods[i].HasOtherOwner {
			ownedRecords = append(ownedRecords, record)
		}
	}
	hasResourceMetric := s.rules.HasResourceMetric()
	conflicting := c.pods.subscribe(s, ownedRecords, podSubscription{
		isScalingEnabled: s.object.IsScalingEnabled(), target: target.Ref, hasResourceMetric: hasResourceMetric,
		needsExtraScrapes: hasResourceMetric && target.Replicas < s.object.Spec.MaxReplicas,
	})
	if conflicting != nil {
		input.SelectorProblem = &decision.Problem{Reason: "AmbiguousSelector", Message: fmt.Sprintf("%s selects some of the same pods", conflicting.key)}
	}
	if c.resizes != nil && s.object.Spec.PreferredReplicas != nil {
		input.ResizePlan.Requests, input.ResizePlan.NeedsSpareReplica = c.resizes.PlanResize(ownedRecords)
	}
	input.Pods = pods
	return nil
}

func (c *leaderController) markOtherOwners(ctx context.Context, target workload.Ref, records []*inventory.Pod, pods []decision.Pod) (err error) {
	var owner inventory.Owner
	var isOwned bool
	for i, record := range records {
		// records is sorted by name, so consecutive pods usually have the same owner.
		if i == 0 || record.Owner() != owner {
			owner = record.Owner()
			if isOwned, err = c.workloads.IsOwner(ctx, target, record); err != nil {
				return err
			}
		}
		pods[i].HasOtherOwner = !isOwned
	}
	// A custom kind may control its pods through other custom kinds, or without owner references.
	// If it owns none of the pods, its selector is used, except for the pods of another object of its kind.
	if !c.workloads.IsBuiltIn(target) && !slices.ContainsFunc(pods, func(pod decision.Pod) bool { return !pod.HasOtherOwner }) {
		for i, record := range records {
			pods[i].HasOtherOwner = slices.ContainsFunc(c.workloads.ListOwners(record), func(owner workload.Ref) bool { return owner.GroupKind() == target.GroupKind() })
		}
	}
	return nil
}

// fillDecisionPod overwrites every field of pod, and reuses the capacity of its slices.
func fillDecisionPod(pod *decision.Pod, record *inventory.Pod, usage *store.Usage) {
	*pod = decision.Pod{
		Name:                record.Name,
		Phase:               record.Phase(),
		IsDeleting:          record.IsDeleting,
		StartTime:           record.StartTime.Time(),
		Ready:               record.Ready(),
		ReadyTransitionTime: record.ReadyTransitionTime.Time(),
		PodRequests:         record.Requests(),
		Overhead:            record.Overhead(),
		Containers:          pod.Containers[:0],
		Usage:               toDecisionUsage(usage, pod.Usage.Containers[:0]),
	}
	for i := range record.Containers {
		c := &record.Containers[i]
		if c.Kind() != inventory.Regular && c.Kind() != inventory.Sidecar {
			continue
		}
		limits := c.Limits()
		if !limits.Has[resources.CPU] {
			limits = record.Limits()
		}
		pod.Containers = append(pod.Containers, decision.Container{
			Name: c.Name(), IsSidecar: c.Kind() == inventory.Sidecar, Requests: c.Requests(), CPULimit: limits.Amounts[resources.CPU],
			HasCrashed: pod.Phase == corev1.PodRunning && !c.IsRunning, StartTime: c.StartedAt.Time(),
		})
	}
}

// toDecisionUsage appends to containers, which must be empty. usage is nil for a pod without a sample.
func toDecisionUsage(usage *store.Usage, containers []decision.ContainerUsage) decision.Usage {
	const nanoPerMilli = 1_000_000
	if usage == nil {
		return decision.Usage{Containers: containers}
	}
	for _, c := range usage.Containers {
		containers = append(containers, decision.ContainerUsage{Name: c.Name, Used: resources.List{
			Amounts: resources.Amounts{resources.CPU: (c.CPU + nanoPerMilli - 1) / nanoPerMilli, resources.Memory: c.Memory},
			Has:     resources.Set{resources.CPU: true, resources.Memory: true},
		}})
	}
	return decision.Usage{Timestamp: usage.Timestamp.Time(), Window: usage.Window, ReceivedAt: usage.LastNewSampleAt, Containers: containers}
}
