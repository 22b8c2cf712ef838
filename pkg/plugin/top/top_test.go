package top

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

func TestRunPrintsUsageWithRequestsAndLimits(t *testing.T) {
	const metricsPath = "/apis/metrics.k8s.io/v1beta1"
	newPod := func(name, status string) string {
		return `{"metadata":{"namespace":"default","name":"` + name + `","ownerReferences":[{"kind":"ReplicaSet","name":"web-abc","controller":true}]},
			"spec":{"nodeName":"node-1","containers":[{"name":"app",
				"resources":{"requests":{"cpu":"200m","memory":"128Mi"},"limits":{"cpu":"400m"}}}]},"status":{` + status + `}}`
	}
	forbidden := clustertest.NewError(http.StatusForbidden, "forbidden", "")
	defaultResponses := clustertest.Responses{
		"/api/v1/pods":        clustertest.NewList(newPod("web-0", ""), newPod("web-1", "")),
		"/api/v1/nodes":       clustertest.NewList(`{"metadata":{"name":"node-1"},"status":{"allocatable":{"cpu":"4","memory":"8Gi"}}}`),
		"/apis/batch/v1/jobs": clustertest.NewMetadataList(),
		"/apis/apps/v1/replicasets": clustertest.NewMetadataList(
			`{"metadata":{"namespace":"default","name":"web-abc","ownerReferences":[{"kind":"Deployment","name":"web","controller":true}]}}`),
		metricsPath + "/nodes": clustertest.NewList(`{"metadata":{"name":"node-1"},"usage":{"cpu":"1","memory":"1Gi"}}`),
		metricsPath + "/pods": clustertest.NewList(
			`{"metadata":{"namespace":"default","name":"web-1"},"containers":[{"name":"app","usage":{"cpu":"99500001n","memory":"64Mi"}}]}`),
		metricsPath + "/namespaces/default/pods/web-0": clustertest.NewError(http.StatusNotFound, "server message", ""),
	}
	for _, test := range []struct {
		name           string
		options        Options
		format         terminal.Format
		overrides      clustertest.Responses
		expectedOutput []string
		expectedError  string
	}{
		{name: "pods", options: Options{Subject: Pods}, expectedOutput: []string{
			"NAMESPACE NAME CPU CPU-REQ CPU-LIM CPU%REQ CPU%LIM MEMORY MEM-REQ MEM-LIM MEM%REQ MEM%LIM",
			"web-0 - 200m 400m - - - 128Mi - - - default web-1 100m 200m 400m 50% 25% 64Mi 128Mi - 50% -", "No usage for web-0: server message",
		}},
		{name: "missing usage sorts last", options: Options{Subject: Pods, SortBy: "cpu/request"}, expectedOutput: []string{"MEM%LIM default web-1"}},
		{name: "containers", options: Options{Subject: Pods, ShowContainers: true}, expectedOutput: []string{"web-1 app 100m 200m"}},
		{name: "JSON keeps nanocores", options: Options{Subject: Pods}, format: terminal.JSON,
			expectedOutput: []string{`"cpu": { "usage": 0.099500001, "request": 0.2, "limit": 0.4 }`, `"cpu": { "request": 0.2,`}},
		{name: "pending resize", options: Options{Subject: Pods}, overrides: clustertest.Responses{
			"/api/v1/pods": clustertest.NewList(newPod("web-1", `"containerStatuses":[{"name":"app","resources":{"requests":{"cpu":"100m"}}}]`)),
		}, expectedOutput: []string{"web-1 100m 100m - 100%"}},
		{name: "workload sums only pods with usage", options: Options{Subject: Workloads}, expectedOutput: []string{"deployment/web 1/2 100m 200m 400m 50%"}},
		{name: "forbidden owners", options: Options{Subject: Workloads}, overrides: clustertest.Responses{"/apis/apps/v1/replicasets": forbidden},
			expectedOutput: []string{"permission to list replicasets", "replicaset/web-abc 1/2"}},
		{name: "nodes", options: Options{Subject: Nodes}, format: terminal.Wide,
			expectedOutput: []string{"node-1 1000m 25% 400m 800m 4000m 1024Mi 12% 256Mi - 8192Mi 2"}},
		{name: "nodes with forbidden pods", options: Options{Subject: Nodes}, overrides: clustertest.Responses{"/api/v1/pods": forbidden},
			expectedOutput: []string{"requests and limits are omitted", "node-1 1000m 25% - - 4000m"}},
		{name: "deployments have no kind prefix", options: Options{Subject: deployments, Name: "web"}, expectedOutput: []string{"default web 1/2 100m"}},
		{name: "deployments require owners", options: Options{Subject: deployments}, overrides: clustertest.Responses{"/apis/apps/v1/replicasets": forbidden},
			expectedError: "listing replicasets: forbidden"},
		{name: "replicasets of a deployment", options: Options{Subject: "replicaset"}, expectedOutput: []string{"default web-abc 1/2 100m"}},
		{name: "other kind", options: Options{Subject: "statefulset", Name: "web"}, expectedError: `no active statefulset "web"`},
		{name: "workload with short kind", options: Options{Subject: Workloads, Name: "deploy/web"}, expectedOutput: []string{"deployment/web 1/2"}},
		{name: "workload containers", options: Options{Subject: Workloads, ShowContainers: true},
			expectedOutput: []string{"NAME CONTAINER PODS", "deployment/web app 1/2 100m 200m 400m 50%"}},
		{name: "namespaces", options: Options{Subject: Namespaces}, expectedOutput: []string{"MEM%LIM default 1/2 100m 200m 400m 50%"}},
		{name: "total omits pods without usage", options: Options{Subject: Pods, ShowTotal: true}, expectedOutput: []string{"- TOTAL(1/2) 100m 200m 400m 50% 25%"}},
		{name: "total without any usage", options: Options{Subject: Pods, ShowTotal: true}, overrides: clustertest.Responses{metricsPath + "/pods": clustertest.NewList()},
			expectedOutput: []string{"TOTAL(0/2) - 400m 800m - - - 256Mi"}},
		{name: "total in JSON", options: Options{Subject: Pods, ShowTotal: true}, format: terminal.JSON,
			expectedOutput: []string{`"total": { "items": 2, "measuredItems": 1, "cpu": { "usage": 0.099500001, "request": 0.2,`}},
		{name: "unreported swap", options: Options{Subject: Pods, ShowSwap: true, ShowTotal: true}, expectedOutput: []string{"MEM%LIM SWAP", "50% - - - TOTAL"}},
		{name: "node swap", options: Options{Subject: Nodes, ShowSwap: true}, overrides: clustertest.Responses{
			"/api/v1/nodes":        clustertest.NewList(`{"metadata":{"name":"node-1"},"status":{"nodeInfo":{"swap":{"capacity":1073741824}}}}`),
			metricsPath + "/nodes": clustertest.NewList(`{"metadata":{"name":"node-1"},"usage":{"cpu":"1","memory":"1Gi","swap":"256Mi"}}`),
		}, expectedOutput: []string{"SWAP SWAP%", "256Mi 25%"}},
		{name: "unknown name", options: Options{Subject: Workloads, Name: "other"}, expectedError: `no active workload "other"`},
		{name: "metrics unavailable", options: Options{Subject: Pods},
			overrides:     clustertest.Responses{metricsPath + "/pods": clustertest.NewError(http.StatusServiceUnavailable, "unavailable", "")},
			expectedError: "listing pod metrics: unavailable; " + doctorHint},
	} {
		t.Run(test.name, func(t *testing.T) {
			responses := maps.Clone(defaultResponses)
			maps.Copy(responses, test.overrides)
			var output strings.Builder
			err := Run(t.Context(), clustertest.NewClient(t, responses), test.options, nil, terminal.NewOutput(&output, &output, test.format))
			clustertest.AssertError(t, err, test.expectedError)
			clustertest.AssertContains(t, output.String(), test.expectedOutput...)
		})
	}
}

func TestSumRequestsAndLimitsExceedsMaxAndPropagatesUnsetLimit(t *testing.T) {
	actual := sumRequestsAndLimits([]requestsAndLimits{
		{limit: resources.Amounts{0, resources.Max}}, {limit: resources.Amounts{100, resources.Max}},
	})
	if expected := (requestsAndLimits{limit: resources.Amounts{0, 2 * resources.Max}}); actual != expected {
		t.Errorf("expected %v, actual %v", expected, actual)
	}
}
