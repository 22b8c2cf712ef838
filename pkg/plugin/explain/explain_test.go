package explain

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func TestRunDescribesMatchingAutoscalers(t *testing.T) {
	const hpaPath = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
	defaultResponses := clustertest.Responses{
		"/apis/" + v1alpha1.SchemeGroupVersion.String() + "/namespaces/default/horizontalautoscalers": clustertest.NewList(`{
			"metadata":{"name":"frontend","generation":2},
			"spec":{"scaleTargetRef":{"kind":"Deployment","name":"web"},"maxReplicas":5},
			"status":{"observedGeneration":1,"conditions":[{"type":"ScalingActive","status":"True"}],
				"lastDecision":{"currentReplicas":2,"desiredReplicas":4,"metrics":[
					{"name":"cpu","value":"100%","target":"50%","countedPods":2,"proposal":4,"growsAt":"56%","shrinksAt":"25%",
						"leftOut":[{"reason":"NoReading","count":2,"examples":["web-0"]}]},
					{"name":"queue_depth","error":"timeout"}]}}}`),
		hpaPath: clustertest.NewList(`{
			"metadata":{"name":"worker"},
			"spec":{"scaleTargetRef":{"kind":"Deployment","name":"queue"},"maxReplicas":3,"metrics":[
				{"resource":{"name":"cpu","target":{"type":"Utilization","averageUtilization":50}}},
				{"pods":{"metric":{"name":"requests"},"target":{"type":"AverageValue","averageValue":"10"}}}]},
			"status":{"currentReplicas":1,"desiredReplicas":1,"conditions":[{"type":"ScalingActive","status":"True"}],"currentMetrics":[
				{"resource":{"name":"cpu","current":{"averageUtilization":40}}},
				{"pods":{"metric":{"name":"previous_metric"},"current":{"averageValue":"7"}}}]}}`,
			`{"metadata":{"name":"new"}}`),
		"/apis/autoscaling.k8s.io/v1/namespaces/default/verticalpodautoscalers": clustertest.NewList(`{
			"metadata":{"name":"frontend"},
			"spec":{"targetRef":{"kind":"Deployment","name":"web"},"updatePolicy":{"updateMode":"Off"}},
			"status":{"conditions":[{"type":"NoPodsMatched","status":"True"}],"recommendation":{"containerRecommendations":[{"containerName":"app",
				"target":{"cpu":"100m","memory":"250Mi"},"lowerBound":{"cpu":"25m"},"upperBound":{"cpu":"25817m"},"uncappedTarget":{"cpu":"200m"}}]}}}`),
	}
	for _, test := range []struct {
		name, argument string
		format         terminal.Format
		overrides      clustertest.Responses
		expectedOutput []string
		expectedError  string
	}{
		{name: "HorizontalAutoscaler", argument: "ha/frontend", expectedOutput: []string{
			"ha/frontend scales Deployment/web between 1 and 5 replicas Decision scale from 2 to 4 replicas",
			"cpu is 100% over 2 pods, target 50%, proposes 4 replicas", "2 pods without metrics: web-0 and 1 more",
			"scales up at 56%, scales down at 25%", "queue_depth is unavailable: timeout", "the spec changed after this decision",
		}},
		{name: "HPA", argument: "worker", expectedOutput: []string{"stay at 1 replica Metric cpu is 40%, target 50% Metric requests is unknown, target 10"}},
		{name: "VPA", argument: "vpa/frontend", expectedOutput: []string{
			"recommends resources for Deployment/web (update mode: Off)", "250Mi of memory", "Problem see the condition NoPodsMatched",
			"100m of cpu for container app; recommended range 25m to 25817m; 200m before minimum and maximum bounds are applied",
		}},
		{name: "no status", argument: "new", expectedOutput: []string{"none yet; this autoscaler requires kube-controller-manager"}},
		{name: "abbreviated target kind", argument: "deploy/web", expectedOutput: []string{"ha/frontend scales", "vpa/frontend recommends"}},
		{name: "JSON", argument: "vpa/frontend", format: terminal.JSON, expectedOutput: []string{`"remarks": [ { "problem": true`}},
		{name: "wrong kind", argument: "hpa/frontend",
			expectedError: `no autoscaler "hpa/frontend" in namespace default, which has ha/frontend, hpa/worker, hpa/new and 1 more`},
		{name: "forbidden kind", argument: "frontend", overrides: clustertest.Responses{
			hpaPath: clustertest.NewError(http.StatusForbidden, "forbidden", ""), "/apis/autoscaling/v2": clustertest.NewObject(`{}`),
		}, expectedOutput: []string{"permission to list HorizontalPodAutoscalers", "ha/frontend scales"}},
		{name: "list error", argument: "frontend", overrides: clustertest.Responses{hpaPath: clustertest.NewError(http.StatusInternalServerError, "timeout", "")},
			expectedError: "listing HorizontalPodAutoscalers: timeout"},
	} {
		t.Run(test.name, func(t *testing.T) {
			responses := maps.Clone(defaultResponses)
			maps.Copy(responses, test.overrides)
			var output strings.Builder
			err := Run(t.Context(), clustertest.NewClient(t, responses), Options{Query: test.argument, Namespace: "default"}, terminal.NewOutput(&output, &output, test.format))
			clustertest.AssertError(t, err, test.expectedError)
			clustertest.AssertContains(t, output.String(), test.expectedOutput...)
		})
	}
}
