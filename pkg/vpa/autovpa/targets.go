package autovpa

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// selectTargets returns the apiVersion of each target among workloads that needs a managed VPA. It omits a target if one
// of userVPAs may match any of its pods.
func selectTargets(resolver *workload.Resolver, workloads []*workload.Workload, userVPAs []*vpacache.Autoscaler) map[workload.Ref]string {
	isCovered, isCustomTarget := map[workload.Ref]bool{}, map[workload.Ref]bool{}
	customTargetByKind := map[schema.GroupKind]workload.Ref{} // MayOwnIndirectly depends only on the kind.
	for _, a := range userVPAs {
		isCovered[a.Target] = true
		if w := resolver.GetCached(a.Target); w != nil && isRevision(w) {
			isCovered[w.Owner] = true
		} else if a.IsUsable && !resolver.IsBuiltIn(a.Target) {
			isCustomTarget[a.Target], customTargetByKind[a.Target.GroupKind()] = true, a.Target
		}
	}
	// A user VPA matches an indirectly owned pod only if no other VPA does, so a managed VPA would take its pods.
	customTargets := slices.Collect(maps.Values(customTargetByKind))
	isOwnerCovered := func(owner workload.Ref) bool {
		return owner != workload.Ref{} && (isCustomTarget[owner] || slices.ContainsFunc(customTargets, func(target workload.Ref) bool {
			return resolver.MayOwnIndirectly(target, []workload.Ref{owner})
		}))
	}
	targets := map[workload.Ref]string{}
	for _, w := range workloads {
		// A Job runs once and its template is immutable, so a recommendation for it cannot be applied.
		if w.Kind == "Job" || resolver.IsBuiltIn(w.Owner) || isOwnerCovered(w.Owner) {
			continue
		}
		target, apiVersion := w.Ref, schema.GroupVersion{Group: w.Group, Version: "v1"}.String()
		if isRevision(w) {
			target, apiVersion = w.Owner, w.OwnerAPIVersion
		}
		if !isCovered[target] {
			targets[target] = apiVersion
		}
	}
	return targets
}

// isRevision reports whether w is one of a series of objects that its controller replaces, such as a ReplicaSet of a
// Deployment or of an Argo Rollout. The history then belongs to the controller.
func isRevision(w *workload.Workload) bool {
	return w.Owner != workload.Ref{} && (w.Kind == "ReplicaSet" || w.Kind == "ReplicationController" || w.Kind == "Job")
}
