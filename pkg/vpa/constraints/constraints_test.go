package constraints

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

type amounts = resources.Amounts

func withDaemonSetOnNode(node string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind, pod.Spec.NodeName = "DaemonSet", node }
}

func withNamespace(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Namespace = name }
}

func TestForExistingPodReturnsBestFitNodeCapacity(t *testing.T) {
	inv := inventory.New(inventory.Options{NewPodExtension: podinfo.NewPod, NewNodeExtension: podinfo.NewNode})
	addNode := func(name string, allocatable amounts, taint string) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": name}}}
		node.Status.Allocatable = allocatable.ToResourceList()
		if taint != "" {
			node.Spec.Taints = []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
		}
		inv.SetNode(node)
	}
	addNode("small", amounts{2000, 4000}, "")
	addNode("compute", amounts{16000, 8000}, "")
	addNode("memory", amounts{4000, 64000}, corev1.TaintNodeUnschedulable)
	addNode("reserved", amounts{96000, 512000}, "reserved")
	inv.SetPod(vpatest.NewPod("agent", amounts{100, 500}, time.Time{}, withDaemonSetOnNode("small")))
	inv.SetPod(vpatest.NewPod("system-agent", amounts{0, 1000}, time.Time{}, withDaemonSetOnNode("compute"), withNamespace("kube-system")))
	inv.SetPod(vpatest.NewPod("tenant-agent", amounts{15000, 6000}, time.Time{}, withDaemonSetOnNode("compute"), withNamespace("other")))
	provider := &Provider{inventory: inv}
	provider.nodes.Store(newNodeSnapshot(inv))

	withPool := func(pool string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"pool": pool} }
	}
	withDefaults := func(*corev1.Pod) {}
	for name, testCase := range map[string]struct {
		mutate            func(*corev1.Pod)
		desired, expected amounts
	}{
		"requests that fit every node":      {withDefaults, amounts{1000, 1000}, newUnlimitedAmounts()},
		"the node with the most CPU":        {withDefaults, amounts{50000, 1000}, amounts{16000, 7000}},
		"CPU and memory from the same node": {withDefaults, amounts{50000, 50000}, amounts{4000, 64000}},
		"tolerated taint":                   {func(pod *corev1.Pod) { pod.Spec.Tolerations = []corev1.Toleration{{Key: "reserved"}} }, amounts{50000, 50000}, amounts{96000, 512000}},
		"DaemonSet requests are subtracted": {withPool("small"), amounts{50000, 1000}, amounts{1900, 3500}},
		"no eligible node":                  {withPool("empty"), amounts{50000, 1000}, newUnlimitedAmounts()},
		"DaemonSet pod uses its own node":   {withDaemonSetOnNode("small"), amounts{50000, 1000}, amounts{2000, 4000}},
	} {
		pod := vpatest.NewRecord(vpatest.NewPod("web", amounts{1, 1}, time.Time{}, testCase.mutate))
		if actual := (&Namespace{provider: provider}).ForExistingPod(pod, false).GetNodeCapacity(testCase.desired); actual != testCase.expected {
			t.Errorf("%s: expected %v, actual %v", name, testCase.expected, actual)
		}
	}
	podConstraints := (&Namespace{provider: provider}).ForExistingPod(vpatest.NewRecord(vpatest.NewPod("web", amounts{1, 1}, time.Time{})), false)
	for requests, expected := range map[amounts]bool{{4000, 64000}: true, {16000, 7000}: false} {
		if actual := podConstraints.CanSchedule(requests); actual != expected {
			t.Errorf("CanSchedule(%v) beside another namespace's DaemonSet: expected %t, actual %t", requests, expected, actual)
		}
	}
}

func TestNewNodeSnapshotIgnoresTemporaryTaints(t *testing.T) {
	for key, expected := range map[string]bool{
		"ToBeDeletedByClusterAutoscaler": true, "karpenter.sh/disrupted": true, "karpenter.sh/unregistered": true,
		"startup-taint.cluster-autoscaler.kubernetes.io/cni": true, "node.cloudprovider.kubernetes.io/uninitialized": true,
		"karpenter.sh/controller": false, "dedicated": false,
	} {
		inv := inventory.New(inventory.Options{NewNodeExtension: podinfo.NewNode})
		inv.SetNode(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "large"},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}},
			Status:     corev1.NodeStatus{Allocatable: amounts{1000, 1000}.ToResourceList()},
		})
		if actual := len(newNodeSnapshot(inv).listMaxCapacities(placementKey{})) > 0; actual != expected {
			t.Errorf("eligibility of a node with taint %s: expected %t, actual %t", key, expected, actual)
		}
	}
}

func TestPodUsageIndexIsEmptyAfterPodsAreDeleted(t *testing.T) {
	index := newPodUsageIndex()
	original, resized := vpatest.NewRecord(vpatest.NewPod("web", amounts{1, 1}, time.Time{})), vpatest.NewRecord(vpatest.NewPod("web", amounts{2, 2}, time.Time{}))
	index.handlePodChange(nil, original)
	index.handlePodChange(original, resized)
	index.handlePodChange(resized, nil)
	if len(index.byNamespace)+len(index.byOwner) > 0 {
		t.Errorf("expected no entries, actual %v and %v", index.byNamespace, index.byOwner)
	}
}

func TestComputeQuotaLimitSharesRemainingQuota(t *testing.T) {
	newQuota := func(name corev1.ResourceName, hard, used string, scopes ...corev1.ScopedResourceSelectorRequirement) quotaUsage {
		usedAmounts := amounts{resources.CPU.ToAmount(resource.MustParse(used))}
		return quotaUsage{
			quota: &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{
				Hard: corev1.ResourceList{name: resource.MustParse(hard)}, ScopeSelector: &corev1.ScopeSelector{MatchExpressions: scopes},
			}},
			total: podTotals{used: sizing.Requirements{Requests: usedAmounts, Limits: usedAmounts}},
		}
	}
	newPriorityClassScope := func(name string) corev1.ScopedResourceSelectorRequirement {
		return corev1.ScopedResourceSelectorRequirement{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{name}}
	}
	// The pod's CPU request and limit are 100m and 200m; the other replica's are 700m and 1400m.
	podUsage := sizing.Requirements{Requests: amounts{100}, Limits: amounts{200}}
	workloadTotals, w := podTotals{2, sizing.Requirements{Requests: amounts{800}, Limits: amounts{1600}}}, &Workload{Replicas: 2}
	computeLimit := func(b quotaBalance, amount int64) int64 { return b.computeExistingPodLimit(w, amount) }
	for name, testCase := range map[string]struct {
		usage                          quotaUsage
		expectedRequest, expectedLimit int64
	}{
		"equal share of the quota unused by other workloads": {newQuota("requests.cpu", "4", "1800m"), 1500, resources.Max},
		"capped at the remaining quota":                      {newQuota("cpu", "1", "800m"), 300, resources.Max},
		"quota on limits":                                    {newQuota("limits.cpu", "4", "1600m"), resources.Max, 2000},
		"exceeded quota":                                     {newQuota("cpu", "1", "5"), 0, resources.Max},
		"matching PriorityClass scope":                       {newQuota("cpu", "1", "800m", newPriorityClassScope("high")), 300, resources.Max},
		"other PriorityClass scope":                          {newQuota("cpu", "1", "800m", newPriorityClassScope("low")), resources.Max, resources.Max},
		"Terminating scope":                                  {newQuota("cpu", "1", "800m", corev1.ScopedResourceSelectorRequirement{ScopeName: "Terminating"}), resources.Max, resources.Max},
		"quota on another resource":                          {newQuota("pods", "1", "1"), resources.Max, resources.Max},
	} {
		testCase.usage.workload = workloadTotals
		actual := computeQuotaLimit([]quotaUsage{testCase.usage}, podinfo.Scope{PriorityClass: "high"}, podUsage, computeLimit)
		if actual == nil {
			actual = &sizing.Requirements{Requests: newUnlimitedAmounts(), Limits: newUnlimitedAmounts()}
		}
		if expected := (sizing.Requirements{Requests: amounts{testCase.expectedRequest, resources.Max}, Limits: amounts{testCase.expectedLimit, resources.Max}}); *actual != expected {
			t.Errorf("%s: expected %v, actual %v", name, expected, *actual)
		}
	}
}
