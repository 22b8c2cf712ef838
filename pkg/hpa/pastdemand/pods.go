package pastdemand

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// identifyPods returns the current pods of object, a workload or a Service, and the pattern of their names and those of
// its past pods. It starts no watch of a kind that horizontal autoscaling has no RBAC permission for.
func (s *Source) identifyPods(ctx context.Context, object workload.Ref, selector labels.Selector) (pods []*inventory.Pod, _ podseries.PodPattern, _ error) {
	if selector == nil {
		return nil, podseries.PodPattern{}, fmt.Errorf("finding the pods of %s: %w", object, workload.ErrNoSelector)
	}
	workloads, isService := s.config.Workloads, object.GroupKind() == schema.GroupKind{Kind: "Service"}
	described := podseries.Workload{Target: object, Exists: func(ref workload.Ref) bool {
		_, err := workloads.ResolveScalable(ctx, ref)
		return err == nil
	}}
	foreignNames, selectedPods := sets.New[string](), s.config.Inventory.SelectPods(object.Namespace, selector)
	for _, pod := range selectedPods {
		if isOwner, err := workloads.IsOwner(ctx, object, pod); err != nil {
			return nil, podseries.PodPattern{}, err
		} else if isOwner || isService {
			pods, described.Pods = append(pods, pod), append(described.Pods, podseries.Pod{Name: pod.Name, Owners: s.listNamingOwners(pod)})
		} else {
			foreignNames.Insert(pod.Name)
		}
	}
	if len(selectedPods) == 0 {
		return nil, podseries.PodPattern{}, fmt.Errorf("%s has no pod yet from which to derive the names of its past pods", object)
	}
	described.ListOtherPodNames = func(prefix string) []string {
		// A selected pod that was created in the meantime is no evidence of an ambiguous name.
		return podseries.ListPodNames(s.config.Inventory, object.Namespace, prefix, func(pod *inventory.Pod) bool {
			return !selector.Matches(pod.Labels) || foreignNames.Has(pod.Name)
		})
	}
	pattern := podseries.BuildPodPattern(described)
	if len(pods) == 0 || !pattern.IsComplete {
		return nil, podseries.PodPattern{}, newUnsupportedError("the names of the past pods of %s are ambiguous", object)
	}
	return pods, pattern, ctx.Err() // After a cancellation, Exists may have missed a workload.
}

// listNamingOwners returns the pod's controller and, for a ReplicaSet, whose name differs in each rollout, its owners.
func (s *Source) listNamingOwners(pod *inventory.Pod) []workload.Ref {
	if owner := workload.GetPodOwner(pod); owner.Kind != "ReplicaSet" && owner.Name != "" {
		return []workload.Ref{owner}
	}
	return s.config.Workloads.ListOwners(pod)
}
