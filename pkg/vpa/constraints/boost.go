package constraints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// ForBoostedPod returns the constraints on the start-up boost of a pod that is being created. A boost must not delay the
// pod, so it uses only quota that is free already: status.used also counts the terminating pods.
func (n *Namespace) ForBoostedPod(pod *inventory.Pod) sizing.Constraints {
	const k = resources.CPU
	usages := slices.Clone(n.quotas)
	for i := range usages {
		used, reported := &usages[i].total.used, usages[i].quota.Status.Used
		used.Requests[k] = max(used.Requests[k], k.ToAmount(reported[corev1.ResourceCPU]), k.ToAmount(reported[corev1.ResourceRequestsCPU]))
		used.Limits[k] = max(used.Limits[k], k.ToAmount(reported[corev1.ResourceLimitsCPU]))
	}
	c := n.buildConstraints(pod, pod.NodeName() != "")
	c.Quota = computeQuotaLimit(usages, podinfo.FromPodRecord(pod).Scope(), sizing.Requirements{}, func(b quotaBalance, _ int64) int64 {
		return min(b.computeNewPodLimit(&n.workload, 0), b.remaining)
	})
	return c
}
