package vpa

import (
	"testing"
	"time"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

func TestSizeContainerKeepsPodAbleToReachTargetBesideIdleSidecar(t *testing.T) {
	for name, testCase := range map[string]struct {
		metricContainer string
		names           []string
		expected        int64
	}{
		"an unsized sidecar":           {"", []string{"app"}, 406},
		"a sized sidecar":              {"", []string{"app", "proxy"}, 102},
		"a target for the app's usage": {"app", []string{"app"}, 102},
	} {
		newDemand := func(request, total int64) *containerDemand {
			return &containerDemand{resources.CPU: {Count: 2, MinRequest: request, MaxRequest: request, Total: total, IsMeasured: true}}
		}
		target := vpacache.UtilizationTarget{Goal: demand.Goal{Utilization: 0.6, PreferredReplicas: 10, MaxReplicas: 50}}
		target.Container = testCase.metricContainer
		a, now := &vpacache.Autoscaler{Policy: policy.New(&vpav1.VerticalPodAutoscalerSpec{})}, time.Now()
		var history recommender.History
		history.ObserveDemand(recommender.Sample{Timestamp: now, Window: 24 * time.Hour, Usage: resources.Amounts{600}})
		recommended := recommender.Container{Name: "app", Target: resources.Amounts{1000}}
		for hour := range 24 {
			c := combinedScaling{targets: []vpacache.UtilizationTarget{target}, demand: map[string]*containerDemand{"app": newDemand(recommended.Target[resources.CPU], 600), "proxy": newDemand(100, 10)}}
			c.sizeContainer(&recommended, &history, testCase.names, a, now.Add(time.Duration(hour)*time.Hour))
		}
		assertEqual(t, name, testCase.expected, recommended.Target[resources.CPU])
	}
}
