package vpa

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

func TestOOMRaiseMeetsNoEvictionRequirementOfHealthyPod(t *testing.T) {
	// The CPU request is above maxAllowed, but only an increase may evict a pod.
	requests := resources.Amounts{2000, steadyMemoryTarget}
	runWithReplicas(t, 12, requests, func(t *testing.T, f *updateFixture) {
		spec := newUpdateSpec("Recreate", jsonObject{"containerName": "app", "maxAllowed": jsonObject{"cpu": "1"}})
		spec["updatePolicy"] = jsonObject{"updateMode": "Recreate", "evictionRequirements": []any{
			jsonObject{"resources": []any{"cpu", "memory"}, "changeRequirement": "TargetHigherThanRequests"},
		}}
		f.createVPA("web", spec)
		f.runSteadyLoad(time.Minute)
		f.assertPodRequests("requests before the OOM kill", "")
		f.setPod("web-0", withAppRequests(requests), vpatest.WithOOMKill(time.Now(), time.Minute))
		f.runSteadyLoad(time.Minute)
		f.assertPodRequests("requests after the OOM kill", "web-0/eviction")
	})
}

func TestPodIsEvictedOnlyIfQuotaAdmitsEqualReplacement(t *testing.T) {
	const memory = steadyMemoryTarget
	for name, testCase := range map[string]struct {
		quotaBytes            int64
		isReplicaMissing      bool
		controlledResources   []any
		expectedEvictionCount int
	}{
		"quota is fully used":                      {4 * memory, false, []any{"cpu", "memory"}, 2},
		"quota is below the requests":              {3 * memory, false, []any{"cpu", "memory"}, 0},
		"quota is below the uncontrolled requests": {3 * memory, false, []any{"cpu"}, 0},
		"a missing replica would share the memory": {3 * memory, true, []any{"cpu", "memory"}, 0},
		"a missing replica cannot lower memory":    {3 * memory, true, []any{"cpu"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			runWithReplicas(t, 4, resources.Amounts{100, memory}, func(t *testing.T, f *updateFixture) {
				quota := &corev1.ResourceQuota{
					ObjectMeta: metav1.ObjectMeta{Name: "quota"}, Spec: corev1.ResourceQuotaSpec{Hard: resources.Amounts{0, testCase.quotaBytes}.ToResourceList()},
				}
				if _, err := f.controller.config.Client.CoreV1().ResourceQuotas("default").Create(t.Context(), quota, metav1.CreateOptions{}); err != nil {
					t.Fatal(err)
				}
				replicaSet := newAdmissionReplicaSet(4, resources.Amounts{100, 100 * vpatest.Mi})
				if _, err := f.controller.config.Client.AppsV1().ReplicaSets("default").Update(t.Context(), replicaSet, metav1.UpdateOptions{}); err != nil {
					t.Fatal(err)
				}
				if testCase.isReplicaMissing {
					f.inventory.DeletePod("default", "web-3")
					f.podNames = f.podNames[:3]
				}
				f.createVPA("web", newUpdateSpec("Recreate", jsonObject{"containerName": "app", "controlledResources": testCase.controlledResources}))
				f.runSteadyLoad(2 * time.Minute)
				assertEqual(t, "evictions", testCase.expectedEvictionCount, len(f.takePodRequests()))
			})
		})
	}
}
