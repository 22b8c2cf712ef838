package constraints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// quotaUsage is the usage of one ResourceQuota by live pods.
type quotaUsage struct {
	quota *corev1.ResourceQuota
	// total covers the namespace, and workload the part of it that belongs to one workload.
	total, workload podTotals
}

// quotaBalance is one limit of a ResourceQuota, such as requests.cpu, from the perspective of one workload.
type quotaBalance struct {
	// available is the limit minus the usage of other workloads, and remaining is the limit minus all usage.
	available, remaining int64
	livePodCount         int
}

func (b quotaBalance) countMissingPods(w *Workload) int { return max(w.Replicas-b.livePodCount, 0) }

// computeShare divides the available quota equally, so that every replica and a required surge pod can be created.
// podCount applies if the desired replicas are unknown.
func (b quotaBalance) computeShare(w *Workload, podCount int) int64 {
	if w.Replicas > 0 {
		podCount = w.Replicas
	}
	if w.RequiresSurge {
		podCount++
	}
	return b.available / int64(max(podCount, 1))
}

// computeExistingPodLimit returns the limit of a pod that uses podAmount.
func (b quotaBalance) computeExistingPodLimit(w *Workload, podAmount int64) int64 {
	return min(b.computeShare(w, b.livePodCount), b.remaining+podAmount)
}

// computeNewPodLimit returns the limit of a pod that may replace one that uses largestPodAmount. While no replica is
// known to be missing, the cache may still count the replaced pod, so b.remaining is not reliable.
func (b quotaBalance) computeNewPodLimit(w *Workload, largestPodAmount int64) int64 {
	limit := b.computeShare(w, b.livePodCount+1)
	if w.Replicas == 0 {
		limit = min(limit, b.remaining)
	}
	limit = max(limit, largestPodAmount)
	if missingCount := b.countMissingPods(w); missingCount > 0 {
		limit = min(limit, b.remaining/int64(missingCount))
	}
	return limit
}

// computeQuotaLimit returns the lowest result of computeLimit over the quotas that count a pod of scope, or nil if none
// does. computeLimit receives the amount in reference that corresponds to the balance.
func computeQuotaLimit(usages []quotaUsage, scope podinfo.Scope, reference sizing.Requirements, computeLimit func(quotaBalance, int64) int64) *sizing.Requirements {
	var limit *sizing.Requirements
	for _, usage := range usages {
		if !matchesQuotaScopes(&usage.quota.Spec, scope) {
			continue
		}
		for k := range resources.KindCount {
			for _, name := range [...]corev1.ResourceName{k.Name(), "requests." + k.Name(), "limits." + k.Name()} {
				hard, isLimited := usage.quota.Spec.Hard[name]
				if !isLimited {
					continue
				}
				if limit == nil {
					limit = &sizing.Requirements{Requests: newUnlimitedAmounts(), Limits: newUnlimitedAmounts()}
				}
				selectAmount := func(r *sizing.Requirements) *int64 {
					if name == "limits."+k.Name() {
						return &r.Limits[k]
					}
					return &r.Requests[k]
				}
				remaining := k.ToAmount(hard) - *selectAmount(&usage.total.used)
				balance := quotaBalance{available: remaining + *selectAmount(&usage.workload.used), remaining: remaining, livePodCount: usage.workload.podCount}
				amount := selectAmount(limit)
				*amount = max(min(*amount, computeLimit(balance, *selectAmount(&reference))), 0)
			}
		}
	}
	return limit
}

// matchesQuotaScopes reports whether quota applies to a pod that has requests.
func matchesQuotaScopes(quota *corev1.ResourceQuotaSpec, pod podinfo.Scope) bool {
	for _, name := range quota.Scopes {
		if !matchesScope(corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists}, pod) {
			return false
		}
	}
	return quota.ScopeSelector == nil || !slices.ContainsFunc(quota.ScopeSelector.MatchExpressions,
		func(r corev1.ScopedResourceSelectorRequirement) bool { return !matchesScope(r, pod) })
}

func matchesScope(r corev1.ScopedResourceSelectorRequirement, pod podinfo.Scope) bool {
	switch r.ScopeName {
	case corev1.ResourceQuotaScopeNotBestEffort:
		return true
	case corev1.ResourceQuotaScopeTerminating:
		return pod.IsTerminating
	case corev1.ResourceQuotaScopeNotTerminating:
		return !pod.IsTerminating
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return pod.HasCrossNamespaceAffinity
	case corev1.ResourceQuotaScopePriorityClass:
		switch r.Operator {
		case corev1.ScopeSelectorOpIn:
			return slices.Contains(r.Values, pod.PriorityClass)
		case corev1.ScopeSelectorOpNotIn:
			return !slices.Contains(r.Values, pod.PriorityClass)
		default:
			return (r.Operator == corev1.ScopeSelectorOpExists) == (pod.PriorityClass != "")
		}
	default:
		return false
	}
}
