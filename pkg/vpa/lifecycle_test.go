package vpa

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

var webCheckpointKey = checkpoint.Key{Autoscaler: types.NamespacedName{Namespace: "default", Name: "web"}, Container: "app"}

func (f *fixture) mergePatchObject(resource schema.GroupVersionResource, name, patch string) {
	f.t.Helper()
	if _, err := f.dynamic.Resource(resource).Namespace("default").Patch(f.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		f.t.Fatal(err)
	}
	advanceTime(0)
}

func (f *fixture) getWebCheckpoint() *checkpoint.Checkpoint {
	f.t.Helper()
	stored, _, err := checkpoint.New(f.dynamic).Find(f.t.Context(), webCheckpointKey)
	if stored == nil {
		f.t.Fatalf("expected a checkpoint, actual none, error %v", err)
	}
	return stored
}

func TestRetargetDiscardsHistoryAndRecommendation(t *testing.T) {
	for name, testCase := range map[string]struct{ isLeaderStopped, isTargetUnnamed bool }{
		"with a leader":                      {},
		"without a leader":                   {isLeaderStopped: true},
		"stored objects that name no target": {isLeaderStopped: true, isTargetUnnamed: true},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, ModeApply, func(t *testing.T, f *fixture) {
				f.setPod("other", func(pod *corev1.Pod) { pod.OwnerReferences[0].Name, pod.OwnerReferences[0].UID = "web-2", "web-2" })
				f.publishUsage("web", 4000*vpatest.Mi)
				f.createVPA("web", jsonObject{"updatePolicy": jsonObject{"updateMode": "Initial"}})
				if testCase.isLeaderStopped {
					f.stopLeader()
					advanceTime(time.Second)
				}
				if testCase.isTargetUnnamed {
					f.mergePatchObject(checkpoint.Resource(), "web-app", fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, checkpoint.TargetAnnotation))
					f.mergePatchObject(vpacache.Resource(), "web", `{"status":{"conditions":null}}`)
				}
				f.mergePatchObject(vpacache.Resource(), "web", `{"metadata":{"generation":2},"spec":{"targetRef":{"name":"web-2"}}}`)
				assertEqual(t, "target after the change", resources.Amounts{}, f.getTarget("web"))

				f.publishUsage("other", vpatest.Mi)
				for range 2 {
					f.startLeader()
					assertEqual(t, "memory target", 250*vpatest.Mi, f.getTarget("web")[resources.Memory])
					assertEqual(t, "target of the checkpoint", "ReplicaSet.apps/web-2", f.getWebCheckpoint().TargetID)
				}
			})
		})
	}
}

func TestCheckpointWithoutTargetIsLoadedAndAnnotated(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.createObject(checkpoint.Resource(), "VerticalPodAutoscalerCheckpoint", "web-app", jsonObject{
			"spec":   jsonObject{"vpaObjectName": "web", "containerName": "app"},
			"status": jsonObject{"version": "v3", "totalSamplesCount": int64(1440)},
		})
		f.mergePatchObject(checkpoint.Resource(), "web-app", `{"metadata":{"resourceVersion":"100"}}`)
		f.publishUsage("web", vpatest.Mi)
		f.createVPA("web", nil)
		assertEqual(t, "saved minutes", 1441, f.getWebCheckpoint().History.SampledMinutes())
		assertEqual(t, "target", "ReplicaSet.apps/web-1", f.getWebCheckpoint().TargetID)
	})
}

func TestCheckpointLagsUnder15MinutesAndIsCompleteAfterShutdown(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.createVPA("web", nil)
		const sampleCount = 305
		for minutes := 1.0; minutes <= sampleCount; minutes++ {
			advanceTime(time.Minute)
			f.publishUsage("web", vpatest.Mi)
			if lag := minutes - f.getWebCheckpoint().History.SampledMinutes(); lag >= 15 {
				t.Fatalf("unsaved minutes after %v: expected under 15, actual %v", minutes, lag)
			}
		}
		f.stopLeader()
		advanceTime(0)
		assertEqual(t, "saved minutes", sampleCount, f.getWebCheckpoint().History.SampledMinutes())
	})
}

func TestListUnsavedByPriorityOrdersOOMKillsFirst(t *testing.T) {
	state := newAutoscalerState(time.Now())
	for _, name := range []string{"unchanged", "unnamed", "changed", "killed"} {
		state.loadCheckpoint(name, nil)
	}
	state.findContainer("unnamed").lastSave.isTargetMissing = true
	state.findContainer("changed").target[resources.CPU]++
	state.findContainer("killed").hasUnsavedOOMKill = true
	c := checkpointer{states: &stateStore{byKey: map[types.NamespacedName]*autoscalerState{{}: state}}}
	var actual string
	for _, key := range c.listUnsavedByPriority(time.Now()) {
		actual += key.Container + " "
	}
	assertEqual(t, "order", "killed changed unnamed ", actual)
}

func TestPendingOOMKillsAreBounded(t *testing.T) {
	now := time.Now()
	state := newAutoscalerState(now)
	for i := range 2 * maxPendingOOMKilledPods {
		for _, name := range []string{"crash-looping", fmt.Sprint(i)} {
			state.addPendingOOMKills(vpatest.NewRecord(vpatest.NewPod(name, resources.Amounts{1, 1}, now, vpatest.WithOOMKill(now.Add(-time.Duration(i)*time.Second), time.Second))))
		}
	}
	var maxCount int
	for _, oomKills := range state.pendingOOMKills {
		maxCount = max(maxCount, len(oomKills))
	}
	assertEqual(t, "pods", maxPendingOOMKilledPods, len(state.pendingOOMKills))
	assertEqual(t, "OOM kills of one pod", maxPendingOOMKillsPerPod, maxCount)
}
