package vpacache

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// FindMatchingVPAs returns the usable autoscalers whose target controls the pod, directly or not, oldest first.
func (c *Cache) FindMatchingVPAs(pod *inventory.Pod) []*Autoscaler {
	if !c.HasVPAInNamespace(pod.Namespace) {
		return nil
	}
	owners := c.resolver.ListOwners(pod)
	c.mu.RLock()
	defer c.mu.RUnlock()
	n := c.namespaces[pod.Namespace]
	if n == nil || len(owners) == 0 {
		return nil
	}
	var matching []*Autoscaler
	for _, owner := range owners {
		matching = append(matching, n.byTarget[owner]...)
	}
	if len(matching) == 0 && !pod.IsStatic && !c.resolver.IsBuiltIn(owners[len(owners)-1]) {
		if target := c.findTargetBySelector(n, pod, owners); target != (workload.Ref{}) {
			matching = slices.Clone(n.byTarget[target])
		}
	}
	slices.SortFunc(matching, compareByAge)
	return matching
}

// findTargetBySelector returns the custom target that may control pod through another custom kind. It returns the zero
// Ref if there is none, or more than one.
func (c *Cache) findTargetBySelector(n *namespaceIndex, pod *inventory.Pod, owners []workload.Ref) (found workload.Ref) {
	for target, selector := range n.selectors {
		if c.resolver.MayOwnIndirectly(target, owners) && selector.Matches(pod.Labels) {
			if found != (workload.Ref{}) {
				return workload.Ref{}
			}
			found = target
		}
	}
	return found
}

// FindControllingVPA returns the oldest matching autoscaler whose updateMode is not Off, or nil. A match by selector
// alone does not count, because the pod may belong to another object of the target's kind.
func (c *Cache) FindControllingVPA(pod *inventory.Pod) *Autoscaler {
	return c.findOldestOwningVPA(pod, (*policy.Policy).IsAppliedAtAdmission)
}

// FindAdmittingVPA returns the controlling autoscaler or, without one, the oldest that has a start-up boost, or nil.
func (c *Cache) FindAdmittingVPA(pod *inventory.Pod) *Autoscaler {
	if a := c.FindControllingVPA(pod); a != nil {
		return a
	}
	return c.findOldestOwningVPA(pod, (*policy.Policy).HasStartupBoost)
}

func (c *Cache) findOldestOwningVPA(pod *inventory.Pod, isEligible func(*policy.Policy) bool) *Autoscaler {
	for _, a := range c.FindMatchingVPAs(pod) {
		if isEligible(a.Policy) && (c.resolver.IsBuiltIn(a.Target) || slices.Contains(c.resolver.ListOwners(pod), a.Target)) {
			return a
		}
	}
	return nil
}

// IsTargetNotFound reports whether an error from Resolve means that the target or its kind does not exist.
func IsTargetNotFound(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// Resolve looks up an autoscaler's target, which for a custom kind may call the API.
func (c *Cache) Resolve(ctx context.Context, a *Autoscaler) error {
	target, err := c.resolver.Resolve(ctx, a.Target)
	if c.resolver.IsBuiltIn(a.Target) || err != nil && !IsTargetNotFound(err) {
		return err
	}
	// As in horizontal autoscaling, the selector alone is used only for a target that owns none of the selected pods.
	isOwner := func(pod *inventory.Pod) bool { return slices.Contains(c.resolver.ListOwners(pod), a.Target) }
	usesSelector := err == nil && target.Selector != nil && !slices.ContainsFunc(c.inventory.SelectPods(a.Namespace, target.Selector), isOwner)
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.namespaces[a.Namespace]; n != nil && n.byTarget[a.Target] != nil {
		delete(n.selectors, a.Target)
		if usesSelector {
			n.selectors[a.Target] = target.Selector
		}
	}
	return err
}

// ListPods returns an autoscaler's pods, finished ones included.
func (c *Cache) ListPods(a *Autoscaler) []*inventory.Pod {
	var previousPod *inventory.Pod
	var isMatch bool
	return slices.DeleteFunc(c.ListCandidatePods(a), func(pod *inventory.Pod) bool {
		if previousPod == nil || pod.Owner() != previousPod.Owner() || pod.Labels != previousPod.Labels {
			previousPod, isMatch = pod, slices.ContainsFunc(c.FindMatchingVPAs(pod), func(m *Autoscaler) bool { return m.Name == a.Name })
		}
		return !isMatch
	})
}

// ListCandidatePods returns a superset of the pods of a, which may be a deleted or outdated record. A target without a
// selector, such as a custom kind, has its pods looked up by owner.
func (c *Cache) ListCandidatePods(a *Autoscaler) []*inventory.Pod {
	if selector := c.getSelector(a); selector != nil {
		return c.inventory.SelectPods(a.Namespace, selector)
	}
	if a.Target == (workload.Ref{}) {
		return nil
	}
	return c.owners.listPods(a.Target)
}

// getSelector returns the selector of the target of a, or nil.
func (c *Cache) getSelector(a *Autoscaler) labels.Selector {
	if target := c.resolver.GetCached(a.Target); target != nil && target.Selector != nil {
		return target.Selector
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[a.Namespace]; n != nil {
		return n.selectors[a.Target]
	}
	return nil
}

// GetReplicasByOwner returns the desired replicas of the controller of each of pods. It omits Jobs and uncached
// controllers.
func (c *Cache) GetReplicasByOwner(pods []*inventory.Pod) map[types.UID]int {
	replicas := map[types.UID]int{}
	for _, pod := range pods {
		if _, isKnown := replicas[pod.Owner().UID]; !isKnown && pod.Owner().Kind != "Job" {
			if controller := c.resolver.GetCached(workload.GetPodOwner(pod)); controller != nil {
				replicas[pod.Owner().UID] = int(controller.Replicas)
			}
		}
	}
	return replicas
}
