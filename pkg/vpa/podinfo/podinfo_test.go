package podinfo_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

var now = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func newPodInfo(changes ...func(*corev1.Pod)) *podinfo.Pod {
	return podinfo.FromPodRecord(vpatest.NewRecord(vpatest.NewPod("web", resources.Amounts{100, 256 * vpatest.Mi}, now, changes...)))
}

func withEviction(message string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Reason, pod.Status.Message = "Evicted", message
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)}}
	}
}

const excessUsageMessage = "Container app was using 700Mi, request is 256Mi, has larger consumption of memory. "

func TestNewPodFindsOOMKills(t *testing.T) {
	withLowerActualRequest := func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].Resources = &corev1.ResourceRequirements{Requests: resources.Amounts{0, 1000}.ToResourceList()}
	}
	for name, tc := range map[string]struct {
		pod      *podinfo.Pod
		expected []podinfo.OOMKill
	}{
		"a healthy pod has none":          {newPodInfo(), nil},
		"a kernel OOM kill":               {newPodInfo(vpatest.WithOOMKill(now, time.Minute)), []podinfo.OOMKill{{Container: "app", At: now, RunDuration: time.Minute, Bytes: 256 * vpatest.Mi}}},
		"uses the actual request":         {newPodInfo(vpatest.WithOOMKill(now, time.Minute), withLowerActualRequest), []podinfo.OOMKill{{Container: "app", At: now, RunDuration: time.Minute, Bytes: 1000}}},
		"an eviction for memory":          {newPodInfo(withEviction("The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. " + excessUsageMessage)), []podinfo.OOMKill{{Container: "app", At: now, RunDuration: 0, Bytes: 700 * vpatest.Mi}}},
		"an eviction for disk is ignored": {newPodInfo(withEviction("The node was low on resource: ephemeral-storage. " + excessUsageMessage)), nil},
	} {
		if actual := tc.pod.OOMKills(); !slices.Equal(actual, tc.expected) {
			t.Errorf("%s: actual %v, expected %v", name, actual, tc.expected)
		}
	}
}

func FuzzEvictionMessage(f *testing.F) {
	f.Add(excessUsageMessage)
	f.Fuzz(func(t *testing.T, rest string) {
		for _, kill := range newPodInfo(withEviction("The node was low on resource: memory. " + rest)).OOMKills() {
			if kill.Bytes < 0 || kill.Bytes > resources.Max {
				t.Errorf("actual %+v", kill)
			}
		}
	})
}

func TestResizeIgnoresConditionOfEarlierGeneration(t *testing.T) {
	for generation, expected := range map[int64]podinfo.ResizeState{2: podinfo.ResizeInfeasible, 3: podinfo.ResizeInProgress} {
		pod := newPodInfo(vpatest.WithResize(resources.Amounts{500}, corev1.PodResizePending, "Infeasible", now), func(pod *corev1.Pod) {
			pod.Generation, pod.Status.Conditions[1].ObservedGeneration = generation, 2
		})
		if actual := pod.Resize().State; actual != expected {
			t.Errorf("generation %d: state %d, expected %d", generation, actual, expected)
		}
	}
}

func TestUpstreamRoleFollowsImageName(t *testing.T) {
	for _, tc := range []struct {
		image    string
		args     []string
		expected podinfo.UpstreamRole
	}{
		{"mirror.example:5000/autoscaling/vpa-recommender:1.8.1", nil, podinfo.UpstreamRecommender},
		{"vpa-recommender", []string{"--recommender-name=default"}, podinfo.UpstreamRecommender},
		{"vpa-recommender", []string{"--recommender-name", "custom"}, 0},
		{"vpa-updater@sha256:0", nil, podinfo.UpstreamUpdater},
		{"a/vpa-admission-controller:1", nil, podinfo.UpstreamUpdater},
		{"vpa-updater/docs:1", nil, 0},
	} {
		pod := newPodInfo(func(pod *corev1.Pod) { pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Args = tc.image, tc.args })
		if pod.UpstreamRole() != tc.expected {
			t.Errorf("%s %q has role %d, expected %d", tc.image, tc.args, pod.UpstreamRole(), tc.expected)
		}
	}
}
