package updater

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

func TestPlanCountsRestartsRequestedByPreviousLeader(t *testing.T) {
	removeResizeCondition := func(pod *corev1.Pod) {
		pod.Status.Conditions = pod.Status.Conditions[:1]
		pod.Status.ContainerStatuses[0].State.Running = &corev1.ContainerStateRunning{}
	}
	lowMemoryRequests := amounts{587, 200 * mi}
	for name, options := range map[string][]podOption{
		"the resize is in progress":                {withResizeInProgress("", 0)},
		"the kubelet has not processed the resize": {withResizeInProgress("", 0), removeResizeCondition},
	} {
		w := newWorkload(inPlace, 4, lowMemoryRequests, setMemoryRestartPolicy)
		w.Pods[0] = newTestPod("web-0", lowMemoryRequests, append(options, setMemoryRestartPolicy)...)
		// The kubelet's condition may be absent, and its time is then that of the record's creation.
		resizeTime := podinfo.FromPodRecord(w.Pods[0].Record).Resize().Since
		if actions := Plan(w, &Tracker{}, resizeTime, func(*Action) *BlockedUpdate { return nil }).Actions; len(actions) != 1 {
			t.Errorf("%s: %d more of 4 pods are restarted, expected 1", name, len(actions))
		}
	}
}

func TestPlanLeavesMinReadyPods(t *testing.T) {
	lowMemoryRequests := amounts{587, 200 * mi}
	for name, tc := range map[string]struct {
		workload     *Workload
		minReadyPods int
		expected     string
	}{
		"evictions stop at the minimum": {newWorkload(recreate, 6, lowRequests), 4, "evict evict DisruptionBudget"},
		"restarts stop at the minimum":  {newWorkload(inPlace, 6, lowMemoryRequests, setMemoryRestartPolicy), 5, "restart(587m,600Mi) DisruptionBudget"},
		"other resizes are exempt":      {newWorkload(inPlace, 1, lowRequests), 1, "resize(587m,600Mi)"},
		"unready pods are exempt":       {newWorkload(recreate, 2, lowRequests, setUnready), 2, "evict"},
		"an OOM kill is exempt":         {newWorkload(recreate, 2, lowMemoryRequests, vpatest.WithOOMKill(now, time.Minute)), 2, "evict"},
	} {
		tc.workload.MinReadyPods = tc.minReadyPods
		if actual := formatDecisions(Plan(tc.workload, &Tracker{}, now, acceptAction)); actual != tc.expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, tc.expected)
		}
	}
}

func TestPlanCountsItsOwnEvictionsAgainstMinReplicas(t *testing.T) {
	w := newWorkload(recreate, 6, lowRequests)
	w.TargetSpec.Policy.MinReplicas = 5
	if actions := Plan(w, &Tracker{}, now, acceptAction).Actions; len(actions) != 2 {
		t.Errorf("%d of 6 pods are evicted, expected 2", len(actions))
	}
}
