package vpa

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
)

func TestGarbageCollectorKeepsCheckpointsOfIgnoredNamespaces(t *testing.T) {
	for ignoredNamespace, expectedCount := range map[string]int{"default": 1, "other": 0} {
		runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
			f.controller.config.Options.Namespaces.Ignored = []string{ignoredNamespace}
			f.createObject(checkpoint.Resource(), "VerticalPodAutoscalerCheckpoint", "web-app", jsonObject{
				"spec": jsonObject{"vpaObjectName": "web", "containerName": "app"}, "status": jsonObject{"version": "v3"},
			})
			f.startLeader()
			advanceTime(3 * checkpointGCPeriod)
			list, err := f.dynamic.Resource(checkpoint.Resource()).List(t.Context(), metav1.ListOptions{})
			if err != nil {
				t.Fatal(err)
			}
			assertEqual(t, "checkpoints while ignoring "+ignoredNamespace, expectedCount, len(list.Items))
		})
	}
}
