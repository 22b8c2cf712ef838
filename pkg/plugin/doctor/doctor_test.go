package doctor

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const (
	apiServicePath = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"
	servicePath    = "/api/v1/namespaces/kube-system/services/metrics-server"
	endpointsPath  = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
	metricsPath    = "/apis/metrics.k8s.io/v1beta1"
	hpaPath        = "/apis/autoscaling/v2/horizontalpodautoscalers"
	nodeJSON       = `{"metadata":{"name":"node-1"}}`
	podJSON        = `{"metadata":{"namespace":"default","name":"web"}}`
)

// runDoctor runs the command against a healthy cluster with overrides applied, and returns its output.
func runDoctor(t *testing.T, overrides clustertest.Responses) (string, error) {
	t.Helper()
	responses := clustertest.Responses{
		"/api": clustertest.NewObject(`{}`),
		apiServicePath: clustertest.NewObject(`{"metadata":{"name":"v1beta1.metrics.k8s.io"},
			"spec":{"version":"v1beta1","service":{"namespace":"kube-system","name":"metrics-server"}}}`),
		servicePath:            clustertest.NewObject(`{"metadata":{"namespace":"kube-system"},"spec":{"selector":{"app":"server"}}}`),
		endpointsPath:          clustertest.NewList(`{"addressType":"IPv4","endpoints":[{}]}`, `{"addressType":"IPv6","endpoints":[{}]}`),
		deploymentsPath:        clustertest.NewList(),
		serverPodsPath:         clustertest.NewList(),
		metricsPath:            clustertest.NewObject(`{}`),
		"/api/v1/nodes":        clustertest.NewList(nodeJSON),
		metricsPath + "/nodes": clustertest.NewList(nodeJSON),
		"/api/v1/pods":         clustertest.NewMetadataList(podJSON),
		metricsPath + "/pods":  clustertest.NewList(podJSON),
	}
	maps.Copy(responses, overrides)
	var output strings.Builder
	err := Run(t.Context(), clustertest.NewClient(t, responses), terminal.NewOutput(&output, &output, terminal.Text))
	return output.String(), err
}

func TestRunReportsComponentStatus(t *testing.T) {
	newHPA := func(name string) string {
		return `{"metadata":{"namespace":"default","name":"` + name + `"},"spec":{"scaleTargetRef":{"kind":"Deployment","name":"web"}}}`
	}
	notFound := clustertest.NewError(http.StatusNotFound, "not found", "")
	var manyNodes []string
	for i := range maxReasonQueries + 2 {
		manyNodes = append(manyNodes, fmt.Sprintf(`{"metadata":{"name":"worker-%d"}}`, i))
	}
	for _, test := range []struct {
		name                          string
		overrides                     clustertest.Responses
		expectedOutput, expectedError string
	}{
		{"healthy", nil, "ok Nodes usage for 1 ready node ok Pods usage for 1 running pod ok Autoscalers", ""},
		{"dual-stack endpoint counts once", nil, "ok Endpoints 1 ready", ""},
		{"rejected credentials", clustertest.Responses{"/api": clustertest.NewError(http.StatusUnauthorized, "Unauthorized", "")},
			"broken API server Unauthorized", "broken: API server"},
		{"missing APIService", clustertest.Responses{apiServicePath: notFound}, "is not registered", "broken: APIService"},
		{"missing Service", clustertest.Responses{servicePath: notFound}, "kube-system/metrics-server does not exist", "broken: Endpoints"},
		{"crashing server", clustertest.Responses{
			endpointsPath: clustertest.NewList(),
			"/api/v1/namespaces/kube-system/pods": clustertest.NewList(
				`{"metadata":{"name":"server"},"status":{"containerStatuses":[{"state":{"waiting":{"reason":"CrashLoopBackOff"}}}]}}`),
		}, "pod server is in CrashLoopBackOff", "broken: Endpoints"},
		{"untrusted certificate", clustertest.Responses{metricsPath: clustertest.NewError(http.StatusServiceUnavailable, "x509: unknown authority", "")},
			"does not verify the server's certificate", "broken: Certificate"},
		{"unreachable server", clustertest.Responses{metricsPath: clustertest.NewError(http.StatusServiceUnavailable, "connection refused", "")},
			"broken Metrics API connection refused", "broken: Metrics API"},
		{"forbidden list", clustertest.Responses{"/api/v1/nodes": clustertest.NewError(http.StatusForbidden, "forbidden", "")}, "skipped Nodes", ""},
		{"query limit", clustertest.Responses{"/api/v1/nodes": clustertest.NewList(manyNodes...)},
			"and 197 more Remedy See the server's log: kubectl -n kube-system logs service/metrics-server warning Nodes no usage for 2 other nodes", "broken: Nodes"},
		{"usage appears after the list", clustertest.Responses{
			metricsPath + "/nodes": clustertest.NewList(), metricsPath + "/nodes/node-1": clustertest.NewObject(nodeJSON),
		}, "ok Nodes", ""},
		{"conflicting autoscalers", clustertest.Responses{hpaPath: clustertest.NewList(newHPA("a"), newHPA("b"))},
			"hpa/a and hpa/b compete for Deployment/web", "broken: Autoscalers"},
		{"autoscaler without status", clustertest.Responses{hpaPath: clustertest.NewList(newHPA("a"))},
			"no controller has written a status for 1 autoscaler (hpa/a in default)", "broken: Autoscalers"},
	} {
		t.Run(test.name, func(t *testing.T) {
			output, err := runDoctor(t, test.overrides)
			clustertest.AssertContains(t, output, test.expectedOutput)
			clustertest.AssertError(t, err, test.expectedError)
		})
	}
}

func TestRunClassifiesMissingUsageByReasonCode(t *testing.T) {
	// The message suggests reason.Waiting, and must not affect the classification.
	const serverMessage = "object not found: waiting for a sample"
	for _, test := range []struct {
		component       Component
		code            reason.Code
		expectedStatus  Status
		expectedMessage string
	}{
		{Nodes, reason.Timeout, Broken, reason.Timeout.Summary() + " Remedy " + reason.Timeout.Remedy()},
		{Nodes, reason.Waiting, Warning, reason.Waiting.Summary()},
		{Nodes, reason.NodeNotScraped, Warning, reason.NodeNotScraped.Summary()},
		{Nodes, reason.Stale, Broken, serverMessage},
		{Nodes, "unknown_code", Broken, serverMessage},
		{Nodes, "", Broken, serverMessage + " Remedy See the server's log"},
		{Pods, reason.Timeout, Warning, "the node cannot be scraped"},
		{Pods, reason.NotRunning, Warning, reason.NotRunning.Summary()},
		{Pods, reason.NoNodeContainerStatistics, Broken, serverMessage + " Remedy Check the logs"},
		{Pods, reason.NoContainerStatistics, Warning, serverMessage + " Remedy Check the logs"},
		{Pods, "", Warning, serverMessage},
	} {
		t.Run(fmt.Sprintf("%s code=%s", test.component, test.code), func(t *testing.T) {
			listPath, objectPath, subject := "/nodes", "/nodes/node-1", "1 node (node-1)"
			if test.component == Pods {
				listPath, objectPath, subject = "/pods", "/namespaces/default/pods/web", "1 pod (default/web)"
			}
			output, err := runDoctor(t, clustertest.Responses{
				metricsPath + listPath:   clustertest.NewList(),
				metricsPath + objectPath: clustertest.NewError(http.StatusNotFound, serverMessage, test.code),
			})
			clustertest.AssertContains(t, output, fmt.Sprintf("%s %s no usage for %s: %s", test.expectedStatus, test.component, subject, test.expectedMessage))
			if (err != nil) != (test.expectedStatus == Broken) {
				t.Errorf("expected an error only for status %s, actual %v", Broken, err)
			}
		})
	}
}
