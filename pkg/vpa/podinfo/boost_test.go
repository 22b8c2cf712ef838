package podinfo_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

const upstreamBoostAnnotation = `{"requests":{"cpu":"100m","memory":"50Mi"},"limits":{"cpu":"1","memory":"1Gi"}}`

func findAppBoost(request int64, options ...func(*corev1.Pod)) *podinfo.Boost {
	return podinfo.FromPodRecord(vpatest.NewRecord(vpatest.NewPod("web", resources.Amounts{request, 1}, time.Time{}, options...))).FindBoost("app")
}

func TestNewPodDerivesBoostState(t *testing.T) {
	type options = []func(*corev1.Pod)
	own, upstream := vpatest.WithBoost(100, 300), vpatest.WithBoostAnnotation(upstreamBoostAnnotation)
	pendingUnboost := vpatest.WithResize(resources.Amounts{100, 1}, corev1.PodResizePending, corev1.PodReasonInfeasible, time.Now())
	for name, tc := range map[string]struct {
		request  int64
		options  options
		expected inventory.BoostState
	}{
		"the boosted request":             {300, options{own}, podinfo.BoostActive},
		"after a resize of memory":        {300, options{own, vpatest.SetResized}, podinfo.BoostActive},
		"rounded by a later webhook":      {500, options{own}, podinfo.BoostActive},
		"the kubelet has not applied it":  {300, options{own, pendingUnboost, vpatest.SetResized}, podinfo.BoostEnding},
		"resized to the base":             {100, options{own, vpatest.SetResized}, podinfo.BoostEnded},
		"resized to a higher target":      {500, options{own, vpatest.SetResized}, podinfo.BoostEnded},
		"boosted by upstream":             {300, options{upstream}, podinfo.BoostActive},
		"upstream, below the original":    {50, options{upstream}, podinfo.BoostActive},
		"upstream, and not applied":       {300, options{upstream, pendingUnboost, vpatest.SetResized}, podinfo.BoostEnding},
		"upstream, resized to the target": {200, options{upstream, vpatest.SetResized}, podinfo.BoostEnded},
		"without a CPU request":           {0, options{upstream}, podinfo.BoostEnded},
	} {
		if boost := findAppBoost(tc.request, tc.options...); boost == nil || boost.State != tc.expected || boost.BaseRequest != 100 {
			t.Errorf("%s: actual %+v, expected state %d and a base request of 100m", name, boost, tc.expected)
		}
	}
}

var malformedBoostAnnotations = []string{
	"", "{", "[]", `{"requests":{"cpu":"many"}}`, `{"requests":{"cpu":"1e-999999999"}}`, `{"requests":{"cpu":{}}}`,
	`{"requests":{"cpu":"2"},"limits":{"cpu":"1"}}`, upstreamBoostAnnotation + strings.Repeat(" ", 512),
}

func TestNewPodIgnoresMalformedBoostAnnotation(t *testing.T) {
	for _, value := range malformedBoostAnnotations {
		if boost := findAppBoost(300, vpatest.WithBoostAnnotation(value)); boost != nil {
			t.Errorf("%.60q: actual %+v, expected no boost", value, boost)
		}
	}
}

func FuzzBoostAnnotationRoundTrips(f *testing.F) {
	for _, value := range append([]string{upstreamBoostAnnotation, `{"requests":{"cpu":"-1"},"boostedCPU":"9E"}`}, malformedBoostAnnotations...) {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		boost := findAppBoost(300, vpatest.WithBoostAnnotation(value))
		if boost == nil {
			return
		}
		_, formatted := podinfo.FormatBoostAnnotation(*boost)
		parsed := findAppBoost(300, vpatest.WithBoostAnnotation(formatted))
		if parsed == nil {
			t.Fatalf("%s is malformed, expected %+v", formatted, boost)
		}
		if parsed.EndedAt = boost.EndedAt; *parsed != *boost {
			t.Errorf("%s yields %+v, expected %+v", formatted, parsed, boost)
		}
	})
}

func TestInventoryKeepsBoostEndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods := inventory.New(inventory.Options{NewPodExtension: podinfo.NewPod})
		expected := time.Now().Add(time.Minute)
		for _, request := range []int64{300, 100, 150} {
			pods.SetPod(vpatest.NewPod("web", resources.Amounts{request, 1}, time.Time{}, vpatest.WithBoost(100, 300), vpatest.SetResized))
			time.Sleep(time.Minute)
		}
		if actual := podinfo.FromPodRecord(pods.Pod("default", "web")).FindBoost("app").EndedAt; !actual.Equal(expected) {
			t.Errorf("EndedAt is %s, expected %s", actual, expected)
		}
	})
}
