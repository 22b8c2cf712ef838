package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// maxOwnerDepth bounds the owner chain, which any tenant can make arbitrarily long.
const maxOwnerDepth = 8

// ListOwners returns the pod's controller, that object's controller, and so on. The chain ends at the
// first custom kind. It never blocks; call WatchAllKinds first.
func (r *Resolver) ListOwners(pod *inventory.Pod) []Ref {
	return r.walkOwners(pod, func(Ref) bool { return true })
}

// IsOwner reports whether target, a scalable workload, is in the pod's owner chain. It watches only
// the kinds that can lead to target, and waits for them to sync.
func (r *Resolver) IsOwner(ctx context.Context, target Ref, pod *inventory.Pod) (isOwner bool, err error) {
	owners := r.walkOwners(pod, func(owner Ref) bool {
		// Of the built-in targets, only a Deployment controls its pods through another kind.
		canLeadToTarget := !r.IsBuiltIn(target) || target.Kind == "Deployment" && owner.Kind == "ReplicaSet"
		if owner == target || !canLeadToTarget || !r.IsBuiltIn(owner) || r.isUnscalable(owner) {
			return false
		}
		if _, err = r.builtInKinds[owner.GroupKind()].waitForSync(ctx); err != nil {
			err = fmt.Errorf("finding the owner of %s: %w", owner, err)
		}
		return err == nil
	})
	return slices.Contains(owners, target), err
}

// MayOwnIndirectly reports whether target may be above the end of owners, a chain from ListOwners. A custom kind's owner
// references are not readable, so that cannot be verified. An object of target's own kind is a sibling, not a dependent.
func (r *Resolver) MayOwnIndirectly(target Ref, owners []Ref) bool {
	if len(owners) == 0 {
		return false
	}
	topOwner := owners[len(owners)-1]
	return !r.IsBuiltIn(topOwner) && topOwner.GroupKind() != target.GroupKind()
}

// walkOwners returns the pod's owner chain, up to a cycle or the first owner for which canContinue is false.
func (r *Resolver) walkOwners(pod *inventory.Pod, canContinue func(Ref) bool) []Ref {
	var owners []Ref
	for owner := GetPodOwner(pod); owner != (Ref{}) && len(owners) < maxOwnerDepth && !slices.Contains(owners, owner); {
		owners = append(owners, owner)
		if !canContinue(owner) {
			break
		}
		if cached := r.GetCached(owner); cached != nil {
			owner = cached.Owner
		} else {
			owner = inferOwnerFromName(owner, pod)
		}
	}
	return owners
}

// inferOwnerFromName returns the owner of an uncached ReplicaSet or Job from the naming convention of
// Deployments and CronJobs, or the zero Ref. A rollout's first pod often arrives before its ReplicaSet does.
func inferOwnerFromName(ref Ref, pod *inventory.Pod) Ref {
	dashIndex := strings.LastIndexByte(ref.Name, '-')
	if dashIndex <= 0 {
		return Ref{}
	}
	prefix, suffix := ref.Name[:dashIndex], ref.Name[dashIndex+1:]
	switch {
	case ref.Group == "apps" && ref.Kind == "ReplicaSet" && suffix == pod.Labels.Get(appsv1.DefaultDeploymentUniqueLabelKey):
		ref.Kind = "Deployment"
	case ref.Group == "batch" && ref.Kind == "Job" && strings.Trim(suffix, "0123456789") == "":
		ref.Kind = "CronJob"
	default:
		return Ref{}
	}
	ref.Name = prefix
	return ref
}
