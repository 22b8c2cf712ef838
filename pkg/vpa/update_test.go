package vpa

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	restfake "k8s.io/client-go/rest/fake"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

const (
	// steadyMemoryTarget is the recommendation for a constant usage of steadyMemoryUsage.
	steadyMemoryUsage  = 512 * vpatest.Mi
	steadyMemoryTarget = 628694953
)

// updateFixture records the resize and eviction requests for the pods of web-1.
type updateFixture struct {
	*fixture
	podNames []string

	mu sync.Mutex
	// podRequests holds the accepted requests, formatted as pod/subresource.
	podRequests []string
	// errorsByPod holds the errors with which requests are answered.
	errorsByPod map[string]*apierrors.StatusError
}

// runWithReplicas runs test with the pods web-0 to web-<replicas-1>, which have the given requests.
func runWithReplicas(t *testing.T, replicas int32, requests resources.Amounts, test func(*testing.T, *updateFixture)) {
	runWithFixture(t, ModeApply, func(t *testing.T, base *fixture) {
		f := &updateFixture{fixture: base}
		f.controller.config.Updater = updater.New(&restfake.RESTClient{
			NegotiatedSerializer: scheme.Codecs.WithoutConversion(), Client: restfake.CreateHTTPClient(f.handlePodRequest),
		})
		replicaSet := &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web-1", UID: "web-1"},
			Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{}},
		}
		if _, err := f.controller.config.Client.AppsV1().ReplicaSets("default").Update(t.Context(), replicaSet, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		f.inventory.DeletePod("default", "web")
		for i := range replicas {
			f.podNames = append(f.podNames, fmt.Sprint("web-", i))
			f.setPod(f.podNames[i], withAppRequests(requests))
		}
		test(t, f)
	})
}

func withAppRequests(requests resources.Amounts) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests = requests.ToResourceList() }
}

func (f *updateFixture) handlePodRequest(request *http.Request) (*http.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, podRequest, _ := strings.Cut(request.URL.Path, "/pods/")
	status := metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusOK}
	if err := f.errorsByPod[path.Dir(podRequest)]; err != nil {
		status = err.ErrStatus
	} else {
		f.podRequests = append(f.podRequests, podRequest)
	}
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	return &http.Response{StatusCode: int(status.Code), Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func (f *updateFixture) setPodErrors(err *apierrors.StatusError, podNames ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.errorsByPod = map[string]*apierrors.StatusError{}
	for _, name := range podNames {
		f.errorsByPod[name] = err
	}
}

// takePodRequests returns the distinct requests since the previous call, sorted.
func (f *updateFixture) takePodRequests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	podRequests := slices.Compact(slices.Sorted(slices.Values(f.podRequests)))
	f.podRequests = nil
	return podRequests
}

func (f *updateFixture) assertPodRequests(description, expected string) {
	f.t.Helper()
	assertEqual(f.t, description, expected, strings.Join(f.takePodRequests(), " "))
}

func (f *updateFixture) replacePod(oldName, newName string, options ...func(*corev1.Pod)) {
	f.inventory.DeletePod("default", oldName)
	f.podNames[slices.Index(f.podNames, oldName)] = newName
	f.setPod(newName, options...)
}

// runSteadyLoad reports 500m and steadyMemoryUsage for every pod and each of its containers, 30 times over duration.
func (f *updateFixture) runSteadyLoad(duration time.Duration) {
	const sampleCount = 30
	for range sampleCount {
		var changes []store.Change
		for _, name := range f.podNames {
			pod := f.inventory.Pod("default", name)
			usage := &store.Usage{Object: &pod.Meta, LastNewSampleAt: time.Now(), Window: duration / sampleCount}
			for i := range pod.Containers {
				usage.Containers = append(usage.Containers, store.ContainerUsage{Name: pod.Containers[i].Name(), CPU: 500e6, Memory: steadyMemoryUsage})
			}
			f.usage.usages.Store(name, usage)
			changes = append(changes, store.Change{After: usage})
		}
		for handler := range f.usage.handlers.All() {
			handler(changes)
		}
		advanceTime(duration / sampleCount)
	}
}

func newUpdateSpec(mode string, containerPolicies ...any) jsonObject {
	return jsonObject{"updatePolicy": jsonObject{"updateMode": mode}, "resourcePolicy": jsonObject{"containerPolicies": append([]any{}, containerPolicies...)}}
}

func TestOOMKillDisruptsOnlyKilledPod(t *testing.T) {
	steadyRequests := resources.Amounts{expectedCPUTarget, steadyMemoryTarget}
	withMemoryRestart := func(pod *corev1.Pod) {
		pod.Spec.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: "memory", RestartPolicy: corev1.RestartContainer}}
	}
	for name, testCase := range map[string]struct {
		replicas          int32
		mode, subresource string
	}{
		"12 replicas, eviction":          {12, "Recreate", "eviction"},
		"12 replicas, restarting resize": {12, "InPlaceOrRecreate", "resize"},
		// The bumped peak determines the 90th percentile.
		"2 replicas, eviction": {2, "Recreate", "eviction"},
	} {
		t.Run(name, func(t *testing.T) {
			runWithReplicas(t, testCase.replicas, steadyRequests, func(t *testing.T, f *updateFixture) {
				for _, name := range f.podNames {
					f.setPod(name, withAppRequests(steadyRequests), withMemoryRestart)
				}
				f.createVPA("web", newUpdateSpec(testCase.mode))
				f.runSteadyLoad(time.Minute)
				f.setPod("web-0", withAppRequests(steadyRequests), withMemoryRestart, vpatest.WithOOMKill(time.Now(), time.Minute))
				f.runSteadyLoad(30 * time.Second)
				f.assertPodRequests("requests after the OOM kill", "web-0/"+testCase.subresource)

				sized, _ := f.controller.sizeNewPod(f.inventory.Pod("default", "web-1"))
				raisedRequests := sized.Containers[0].Requests
				assertEqual(t, "a new pod has 20% more memory", true, raisedRequests[resources.Memory] >= steadyMemoryTarget*12/10)
				f.replacePod("web-0", "replacement", withAppRequests(raisedRequests), withMemoryRestart)
				f.runSteadyLoad(time.Minute)
				f.startLeader()
				f.runSteadyLoad(time.Minute)
				f.assertPodRequests("requests after the replacement and a failover", "")
			})
		})
	}
}

func TestOOMKillResizesHealthyPodsInPlace(t *testing.T) {
	steadyRequests := resources.Amounts{expectedCPUTarget, steadyMemoryTarget}
	runWithReplicas(t, 2, steadyRequests, func(t *testing.T, f *updateFixture) {
		f.createVPA("web", newUpdateSpec("InPlaceOrRecreate"))
		f.runSteadyLoad(time.Minute)
		f.setPod("web-0", withAppRequests(steadyRequests), vpatest.WithOOMKill(time.Now(), time.Minute))
		advanceTime(reconcileInterval)
		f.assertPodRequests("requests after the OOM kill", "web-0/resize web-1/resize")

		raisedRequests := f.getTarget("web")
		f.setPod("web-0", withAppRequests(raisedRequests))
		f.setPod("web-1", withAppRequests(steadyRequests), vpatest.WithResize(raisedRequests, corev1.PodResizePending, "Infeasible", time.Now()))
		advanceTime(reconcileInterval)
		f.assertPodRequests("requests after the healthy pod's resize is infeasible", "")
	})
}

func TestOOMKillDoesNotHideUsageAboveRequests(t *testing.T) {
	runWithReplicas(t, 4, resources.Amounts{expectedCPUTarget, 300 * vpatest.Mi}, func(t *testing.T, f *updateFixture) {
		f.setPod("web-0", withAppRequests(resources.Amounts{expectedCPUTarget, 300 * vpatest.Mi}), vpatest.WithOOMKill(time.Now(), time.Minute))
		f.createVPA("web", newUpdateSpec("Recreate"))
		f.runSteadyLoad(time.Minute)
		assertEqual(t, "evictions", 2, len(f.takePodRequests()))
	})
}

func TestOOMKillAtMaxAllowedSetsCondition(t *testing.T) {
	requests := resources.Amounts{expectedCPUTarget, 600 * vpatest.Mi}
	runWithReplicas(t, 1, requests, func(t *testing.T, f *updateFixture) {
		f.createVPA("web", newUpdateSpec("InPlaceOrRecreate", jsonObject{"containerName": "app", "oomBumpUpRatio": "2", "maxAllowed": jsonObject{"memory": "600Mi"}}))
		f.runSteadyLoad(time.Minute)
		f.assertConditions(providedCondition, shortHistoryCondition)
		for range 3 {
			f.setPod("web-0", withAppRequests(requests), vpatest.WithOOMKill(time.Now(), time.Minute))
			f.runSteadyLoad(time.Minute)
			f.assertConditions(providedCondition, shortHistoryCondition, "RecommendationCapped=True/MaxAllowed")
			assertEqual(t, "message", "Container app was OOM-killed and needs 1200Mi of memory, but its maxAllowed is 600Mi", f.getStatus("web").FindCondition(conditionCapped).Message)
		}
	})
}

func TestNativeSidecarIsAutoscaledOnlyIfEnabled(t *testing.T) {
	steadyRequests := resources.Amounts{expectedCPUTarget, steadyMemoryTarget}
	for name, testCase := range map[string]struct {
		containerName                   string
		includesAllSidecars, isExpected bool
	}{
		"wildcard policy": {"*", false, false},
		"named policy":    {"proxy", false, true},
		"flag":            {"*", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			runWithReplicas(t, 2, steadyRequests, func(t *testing.T, f *updateFixture) {
				f.controller.config.Options.IncludesAllSidecars = testCase.includesAllSidecars
				for _, name := range f.podNames {
					f.setPod(name, withAppRequests(steadyRequests), func(pod *corev1.Pod) {
						pod.Spec.InitContainers = []corev1.Container{{
							Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
							Resources: corev1.ResourceRequirements{Requests: resources.Amounts{100, 128 * vpatest.Mi}.ToResourceList()},
						}}
					})
				}
				f.createVPA("web", newUpdateSpec("Recreate", jsonObject{"containerName": testCase.containerName, "minAllowed": jsonObject{"memory": "500Mi"}}))
				f.runSteadyLoad(time.Minute)
				sized, _ := f.controller.sizeNewPod(f.inventory.Pod("default", "web-0"))
				assertEqual(t, "has a recommendation", testCase.isExpected, f.getStatus("web").Recommendation.ForContainer("proxy") != nil)
				assertEqual(t, "is sized", testCase.isExpected, sized.Containers[1].Requests[resources.Memory] != 128*vpatest.Mi)
				assertEqual(t, "is evicted", testCase.isExpected, len(f.takePodRequests()) > 0)
			})
		})
	}
}

func TestFailedEvictionDoesNotStarveOtherPods(t *testing.T) {
	budgetErr := apierrors.NewTooManyRequests("blocked", 0)
	budgetErr.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
	for name, err := range map[string]*apierrors.StatusError{"blocking budget": budgetErr, "server error": apierrors.NewInternalError(io.EOF)} {
		t.Run(name, func(t *testing.T) {
			runWithReplicas(t, 3, resources.Amounts{200, 200 * vpatest.Mi}, func(t *testing.T, f *updateFixture) {
				// The smallest pod has the highest priority.
				f.setPod("web-0")
				f.setPod("web-1", withAppRequests(resources.Amounts{150, 150 * vpatest.Mi}))
				f.setPodErrors(err, "web-0")
				f.createVPA("web", newUpdateSpec("Recreate"))
				f.runSteadyLoad(2 * time.Minute)
				f.assertPodRequests("first eviction", "web-1/eviction")
				f.replacePod("web-1", "replacement", withAppRequests(f.getTarget("web")))
				f.runSteadyLoad(2 * time.Minute)
				f.assertPodRequests("second eviction", "web-2/eviction")
			})
		})
	}
}

func TestPodsThatFitNoNodeAreReplacedOneAtATime(t *testing.T) {
	runWithReplicas(t, 6, resources.Amounts{100, 100 * vpatest.Mi}, func(t *testing.T, f *updateFixture) {
		f.inventory.SetNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{
			Allocatable: resources.Amounts{4000, 400 * vpatest.Mi}.ToResourceList(), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}})
		advanceTime(reconcileInterval)
		f.createVPA("web", newUpdateSpec("Recreate"))
		f.runSteadyLoad(time.Minute)
		evictions := f.takePodRequests()
		if len(evictions) != 1 {
			t.Fatalf("expected one eviction, actual %q", evictions)
		}
		assertNoRequestAfterFailover := func(description string) {
			t.Helper()
			f.startLeader()
			advanceTime(2 * reconcileInterval)
			f.assertPodRequests(description, "")
			f.assertConditions(providedCondition, "UpdateBlocked=True/ReplacementPending", shortHistoryCondition)
		}
		evictedName, withTarget := path.Dir(evictions[0]), withAppRequests(f.getTarget("web"))
		f.inventory.DeletePod("default", evictedName)
		assertNoRequestAfterFailover("requests before the replacement exists")
		f.replacePod(evictedName, "replacement", withTarget, func(pod *corev1.Pod) {
			pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
		})
		assertNoRequestAfterFailover("requests while the replacement is unscheduled")

		f.setPod("replacement", withTarget)
		f.runSteadyLoad(time.Minute)
		assertEqual(t, "evictions after the replacement is scheduled", 1, len(f.takePodRequests()))
	})
}

func TestEvictionRateLimitPostponesEvictions(t *testing.T) {
	runWithReplicas(t, 12, resources.Amounts{100, 100 * vpatest.Mi}, func(t *testing.T, f *updateFixture) {
		f.controller.config.Updater = f.controller.config.Updater.WithEvictionLimiter(updater.NewEvictionLimiter(1.0/600, 2, reconcileInterval))
		f.createVPA("web", newUpdateSpec("Recreate"))
		f.runSteadyLoad(time.Minute)
		assertEqual(t, "evictions in the burst", 2, len(f.takePodRequests()))
		f.assertConditions(providedCondition, "UpdateBlocked=True/EvictionRateLimit", shortHistoryCondition)
		f.runSteadyLoad(10 * time.Minute)
		assertEqual(t, "evictions in the next 10 minutes", 1, len(f.takePodRequests()))
	})
}

func TestForbiddenResizeIsRetriedWithShortBackoff(t *testing.T) {
	runWithReplicas(t, 1, resources.Amounts{100, 100 * vpatest.Mi}, func(t *testing.T, f *updateFixture) {
		f.setPodErrors(apierrors.NewForbidden(corev1.Resource("pods"), "web-0", io.EOF), "web-0")
		f.createVPA("web", newUpdateSpec("InPlaceOrRecreate"))
		f.runSteadyLoad(5 * time.Second)
		f.assertConditions(providedCondition, "UpdateBlocked=True/ResizeFailed", shortHistoryCondition)
		f.setPodErrors(nil)
		f.runSteadyLoad(2 * reconcileInterval)
		f.assertPodRequests("requests after the quota is released", "web-0/resize")
	})
}
