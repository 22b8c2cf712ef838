package updater

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

func restoreFromCheckpoint(t *testing.T, history *recommender.History, savedAt time.Time) *recommender.History {
	var checkpoint vpav1.VerticalPodAutoscalerCheckpoint
	if err := history.Save(&checkpoint, savedAt); err != nil {
		t.Fatal(err)
	}
	loaded, err := recommender.Load(&checkpoint)
	if err != nil {
		t.Fatal(err)
	}
	restored := &recommender.History{}
	restored.Merge(loaded)
	return restored
}

func TestPlanDisruptsNoPodWhileOOMRaiseDecays(t *testing.T) {
	steadyRequests := amounts{587, 628694953}
	for _, replicas := range []int{2, 12} {
		for _, mode := range []vpav1.UpdateMode{recreate, inPlaceOrRecreate} {
			w, history := newWorkload(mode, replicas, steadyRequests, setOldStartTime, setMemoryRestartPolicy), &recommender.History{}
			containerPolicy := w.TargetSpec.Policy.ForContainer("app")
			history.ObserveOOMKill(recommender.NewPodKey("web-0"), now, now, steadyRequests[1], containerPolicy)
			history.FlushDeletedPods(func(recommender.PodKey) bool { return false })
			raisedRequests := amounts{587, history.Recommend("app", 1, containerPolicy, now).Target[1]}
			w.Pods[0] = newTestPod("replacement", raisedRequests, setMemoryRestartPolicy, func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(now) })

			for hour := range 20 * 24 {
				planTime := now.Add(time.Duration(hour) * time.Hour)
				history = restoreFromCheckpoint(t, history, planTime)
				for _, pod := range w.Pods {
					history.Observe(recommender.NewPodKey(pod.Record.UID), recommender.Sample{Timestamp: planTime, Window: time.Hour, Usage: amounts{500, 512 * mi}}, containerPolicy)
				}
				w.TargetSpec.Recommendation[0] = history.Recommend("app", 1, containerPolicy, planTime)
				if actual := formatDecisions(Plan(w, &Tracker{}, planTime, acceptAction)); actual != "" {
					t.Fatalf("%d replicas in mode %s, %d hours after the OOM kill: actual %q, expected no action", replicas, mode, hour, actual)
				}
			}
			if actual := w.TargetSpec.Recommendation[0].Target; actual != steadyRequests {
				t.Errorf("%d replicas: the final target is %v, expected %v", replicas, actual, steadyRequests)
			}
		}
	}
}
