package constraints

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// podTotals is the number and the summed effective resources of a set of pods.
type podTotals struct {
	podCount int
	used     sizing.Requirements
}

// add adds other to t if sign is 1, and subtracts it if sign is -1. It does not saturate, so that it is reversible.
func (t *podTotals) add(other podTotals, sign int) {
	t.podCount += sign * other.podCount
	for k := range resources.KindCount {
		t.used.Requests[k] += int64(sign) * other.used.Requests[k]
		t.used.Limits[k] += int64(sign) * other.used.Limits[k]
	}
}

// podUsageIndex sums the resources of the live pods, which are neither finished nor terminating. It replaces a
// ResourceQuota's status.used, which counts an evicted pod until some time after its replacement is admitted.
type podUsageIndex struct {
	mu          sync.RWMutex
	byNamespace map[string]map[podinfo.Scope]podTotals
	byOwner     map[ownerKey]podTotals
}

type ownerKey struct {
	namespace string
	uid       types.UID
	scope     podinfo.Scope
}

func newPodUsageIndex() *podUsageIndex {
	return &podUsageIndex{byNamespace: map[string]map[podinfo.Scope]podTotals{}, byOwner: map[ownerKey]podTotals{}}
}

func (x *podUsageIndex) handlePodChange(before, after *inventory.Pod) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.addPod(after, 1)
	x.addPod(before, -1)
}

func (x *podUsageIndex) addPod(pod *inventory.Pod, sign int) {
	if pod == nil || pod.IsDeleting || podinfo.IsFinished(pod) {
		return
	}
	scope, totals := podinfo.FromPodRecord(pod).Scope(), podTotals{1, sizing.NewPod(pod).ComputeEffectiveResources()}
	addTotals(x.byOwner, ownerKey{pod.Namespace, pod.Owner().UID, scope}, totals, sign)
	if x.byNamespace[pod.Namespace] == nil {
		x.byNamespace[pod.Namespace] = map[podinfo.Scope]podTotals{}
	}
	if addTotals(x.byNamespace[pod.Namespace], scope, totals, sign); len(x.byNamespace[pod.Namespace]) == 0 {
		delete(x.byNamespace, pod.Namespace)
	}
}

func addTotals[K comparable](totalsByKey map[K]podTotals, key K, other podTotals, sign int) {
	totals := totalsByKey[key]
	if totals.add(other, sign); totals.podCount == 0 {
		delete(totalsByKey, key)
	} else {
		totalsByKey[key] = totals
	}
}

// sumQuotaUsage returns the usage of quota by all live pods, and by those that ownerUIDs control.
func (x *podUsageIndex) sumQuotaUsage(quota *corev1.ResourceQuota, ownerUIDs []types.UID) quotaUsage {
	x.mu.RLock()
	defer x.mu.RUnlock()
	usage := quotaUsage{quota: quota}
	for scope, totals := range x.byNamespace[quota.Namespace] {
		if matchesQuotaScopes(&quota.Spec, scope) {
			usage.total.add(totals, 1)
			for _, uid := range ownerUIDs {
				usage.workload.add(x.byOwner[ownerKey{quota.Namespace, uid, scope}], 1)
			}
		}
	}
	return usage
}
