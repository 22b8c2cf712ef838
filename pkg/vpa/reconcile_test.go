package vpa

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

const (
	providedCondition     = "RecommendationProvided=True/"
	notProvidedCondition  = "RecommendationProvided=False/NoUsage"
	shortHistoryCondition = "LowConfidence=True/ShortHistory"
)

// initialRetryWindow includes the attempts at 0s, 1s and 3s, but not the one at 7s.
const initialRetryWindow = 4 * time.Second

func TestReconcileWritesRecommendationAndConditions(t *testing.T) {
	for name, testCase := range map[string]struct {
		spec               jsonObject
		expectedCPU        int64
		expectedConditions []string
		expectedEventCount int
	}{
		"valid spec":          {nil, expectedCPUTarget, []string{providedCondition, shortHistoryCondition}, 0},
		"invalid spec":        {jsonObject{"targetRef": nil}, 0, []string{notProvidedCondition, "ConfigUnsupported=True/InvalidSpec"}, 1},
		"missing target":      {jsonObject{"targetRef": newTargetRef("missing")}, 0, []string{notProvidedCondition, "ConfigUnsupported=True/TargetNotFound"}, 0},
		"target without pods": {jsonObject{"targetRef": newTargetRef("web-2")}, 0, []string{notProvidedCondition, "NoPodsMatched=True/NoPodsMatched"}, 0},
		"other recommender":   {jsonObject{"recommenders": []any{jsonObject{"name": "other"}}}, 0, nil, 0},
		"updateMode Auto": {
			jsonObject{"updatePolicy": jsonObject{"updateMode": "Auto"}}, expectedCPUTarget,
			[]string{providedCondition, "ConfigDeprecated=True/UpdateModeAuto", "UpdateBlocked=True/RecommendOnly", shortHistoryCondition}, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
				f.publishUsage("web", vpatest.Mi)
				f.createVPA("web", testCase.spec)
				f.assertConditions(testCase.expectedConditions...)
				assertEqual(t, "CPU target", testCase.expectedCPU, f.getTarget("web")[resources.CPU])

				advanceTime(3 * reconcileInterval)
				assertEqual(t, "status patches", min(len(testCase.expectedConditions), 1), f.countRequests(vpacache.Resource(), "patch"))
				assertEqual(t, "events", testCase.expectedEventCount, len(f.events.Events))
				assertEqual(t, "pod requests", 0, f.podRequestCount.Load())
			})
		})
	}
}

func TestReconcileClearsRemovedRecommendation(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.publishUsage("web", vpatest.Mi)
		f.createVPA("web", nil)
		f.assertConditions(providedCondition, shortHistoryCondition)

		patch := `{"metadata":{"generation":2},"spec":{"resourcePolicy":{"containerPolicies":[{"containerName":"*","mode":"Off"}]}}}`
		if _, err := f.dynamic.Resource(vpacache.Resource()).Namespace("default").Patch(t.Context(), "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			t.Fatal(err)
		}
		advanceTime(0)
		f.assertConditions(notProvidedCondition)
		assertEqual(t, "recommended containers", 0, len(f.getStatus("web").Recommendation))
		assertEqual(t, "observedGeneration", 2, f.getStatus("web").ObservedGeneration)
	})
}

func TestReconcileNeverOverwritesUnreadableCheckpoint(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.forbiddenVerbs.Store("get", true)
		f.publishUsage("web", vpatest.Mi)
		f.createVPA("web", nil)
		advanceTime(checkpointPeriod)
		f.assertConditions(notProvidedCondition, "FetchingHistory=True/CheckpointUnavailable")
		assertEqual(t, "checkpoint writes", 0, f.countRequests(checkpoint.Resource(), "create", "update", "delete"))

		f.forbiddenVerbs.Clear()
		advanceTime(reconcileInterval)
		f.assertConditions(providedCondition, shortHistoryCondition)
	})
}

func TestCheckpointerRetriesFailedWriteWithBackoff(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.forbiddenVerbs.Store("create", true)
		f.publishUsage("web", vpatest.Mi)
		f.createVPA("web", nil)
		advanceTime(initialRetryWindow)
		if actual := f.countRequests(checkpoint.Resource(), "create"); actual < 3 || actual > 4 {
			t.Errorf("write attempts: expected 3, or 4 with a scheduled reconcile, actual %d", actual)
		}

		f.forbiddenVerbs.Clear()
		advanceTime(3 * time.Hour)
		assertEqual(t, "successful writes", 1, testutil.ToFloat64(f.controller.metrics.writes.WithLabelValues("checkpoint", "ok")))
	})
}

func TestRunAsLeaderRestoresHistoryFromCheckpoints(t *testing.T) {
	for name, forbiddenVerb := range map[string]string{"list succeeds": "", "list fails": "list"} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
				f.publishUsage("web", 1000*vpatest.Mi)
				f.createVPA("web", nil)
				expected := f.getTarget("web")
				f.forbiddenVerbs.Store(forbiddenVerb, true)

				f.publishUsage("web", vpatest.Mi)
				f.startLeader()
				f.assertConditions(providedCondition, shortHistoryCondition)
				assertEqual(t, "target", expected, f.getTarget("web"))
			})
		})
	}
}

func TestCollectorTriggersImmediateReconcile(t *testing.T) {
	for name, testCase := range map[string]struct {
		trigger              func(*fixture)
		expectedOOMKillCount float64
	}{
		"memory peak above the target": {func(f *fixture) { f.publishUsage("web", 1000*vpatest.Mi) }, 0},
		"OOM kill reported twice": {func(f *fixture) {
			withLargeRequest := func(pod *corev1.Pod) {
				pod.Spec.Containers[0].Resources.Requests = resources.Amounts{100, 1000 * vpatest.Mi}.ToResourceList()
			}
			for range 2 {
				f.setPod("web", withLargeRequest, vpatest.WithOOMKill(time.Now(), time.Minute))
			}
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
				f.createVPA("web", nil)
				f.assertConditions(notProvidedCondition)
				f.publishUsage("web", vpatest.Mi)
				f.assertConditions(providedCondition, shortHistoryCondition)

				advanceTime(time.Second)
				testCase.trigger(f)
				if actual := f.getTarget("web")[resources.Memory]; actual <= 1000*vpatest.Mi {
					t.Errorf("memory target: expected more than 1000Mi, actual %d bytes", actual)
				}
				assertEqual(t, "OOM kills", testCase.expectedOOMKillCount, testutil.ToFloat64(f.controller.metrics.oomKills))
			})
		})
	}
}

func TestControllerSuspendsWhileUpstreamPodRuns(t *testing.T) {
	for name, testCase := range map[string]struct {
		namespace, image     string
		expectedCPU          int64
		isSuspensionExpected bool
	}{
		"recommender":               {"platform", "vpa-recommender", 0, true},
		"updater":                   {"platform", "vpa-updater", expectedCPUTarget, true},
		"pod in a tenant namespace": {"vpa", "vpa-recommender", expectedCPUTarget, false},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, ModeApply, func(t *testing.T, f *fixture) {
				assertSuspended := func(expected bool) {
					t.Helper()
					advanceTime(2 * reconcileInterval)
					_, vpaName := f.controller.sizeNewPod(f.inventory.Pod("default", "web"))
					assertEqual(t, "admission is suspended", expected, vpaName == "")
					assertEqual(t, "updates are suspended", expected, f.podRequestCount.Load() == 0)
					assertEqual(t, "suspension gauge is 1", expected, testutil.ToFloat64(f.controller.metrics.suspended) == 1)
				}
				f.setPod("upstream", func(pod *corev1.Pod) {
					pod.Namespace, pod.Spec.Containers[0].Image = testCase.namespace, testCase.image
				})
				advanceTime(refreshInterval)
				f.publishUsage("web", vpatest.Mi)
				f.createVPA("web", jsonObject{"updatePolicy": jsonObject{"updateMode": "InPlaceOrRecreate"}})
				assertSuspended(testCase.isSuspensionExpected)
				assertEqual(t, "CPU target", testCase.expectedCPU, f.getTarget("web")[resources.CPU])

				f.inventory.DeletePod(testCase.namespace, "upstream")
				assertSuspended(false)
			})
		})
	}
}

func TestReconcilePanicAffectsOnlyItsAutoscaler(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.usage.shouldPanic.Store(true)
		f.setPod("faulty", func(pod *corev1.Pod) { pod.OwnerReferences[0].Name, pod.OwnerReferences[0].UID = "web-2", "web-2" })
		f.createVPA("faulty", jsonObject{"targetRef": newTargetRef("web-2")})
		f.createVPA("web", nil)
		f.publishUsage("faulty", vpatest.Mi)
		f.publishUsage("web", vpatest.Mi)
		assertEqual(t, "panics before the backoff expires", 1, testutil.ToFloat64(f.panicCounter))
		assertEqual(t, "CPU target of the other autoscaler", expectedCPUTarget, f.getTarget("web")[resources.CPU])

		advanceTime(initialRetryWindow)
		assertEqual(t, "panics after two retries", 3, testutil.ToFloat64(f.panicCounter))

		f.usage.shouldPanic.Store(false)
		advanceTime(reconcileInterval)
		assertEqual(t, "CPU target after recovery", expectedCPUTarget, f.getTarget("faulty")[resources.CPU])
	})
}
