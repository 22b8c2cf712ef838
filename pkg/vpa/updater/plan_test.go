package updater

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

type (
	amounts   = resources.Amounts
	podOption = func(*corev1.Pod)
)

const (
	mi                = vpatest.Mi
	recreate          = vpav1.UpdateModeRecreate
	inPlaceOrRecreate = vpav1.UpdateModeInPlaceOrRecreate
	inPlace           = vpav1.UpdateModeInPlace
)

var (
	now            = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	targetRequests = amounts{587, 600 * mi}
	lowRequests    = amounts{400, 600 * mi}
	highRequests   = amounts{4000, 4000 * mi}
)

// newWorkload returns a workload whose pods are 1 hour old and use 100Mi, with a recommendation based on 24 hours of
// history.
func newWorkload(mode vpav1.UpdateMode, replicas int, requests amounts, options ...podOption) *Workload {
	w := &Workload{
		Replicas: map[types.UID]int{"web-1": replicas},
		TargetSpec: sizing.TargetSpec{
			Policy: policy.New(&vpav1.VerticalPodAutoscalerSpec{UpdatePolicy: &vpav1.PodUpdatePolicy{UpdateMode: &mode}}),
			Recommendation: recommender.Recommendation{{
				Name: "app", Target: targetRequests, LowerBound: amounts{450, 400 * mi}, UpperBound: amounts{1174, 1200 * mi}, HistoryLength: 24 * time.Hour,
			}},
		},
	}
	for i := range replicas {
		w.Pods = append(w.Pods, newTestPod(fmt.Sprint("web-", i), requests, options...))
	}
	return w
}

func newTestPod(name string, requests amounts, options ...podOption) Pod {
	return Pod{
		Record: vpatest.NewRecord(vpatest.NewPod(name, requests, now.Add(-time.Hour), options...)),
		Usage:  &store.Usage{Containers: []store.ContainerUsage{{Name: "app", Memory: 100 * mi}}},
	}
}

func (w *Workload) withOptions(options ...func(*Workload)) *Workload {
	for _, applyOption := range options {
		applyOption(w)
	}
	return w
}

func setShortHistory(w *Workload) { w.TargetSpec.Recommendation[0].HistoryLength = 10 * time.Minute }

func withMemoryUsage(bytes int64) func(*Workload) {
	return func(w *Workload) { w.Pods[0].Usage.Containers[0].Memory = bytes }
}

func withFirstPod(options ...podOption) func(*Workload) {
	return func(w *Workload) { w.Pods[0] = newTestPod("web-0", targetRequests, options...) }
}

func withEvictionRequirement(k resources.Kind, isTargetHigher bool) func(*Workload) {
	return func(w *Workload) {
		r := policy.EvictionRequirement{IsTargetHigher: isTargetHigher}
		r.Resources[k] = true
		w.TargetSpec.Policy.EvictionRequirements = append(w.TargetSpec.Policy.EvictionRequirements, r)
	}
}

func withNodeCapacity(allocatable amounts) func(*Workload) {
	return func(w *Workload) {
		for i := range w.Pods {
			w.Pods[i].Constraints.GetNodeCapacity = func(amounts) amounts { return allocatable }
		}
	}
}

func setOldStartTime(pod *corev1.Pod)      { pod.Status.StartTime.Time = now.Add(-13 * time.Hour) }
func setUnready(pod *corev1.Pod)           { pod.Status.Conditions[0].Status = corev1.ConditionFalse }
func setDeletionTimestamp(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: now} }
func removeOwner(pod *corev1.Pod)          { pod.OwnerReferences = nil }

func setUnscheduled(pod *corev1.Pod) {
	pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
}

func setMemoryRestartPolicy(pod *corev1.Pod) {
	pod.Spec.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: "memory", RestartPolicy: corev1.RestartContainer}}
}

func withPendingResize(reason string, age time.Duration) podOption {
	return vpatest.WithResize(targetRequests, corev1.PodResizePending, reason, now.Add(-age))
}

func withResizeInProgress(reason string, age time.Duration) podOption {
	return vpatest.WithResize(targetRequests, corev1.PodResizeInProgress, reason, now.Add(-age))
}

// formatDecisions lists the actions, followed by each distinct BlockReason.
func formatDecisions(d Decisions) string {
	var parts []string
	for _, a := range d.Actions {
		requests := a.To.Containers[0].Requests
		switch formattedRequests := fmt.Sprintf("(%dm,%dMi)", requests[resources.CPU], requests[resources.Memory]/mi); {
		case a.IsEviction:
			parts = append(parts, "evict")
		case a.RequiresRestart:
			parts = append(parts, "restart"+formattedRequests)
		default:
			parts = append(parts, "resize"+formattedRequests)
		}
	}
	for _, blocked := range d.Blocked {
		if !slices.Contains(parts, string(blocked.Reason)) {
			parts = append(parts, string(blocked.Reason))
		}
	}
	return strings.Join(parts, " ")
}

func TestPlanSelectsActionsAndBlockReasons(t *testing.T) {
	withinBounds, lowMemory := amounts{500, 500 * mi}, amounts{587, 300 * mi}
	for name, tc := range map[string]struct {
		workload *Workload
		expected string
	}{
		"Off changes nothing":                          {newWorkload(vpav1.UpdateModeOff, 2, lowRequests), ""},
		"Initial changes nothing":                      {newWorkload(vpav1.UpdateModeInitial, 2, lowRequests), ""},
		"at most half of the replicas are evicted":     {newWorkload(recreate, 5, lowRequests), "evict evict"},
		"an unset request is out of bounds":            {newWorkload(recreate, 2, amounts{}), "evict"},
		"a pod without a controller is not evicted":    {newWorkload(recreate, 2, lowRequests, removeOwner), ""},
		"an unready pod consumes the tolerance":        {newWorkload(recreate, 3, lowRequests).withOptions(withFirstPod(setUnready)), ""},
		"a terminating pod consumes the tolerance":     {newWorkload(recreate, 4, lowRequests).withOptions(withFirstPod(setDeletionTimestamp)), "evict"},
		"at most half of the unready pods are evicted": {newWorkload(recreate, 4, lowRequests, setUnready), "evict evict"},
		"pending pods do not consume the tolerance":    {newWorkload(recreate, 3, lowRequests, setUnscheduled), "evict evict evict"},
		"a controller with zero replicas is skipped":   {newWorkload(recreate, 2, lowRequests).withOptions(func(w *Workload) { w.Replicas["web-1"] = 0 }), ""},
		"an unknown controller still has a tolerance":  {newWorkload(recreate, 4, lowRequests).withOptions(func(w *Workload) { w.Replicas = nil }), "evict evict"},
		"the server does not evict itself":             {newWorkload(recreate, 2, lowRequests).withOptions(func(w *Workload) { w.IsSelf = true }), "OwnPod"},

		"a new pod within bounds is not evicted":          {newWorkload(recreate, 2, withinBounds), ""},
		"an old pod with drift is evicted":                {newWorkload(recreate, 2, withinBounds, setOldStartTime), "evict"},
		"drift below 10% is ignored":                      {newWorkload(recreate, 2, amounts{560, 590 * mi}, setOldStartTime), ""},
		"an in-place increase has no minimum age":         {newWorkload(inPlace, 1, withinBounds), "resize(587m,600Mi)"},
		"an early OOM kill evicts immediately":            {newWorkload(recreate, 2, withinBounds, vpatest.WithOOMKill(now, time.Minute)), "evict"},
		"an OOM kill after 5 hours does not evict":        {newWorkload(recreate, 2, withinBounds, vpatest.WithOOMKill(now, 5*time.Hour)), ""},
		"an OOM kill at the memory target does not evict": {newWorkload(recreate, 2, amounts{500, 600 * mi}, vpatest.WithOOMKill(now, time.Minute)), ""},

		"a met requirement allows the eviction": {newWorkload(recreate, 2, lowRequests).withOptions(withEvictionRequirement(resources.CPU, true)), "evict"},
		"every requirement must be met":         {newWorkload(recreate, 2, lowRequests).withOptions(withEvictionRequirement(resources.CPU, true), withEvictionRequirement(resources.Memory, false)), "EvictionRequirements"},

		"requirements do not block a resize":          {newWorkload(inPlaceOrRecreate, 1, lowRequests).withOptions(withEvictionRequirement(resources.CPU, false)), "resize(587m,600Mi)"},
		"requirements block the fallback to eviction": {newWorkload(inPlaceOrRecreate, 2, lowRequests, withPendingResize("Infeasible", 0)).withOptions(withEvictionRequirement(resources.CPU, false)), "ResizeInfeasible EvictionRequirements"},

		"a single replica is not evicted":                {newWorkload(recreate, 1, lowRequests), "TooFewReplicas"},
		"minReplicas 1 allows evicting a single replica": {newWorkload(recreate, 1, lowRequests).withOptions(func(w *Workload) { w.TargetSpec.Policy.MinReplicas = 1 }), "evict"},
		"a single replica is resized in place":           {newWorkload(inPlaceOrRecreate, 1, lowRequests), "resize(587m,600Mi)"},
		"a single replica skips resizes that restart":    {newWorkload(inPlaceOrRecreate, 1, amounts{400, 300 * mi}, setMemoryRestartPolicy), "resize(587m,300Mi)"},
		"a restart requires minReplicas":                 {newWorkload(inPlaceOrRecreate, 1, lowMemory, setMemoryRestartPolicy), "TooFewReplicas"},
		"a restart consumes the tolerance":               {newWorkload(inPlaceOrRecreate, 2, lowMemory, setMemoryRestartPolicy), "restart(587m,600Mi)"},
		"resizes without a restart are not limited":      {newWorkload(inPlaceOrRecreate, 2, lowRequests), "resize(587m,600Mi) resize(587m,600Mi)"},

		"long history allows eviction to decrease":     {newWorkload(recreate, 2, highRequests), "evict"},
		"short history prevents eviction to decrease":  {newWorkload(recreate, 2, highRequests, setOldStartTime).withOptions(setShortHistory), ""},
		"short history prevents a restart to decrease": {newWorkload(inPlace, 2, amounts{587, 4000 * mi}, setMemoryRestartPolicy).withOptions(setShortHistory), ""},
		"short history allows eviction to increase":    {newWorkload(recreate, 2, lowRequests).withOptions(setShortHistory), "evict"},
		"short history allows eviction for maxAllowed": {newWorkload(recreate, 2, highRequests).withOptions(setShortHistory, func(w *Workload) { w.TargetSpec.Policy.ForContainer("app").Max = targetRequests }), "evict"},
		"short history preserves the other request":    {newWorkload(inPlace, 1, amounts{400, 1000 * mi}).withOptions(setShortHistory), "resize(587m,1000Mi)"},
		"memory is decreased in place":                 {newWorkload(inPlace, 1, highRequests), "resize(587m,600Mi)"},
		"memory stays above usage plus margin":         {newWorkload(inPlace, 1, highRequests).withOptions(withMemoryUsage(2000 * mi)), "resize(587m,2300Mi)"},
		"a limit without a request stays above usage": {newWorkload(inPlace, 1, amounts{4000, 0}, func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Limits = amounts{0, 4000 * mi}.ToResourceList()
		}).withOptions(withMemoryUsage(2000 * mi)), "resize(587m,2300Mi)"},
		"memory is not decreased without a sample": {newWorkload(inPlace, 1, highRequests).withOptions(func(w *Workload) { w.Pods[0].Usage = nil }), "resize(587m,4000Mi)"},

		"a pod near its cap is not evicted":              {newWorkload(recreate, 2, lowRequests).withOptions(withNodeCapacity(amounts{410, resources.Max})), ""},
		"a pod that fits no node is evicted to decrease": {newWorkload(recreate, 2, amounts{1000, 600 * mi}, setUnscheduled).withOptions(setShortHistory, withNodeCapacity(amounts{500, resources.Max})), "evict evict"},

		"no eviction if the replacement exceeds a quota": {newWorkload(recreate, 2, amounts{400, 300 * mi}).withOptions(func(w *Workload) {
			for i := range w.Pods {
				w.Pods[i].Constraints = sizing.Constraints{
					Quota:  &sizing.Requirements{Requests: amounts{resources.Max, 400 * mi}, Limits: amounts{resources.Max, resources.Max}},
					Floors: []sizing.Floor{{Usage: amounts{0, 500 * mi}}}, IsExistingPod: true,
				}
			}
		}), "ResourceQuota"},

		"a resize in progress is not interrupted":     {newWorkload(inPlaceOrRecreate, 2, lowRequests, withResizeInProgress("", time.Minute)), ""},
		"a resize in progress times out after 1 hour": {newWorkload(inPlaceOrRecreate, 2, lowRequests, withResizeInProgress("", 2*time.Hour)), "evict ResizeFailed"},
		"a deferred resize is reported":               {newWorkload(inPlaceOrRecreate, 2, lowRequests, withPendingResize("Deferred", time.Minute)), "ResizeDeferred"},
		"a deferred resize times out after 5 minutes": {newWorkload(inPlaceOrRecreate, 2, lowRequests, withPendingResize("Deferred", 6*time.Minute)), "evict ResizeDeferred"},
		"an infeasible resize evicts immediately":     {newWorkload(inPlaceOrRecreate, 2, lowRequests, withPendingResize("Infeasible", 0)), "evict ResizeInfeasible"},
		"a failed resize evicts immediately":          {newWorkload(inPlaceOrRecreate, 2, lowRequests, withResizeInProgress("Error", 0)), "evict ResizeFailed"},
		"InPlace never evicts":                        {newWorkload(inPlace, 2, lowRequests, withPendingResize("Infeasible", time.Hour)), "ResizeInfeasible"},
		"InPlace retries when the target decreases":   {newWorkload(inPlace, 1, lowRequests, withPendingResize("Infeasible", 0)).withOptions(func(w *Workload) { w.TargetSpec.Recommendation[0].Target[0] = 500 }), "resize(500m,600Mi)"},
	} {
		if actual := formatDecisions(Plan(tc.workload, &Tracker{}, now, acceptAction)); actual != tc.expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, tc.expected)
		}
	}
}

func TestPlanEvictsTwoOfFiveUndersizedReplicas(t *testing.T) {
	w := newWorkload(recreate, 5, amounts{400, 512 * mi})
	w.TargetSpec.Recommendation[0].Target = amounts{587, 628694953}
	actions := Plan(w, &Tracker{}, now, acceptAction).Actions
	if len(actions) != 2 || math.Abs(actions[0].relativeChange-0.639) > 0.001 {
		t.Errorf("actual %+v, expected two evictions with a relativeChange of 0.639", actions)
	}
}

func TestPlanPrioritizesOOMKilledPod(t *testing.T) {
	w := newWorkload(recreate, 3, highRequests)
	w.Pods[1] = newTestPod("undersized", lowRequests)
	w.Pods[2] = newTestPod("oom-killed", amounts{587, 590 * mi}, vpatest.WithOOMKill(now, time.Minute))
	if actions := Plan(w, &Tracker{}, now, acceptAction).Actions; len(actions) != 1 || actions[0].Pod.Name != "oom-killed" {
		t.Errorf("actual %+v, expected one action, for pod oom-killed", actions)
	}
}

func TestPlanPreservesPendingResizeOfUncontrolledResource(t *testing.T) {
	for name, tc := range map[string]struct {
		specRequests amounts
		expected     string
	}{
		"only memory is pending":        {amounts{587, 2000 * mi}, "ResizeDeferred"},
		"the pending CPU is superseded": {amounts{900, 2000 * mi}, "resize(587m,2000Mi)"},
	} {
		w := newWorkload(inPlace, 1, targetRequests, vpatest.WithResize(tc.specRequests, corev1.PodResizePending, "Deferred", now))
		w.TargetSpec.Policy.ForContainer("app").ControlledResources[resources.Memory] = false
		if actual := formatDecisions(Plan(w, &Tracker{}, now, acceptAction)); actual != tc.expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, tc.expected)
		}
	}
}

func TestPlanCountsEvictionsThatMayHaveSucceeded(t *testing.T) {
	for name, tc := range map[string]struct {
		replicas             int
		err                  error
		expectedAttemptCount int
	}{
		"a refusal releases the tolerance": {3, apierrors.NewTooManyRequests("blocked", 0), 3},
		"refusals are bounded":             {50, apierrors.NewTooManyRequests("blocked", 0), maxRefusedEvictions},
		"a timeout consumes the tolerance": {3, apierrors.NewTimeoutError("no response", 0), 1},
	} {
		w, tracker := newWorkload(recreate, tc.replicas, lowRequests), &Tracker{}
		d := Plan(w, tracker, now, func(a *Action) *BlockedUpdate { return tracker.recordEvictionResult(w, a, tc.err, now) })
		if len(d.Actions) != tc.expectedAttemptCount {
			t.Errorf("%s: %d attempts, expected %d", name, len(d.Actions), tc.expectedAttemptCount)
		}
	}
}

// planAndRecord calls Plan, and records each eviction as successful and each resize as having returned err.
func planAndRecord(w *Workload, tracker *Tracker, planTime time.Time, err error) string {
	tracker.Observe(w, planTime)
	return formatDecisions(Plan(w, tracker, planTime, func(a *Action) *BlockedUpdate {
		if a.IsEviction {
			tracker.recordEvictionResult(w, a, nil, planTime)
		} else {
			tracker.recordResizeResult(a, err, planTime)
		}
		return nil
	}))
}

func acceptAction(*Action) *BlockedUpdate { return nil }

func TestTrackerBacksOffWhileReplacementsAreUnchanged(t *testing.T) {
	w, tracker, createdCount := newWorkload(recreate, 6, lowRequests), &Tracker{}, 0
	for _, step := range []struct {
		minute              int
		replacementRequests amounts
		expected            string
	}{
		{0, lowRequests, "evict evict evict"},
		{1, lowRequests, "ReplacementsUnchanged"},
		{5, lowRequests, "ReplacementsUnchanged"},
		{6, lowRequests, "evict ReplacementsUnchanged"},
		{7, lowRequests, "ReplacementsUnchanged"},
		{16, lowRequests, "ReplacementsUnchanged"},
		{17, targetRequests, "evict ReplacementsUnchanged"},
		{18, targetRequests, "evict evict evict"},
	} {
		if actual := planAndRecord(w, tracker, now.Add(time.Duration(step.minute)*time.Minute), nil); actual != step.expected {
			t.Fatalf("minute %d: actual %q, expected %q", step.minute, actual, step.expected)
		}
		for i := range w.Pods {
			if tracker.isTerminating(w.Pods[i].Record) {
				createdCount++
				w.Pods[i] = newTestPod(fmt.Sprint("new-", createdCount), step.replacementRequests)
			}
		}
	}
}

func TestTrackerHandlesRejectedResize(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	nodeCapacityErr := apierrors.NewForbidden(pods, "web", errors.New("too large"))
	nodeCapacityErr.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: causeNodeCapacity}}
	for expected, err := range map[string]error{
		"evict ResizeFailed":                    apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "web", nil),
		"evict ResizeInfeasible":                nodeCapacityErr,
		"ResizeFailed":                          apierrors.NewForbidden(pods, "web", errors.New("exceeded quota")),
		"resize(587m,600Mi) resize(587m,600Mi)": apierrors.NewServiceUnavailable("try later"),
	} {
		w, tracker := newWorkload(inPlaceOrRecreate, 2, lowRequests), &Tracker{}
		planAndRecord(w, tracker, now, err)
		if actual := planAndRecord(w, tracker, now.Add(5*time.Second), err); actual != expected {
			t.Errorf("after %v: actual %q, expected %q", err, actual, expected)
		}
		if actual := planAndRecord(w, tracker, now.Add(time.Hour), nil); !strings.HasPrefix(actual, "resize") {
			t.Errorf("an hour after %v: actual %q, expected a retry of the resize", err, actual)
		}
	}
}

func TestPlanDisruptsHalfOfReplicasDespiteWatchLag(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		replicas := rapid.IntRange(2, 12).Draw(t, "replicas")
		w, tracker := newWorkload(rapid.SampledFrom([]vpav1.UpdateMode{recreate, inPlaceOrRecreate}).Draw(t, "mode"), replicas, amounts{587, 300 * mi}, setMemoryRestartPolicy), &Tracker{}
		for second := range rapid.IntRange(1, 5).Draw(t, "plans") {
			planAndRecord(w, tracker, now.Add(time.Duration(second)*time.Second), nil)
		}
		if disruptedCount := len(tracker.evicted) + len(tracker.restartedAt); disruptedCount != replicas/2 {
			t.Fatalf("%d of %d pods were disrupted, expected %d", disruptedCount, replicas, replicas/2)
		}
	})
}
