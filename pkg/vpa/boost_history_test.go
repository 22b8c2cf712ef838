package vpa

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

func TestHistoryExcludesCPUSamplesThatOverlapBoost(t *testing.T) {
	for name, endBoost := range map[string]func(*fixture){
		"the boost ends, and the pod is unready again": func(f *fixture) {
			f.setPod("web", vpatest.WithBoost(50, 150), vpatest.SetResized, setNotReady)
		},
		"the boost is stuck": func(f *fixture) {
			f.setPod("web", vpatest.WithBoost(50, 100), func(pod *corev1.Pod) { pod.Status.Conditions[0].LastTransitionTime = metav1.Now() })
			advanceTime(boostEndTimeout)
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
				publishAndGetTarget := func() resources.Amounts {
					f.publishUsage("web", 1000*vpatest.Mi)
					advanceTime(50 * time.Second)
					return f.getTarget("web")
				}
				f.setPod("web", vpatest.WithBoost(50, 100), setNotReady)
				f.createVPA("web", jsonObject{"startupBoost": jsonObject{"cpu": jsonObject{"type": "Factor", "factor": int64(2)}}})
				target := publishAndGetTarget()
				assertEqual(t, "CPU target during the boost", 0, target[resources.CPU])
				assertEqual(t, "the memory target covers the start-up peak", true, target[resources.Memory] > 1000*vpatest.Mi)
				endBoost(f)
				advanceTime(40 * time.Second)
				assertEqual(t, "CPU target after a window that overlaps the boost", 0, publishAndGetTarget()[resources.CPU])
				assertEqual(t, "CPU target after a later window", expectedCPUTarget, publishAndGetTarget()[resources.CPU])
			})
		})
	}
}
