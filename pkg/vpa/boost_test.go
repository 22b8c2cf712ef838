package vpa

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	restfake "k8s.io/client-go/rest/fake"
	"k8s.io/client-go/tools/record"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

type podOptions = []func(*corev1.Pod)

const (
	tripleBoost = `"startupBoost":{"cpu":{"type":"Factor","factor":3}}`
	timedBoost  = `"startupBoost":{"cpu":{"type":"Factor","factor":3,"durationSeconds":100}}`
	modeOffSpec = `,"updatePolicy":{"updateMode":"Off"}`
)

// boostFixture runs the webhook and the unbooster for an admissionScenario, whose template requests 100m and whose
// target is 587m.
type boostFixture struct {
	t          *testing.T
	controller *Controller
	generation int
	// resizedCPU is the CPU request of the latest successful resize, and failureCount the number that are yet to fail.
	resizedCPU, failureCount atomic.Int64
}

func runWithBoostFixture(t *testing.T, scenario admissionScenario, specFields string, test func(*testing.T, *boostFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &boostFixture{t: t, controller: scenario.startNonLeader(t.Context()), generation: 1}
		f.patchSpec(specFields)
		test(t, f)
	})
}

func (f *boostFixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *boostFixture) patchSpec(specFields string) {
	synctest.Wait()
	f.generation++
	patch := fmt.Appendf(nil, `{"metadata":{"generation":%d},"spec":{%s}}`, f.generation, specFields)
	_, err := f.controller.config.DynamicClient.Resource(vpacache.Resource()).Namespace("default").Patch(f.t.Context(), "web", types.MergePatchType, patch, metav1.PatchOptions{})
	f.requireNoError(err)
	synctest.Wait()
}

// startUnbooster starts a new leadership's unbooster.
func (f *boostFixture) startUnbooster() (stop context.CancelFunc) {
	ctx, stop := context.WithCancel(f.t.Context())
	leader, config := f.controller.newLeaderController(ctx), f.controller.config
	leader.config, config.Events = &config, &record.FakeRecorder{}
	config.Updater = updater.New(&restfake.RESTClient{NegotiatedSerializer: scheme.Codecs.WithoutConversion(), Client: restfake.CreateHTTPClient(f.serveResize)})
	go leader.runUnbooster(ctx)
	synctest.Wait()
	return stop
}

func (f *boostFixture) serveResize(request *http.Request) (*http.Response, error) {
	var patch corev1.Pod
	if err := json.NewDecoder(request.Body).Decode(&patch); err != nil || !strings.HasSuffix(request.URL.Path, "/resize") {
		f.t.Errorf("request to %s, expected a resize (decoding error: %v)", request.URL.Path, err)
	}
	if f.failureCount.Add(-1) >= 0 {
		return nil, io.ErrClosedPipe
	}
	f.resizedCPU.Store(patch.Spec.Containers[0].Resources.Requests.Cpu().MilliValue())
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

func (f *boostFixture) setPod(name string, cpu int64, options ...func(*corev1.Pod)) {
	options = append(podOptions{func(pod *corev1.Pod) { pod.Status.Conditions[0].LastTransitionTime = metav1.Now() }}, options...)
	f.controller.config.Inventory.SetPod(vpatest.NewPod(name, resources.Amounts{cpu, vpatest.Mi}, time.Now(), options...))
	synctest.Wait()
}

func (f *boostFixture) assertResizedCPU(description string, expected int64) {
	f.t.Helper()
	assertEqual(f.t, "resized CPU request "+description, expected, f.resizedCPU.Load())
}

// admitPod returns pod with the webhook's patch, and whether there was one.
func (f *boostFixture) admitPod(pod *corev1.Pod) (admitted *corev1.Pod, isPatched bool) {
	encoded, err := json.Marshal(pod)
	f.requireNoError(err)
	body, recorder := fmt.Appendf(nil, `{"request":{"operation":"CREATE","namespace":"default","object":%s}}`, encoded), httptest.NewRecorder()
	f.controller.BuildWebhookHandlers()[admission.PodsPath].ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)))
	var review admissionv1.AdmissionReview
	f.requireNoError(json.Unmarshal(recorder.Body.Bytes(), &review))
	if review.Response.Patch == nil {
		return pod, false
	}
	patch, err := jsonpatch.DecodePatch(review.Response.Patch)
	f.requireNoError(err)
	encoded, err = patch.Apply(encoded)
	f.requireNoError(err)
	f.requireNoError(json.Unmarshal(encoded, &admitted))
	return admitted, true
}

func setNotReady(pod *corev1.Pod) { pod.Status.Conditions[0].Status = corev1.ConditionFalse }

func setCPURestartPolicy(pod *corev1.Pod) {
	pod.Spec.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceCPU, RestartPolicy: corev1.RestartContainer}}
}

func TestWebhookBoostsNewPodOnce(t *testing.T) {
	basic := admissionScenario{replicas: 2}
	withContainerPolicy := func(fields string) string {
		return tripleBoost + `,"resourcePolicy":{"containerPolicies":[{"containerName":"app",` + fields + `}]}`
	}
	for name, tc := range map[string]struct {
		scenario   admissionScenario
		specFields string
		request    int64
		options    podOptions
		// expectedBase is zero if the pod gets no boost.
		expectedBase, expectedRequest int64
	}{
		"Factor multiplies the target":     {basic, tripleBoost, 100, nil, 587, 1761},
		"Quantity adds to the target":      {basic, `"startupBoost":{"cpu":{"type":"Quantity","quantity":"1"}}`, 100, nil, 587, 1587},
		"Off boosts the original request":  {basic, tripleBoost + modeOffSpec, 100, nil, 100, 300},
		"a container overrides the spec":   {basic, withContainerPolicy(`"startupBoost":{"cpu":{"type":"Factor","factor":2}}`), 100, nil, 587, 1174},
		"a container opts out":             {basic, withContainerPolicy(`"startupBoost":{"cpu":{"type":"Factor","factor":1}}`), 100, nil, 0, 587},
		"a container is Off":               {basic, withContainerPolicy(`"mode":"Off"`), 100, nil, 0, 100},
		"maxAllowed caps only the base":    {basic, withContainerPolicy(`"maxAllowed":{"cpu":"500m"}`), 100, nil, 500, 1500},
		"the running request under an HPA": {admissionScenario{replicas: 2, hasHPA: true}, tripleBoost, 100, nil, 476, 1428},
		"the largest node":                 {admissionScenario{replicas: 2, nodeMi: 8000}, `"startupBoost":{"cpu":{"type":"Factor","factor":10}}`, 100, nil, 587, 4000},
		"no CPU request":                   {basic, `"startupBoost":{"cpu":{"type":"Quantity","quantity":"1"}}` + modeOffSpec, 0, nil, 0, 0},
		"a resize would restart":           {basic, tripleBoost, 100, podOptions{setCPURestartPolicy}, 0, 587},
		"a Windows pod":                    {basic, tripleBoost, 100, podOptions{func(pod *corev1.Pod) { pod.Spec.OS = &corev1.PodOS{Name: corev1.Windows} }}, 0, 587},
		"a pod with a nodeName":            {basic, tripleBoost, 100, podOptions{func(pod *corev1.Pod) { pod.Spec.NodeName = "node" }}, 0, 587},
		"a copy of a boosted pod":          {basic, tripleBoost + modeOffSpec, 300, podOptions{vpatest.WithBoost(100, 300)}, 100, 300},
		"a template copied from one":       {basic, tripleBoost + modeOffSpec, 100, podOptions{vpatest.WithBoost(1, 100)}, 1, 100},
		"a stale annotation":               {basic, tripleBoost + modeOffSpec, 100, podOptions{vpatest.WithBoost(1, 3)}, 100, 300},
		"a malformed annotation":           {basic, tripleBoost + modeOffSpec, 100, podOptions{vpatest.WithBoostAnnotation("{")}, 100, 300},
		"an annotation without a boost":    {basic, `"startupBoost":{}`, 100, podOptions{vpatest.WithBoost(1, 587)}, 0, 587},
	} {
		t.Run(name, func(t *testing.T) {
			runWithBoostFixture(t, tc.scenario, tc.specFields, func(t *testing.T, f *boostFixture) {
				options := append(podOptions{func(pod *corev1.Pod) { pod.Spec.NodeName = "" }}, tc.options...)
				pod, _ := f.admitPod(vpatest.NewPod("new", resources.Amounts{tc.request, 512 * vpatest.Mi}, time.Time{}, options...))
				assertEqual(t, "CPU request", tc.expectedRequest, pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue())
				var base int64
				if boost := podinfo.FromPodRecord(vpatest.NewRecord(pod)).FindBoost("app"); boost != nil {
					base = boost.BaseRequest
				}
				assertEqual(t, "base request in the annotation", tc.expectedBase, base)
				_, isPatched := f.admitPod(pod)
				assertEqual(t, "a reinvocation patches the pod", false, isPatched)
			})
		})
	}
}

func TestUnboosterResizesPodWhenItBecomesReady(t *testing.T) {
	basic, boost := admissionScenario{replicas: 2}, vpatest.WithBoost(500, 1500)
	upstreamBoost := vpatest.WithBoostAnnotation(`{"requests":{"cpu":"100m","memory":"1Gi"},"limits":{}}`)
	for name, tc := range map[string]struct {
		scenario   admissionScenario
		specFields string
		request    int64
		options    podOptions
		// expectedRequest is zero if the pod is not resized.
		expectedRequest int64
	}{
		"to the target":                      {basic, tripleBoost, 1500, podOptions{boost}, 587},
		"to the base in mode Off":            {basic, tripleBoost + modeOffSpec, 1500, podOptions{boost}, 500},
		"to the other pods' request":         {admissionScenario{replicas: 1, hasHPA: true}, tripleBoost, 1500, podOptions{boost}, 476},
		"to the base without an autoscaler":  {basic, `"targetRef":{"name":"other"}`, 1500, podOptions{boost}, 500},
		"upstream's boost to the target":     {basic, tripleBoost, 1500, podOptions{upstreamBoost}, 587},
		"upstream's boost to the original":   {basic, tripleBoost + modeOffSpec, 1500, podOptions{upstreamBoost}, 100},
		"not if the container would restart": {basic, tripleBoost, 1500, podOptions{upstreamBoost, setCPURestartPolicy}, 0},
		"by 1m if the target is higher":      {basic, tripleBoost, 300, podOptions{vpatest.WithBoost(100, 300)}, 299},
		"not after the boost has ended":      {basic, tripleBoost, 900, podOptions{boost, vpatest.SetResized}, 0},
		"not below the template if forged":   {basic, tripleBoost + modeOffSpec, 100, podOptions{vpatest.WithBoost(1, 100)}, 0},
		"by 1m if a higher base is forged":   {basic, tripleBoost + modeOffSpec, 200, podOptions{vpatest.WithBoost(9000, 200)}, 199},
		"not without a controller":           {basic, tripleBoost, 1500, podOptions{boost, func(pod *corev1.Pod) { pod.OwnerReferences = nil }}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			runWithBoostFixture(t, tc.scenario, tc.specFields, func(_ *testing.T, f *boostFixture) {
				f.startUnbooster()
				f.setPod("new", tc.request, append(tc.options, setNotReady)...)
				advanceTime(time.Hour + time.Second)
				f.assertResizedCPU("before the pod is ready", 0)
				f.setPod("new", tc.request, tc.options...)
				f.assertResizedCPU("once the pod is ready", tc.expectedRequest)
			})
		})
	}
}

func TestUnboosterKeepsDeadlineAcrossFailoverAndRetries(t *testing.T) {
	runWithBoostFixture(t, admissionScenario{replicas: 2}, timedBoost, func(_ *testing.T, f *boostFixture) {
		stop := f.startUnbooster()
		advanceTime(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		f.setPod("new", 1500, vpatest.WithBoost(500, 1500))
		advanceTime(47 * time.Second)
		stop()
		f.startUnbooster()
		f.failureCount.Store(2)
		advanceTime(52 * time.Second)
		assertEqual(t, "remaining failures before the deadline", 2, f.failureCount.Load())
		advanceTime(time.Second)
		assertEqual(t, "remaining failures at the deadline", 1, f.failureCount.Load())
		advanceTime(3 * time.Second)
		f.assertResizedCPU("after two failures", 587)
	})
}

func TestUnboosterEndsBoostThatIsRemovedFromSpec(t *testing.T) {
	runWithBoostFixture(t, admissionScenario{replicas: 2}, timedBoost+modeOffSpec, func(_ *testing.T, f *boostFixture) {
		f.startUnbooster()
		f.setPod("new", 1500, vpatest.WithBoost(500, 1500), setNotReady)
		f.patchSpec(`"startupBoost":null`)
		f.assertResizedCPU("after the removal", 500)
	})
}

func TestUnboosterEndsBoostOfUnschedulablePod(t *testing.T) {
	runWithBoostFixture(t, admissionScenario{replicas: 2}, timedBoost, func(_ *testing.T, f *boostFixture) {
		f.startUnbooster()
		f.setPod("new", 1500, vpatest.WithBoost(500, 1500), func(pod *corev1.Pod) {
			pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.Now(),
			}}}
		})
		advanceTime(unschedulableBoostTimeout - time.Second)
		f.assertResizedCPU("before the timeout", 0)
		advanceTime(time.Second)
		f.assertResizedCPU("after the timeout", 587)
	})
}

func TestGetBoostStatusFollowsPodLifecycle(t *testing.T) {
	runWithBoostFixture(t, admissionScenario{replicas: 2}, timedBoost, func(t *testing.T, f *boostFixture) {
		c, boost := f.controller, vpatest.WithBoost(500, 1500)
		assertStatus := func(description string, expected updater.BoostStatus) {
			planner := unboostPlanner{&c.config, c.vpas, c.constraints}
			assertEqual(t, description, expected, planner.getBoostStatus(c.config.Inventory.Pod("default", "new"), time.Now()))
		}
		f.setPod("new", 1500, boost)
		advanceTime(101 * time.Second)
		assertStatus("just after the deadline", updater.Boosted)
		advanceTime(boostEndTimeout)
		assertStatus("long after the deadline", updater.BoostStuck)
		unboostedRequests := resources.Amounts{587, vpatest.Mi}
		f.setPod("new", 1500, boost, vpatest.SetResized, vpatest.WithResize(unboostedRequests, corev1.PodResizeInProgress, "", time.Now()))
		assertStatus("during the resize", updater.Boosted)
		f.setPod("new", 1500, boost, vpatest.SetResized, vpatest.WithResize(unboostedRequests, corev1.PodResizePending, corev1.PodReasonInfeasible, time.Now()))
		assertStatus("after an infeasible resize", updater.BoostStuck)
		f.setPod("new", 587, boost, vpatest.SetResized, setNotReady)
		assertStatus("unready after the boost", updater.NotBoosted)
		f.setPod("new", 1500, boost, setCPURestartPolicy)
		assertStatus("a boost that only a restart can end", updater.NotBoosted)
	})
}

func TestSummaryExcludesBoostedCPU(t *testing.T) {
	runWithBoostFixture(t, admissionScenario{replicas: 1, usageMi: 100}, timedBoost, func(t *testing.T, f *boostFixture) {
		c := f.controller
		for _, name := range []string{"new-0", "new-1"} {
			f.setPod(name, 1200, vpatest.WithBoost(400, 1200), setNotReady)
			usage := &store.Usage{
				Object: &c.config.Inventory.Pod("default", name).Meta, Containers: []store.ContainerUsage{{Name: "app", CPU: 1200e6, Memory: 300 * vpatest.Mi}},
			}
			c.config.Usage.(*fakeUsageStore).usages.Store(name, usage)
			for handler := range c.config.Usage.(*fakeUsageStore).handlers.All() {
				handler([]store.Change{{After: usage}})
			}
		}
		advanceTime(time.Minute)
		summary := c.config.summaries.get(c.vpas.Get(types.NamespacedName{Namespace: "default", Name: "web"}))
		assertEqual(t, "running requests", admissionRunningRequests, summary.containers["app"].runningRequests)
		assertEqual(t, "usage floor", resources.Amounts{400, 300 * vpatest.Mi}, summary.containers["app"].usage.amounts)
		assertEqual(t, "largest requests", admissionRunningRequests, summary.largestRequests.amounts)
	})
}
