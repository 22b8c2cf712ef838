package recommend

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// quotaHeadroom is the unused part of one entry of a ResourceQuota.
type quotaHeadroom struct {
	quotaName string
	entry     corev1.ResourceName
	resource  resources.Kind
	isLimit   bool
	amount    int64
}

// listHeadroom returns the CPU and memory entries of quota. It ignores a quota with scopes, which may not cover a pod.
func listHeadroom(quota *corev1.ResourceQuota) (headroom []quotaHeadroom) {
	if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
		return nil
	}
	for k := range resources.KindCount {
		for _, prefix := range []corev1.ResourceName{"", "requests.", "limits."} {
			entry := prefix + k.Name()
			if hard, ok := quota.Spec.Hard[entry]; ok {
				headroom = append(headroom, quotaHeadroom{quota.Name, entry, k, prefix == "limits.", max(k.ToAmount(hard)-k.ToAmount(quota.Status.Used[entry]), 0)})
			}
		}
	}
	return headroom
}

func (h *quotaHeadroom) getAmount(pod sizing.Pod) int64 {
	effective := pod.ComputeEffectiveResources()
	if h.isLimit {
		return effective.Limits[h.resource]
	}
	return effective.Requests[h.resource]
}

func (h *quotaHeadroom) computeIncrease(w *Workload) int64 {
	return resources.Scale(max(h.getAmount(w.proposed)-h.getAmount(w.current), 0), int64(max(w.Replicas, 0)), 1)
}

// reserveQuota subtracts the workload's raises from headroom. If one does not fit, the quota would reject the
// replacement pods, so it withdraws the raises of that resource. Cuts add no headroom, because their patches may be
// applied later or never.
func (w *Workload) reserveQuota(headroom []quotaHeadroom) {
	for i := range headroom {
		h := &headroom[i]
		if increase := h.computeIncrease(w); increase > h.amount {
			w.withdrawChanges(h.resource, BoundResourceQuota)
			w.addNote("The raise needs %s of %s, but resourcequota/%s has %s left, so it is not proposed.",
				formatAmount(h.resource, increase), h.entry, h.quotaName, formatAmount(h.resource, h.amount))
		}
	}
	for i := range headroom {
		headroom[i].amount -= headroom[i].computeIncrease(w)
	}
}

// withdrawChanges restores the current requests and limits of resource k, and keeps the recommendation.
func (w *Workload) withdrawChanges(k resources.Kind, bound Bound) {
	w.proposed = w.proposed.Clone()
	for i, c := range w.current.Containers {
		w.proposed.Containers[i].Requests[k], w.proposed.Containers[i].Limits[k] = c.Requests[k], c.Limits[k]
	}
	for i := range w.Containers {
		if r := w.Containers[i].getResource(k); r.NewRequest > 0 {
			*r = Resource{Request: r.Request, Limit: r.Limit, Usage: r.Usage, Recommended: r.Recommended, Bound: bound}
		}
	}
}
