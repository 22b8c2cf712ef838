package plugin

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
)

const apiService = "v1beta1.metrics.k8s.io"

func (f pluginFixture) waitUntilHealthy() {
	f.Helper()
	f.waitForOutput("doctor", 0, "ok APIService", "ok Endpoints", "ok Certificate", "ok Metrics API", "ok Nodes", "ok Pods usage for 3 running pods", "ok Autoscalers")
}

func TestDoctorReportsBrokenComponent(t *testing.T) {
	f := newFixture(t)
	f.ApplyFile("testdata/service-without-pods.yaml")
	untrustedCA, err := pki.NewAuthority("untrusted")
	f.RequireNoError(err)
	closedPort, err := process.ReservePort()
	f.RequireNoError(err)
	defer closedPort.Release()
	apiServices := cluster.Dynamic.Resource(sandbox.APIServiceGVR())
	original, err := apiServices.Get(t.Context(), apiService, metav1.GetOptions{})
	f.RequireNoError(err)
	original.SetManagedFields(nil)
	original.SetResourceVersion("")
	original.SetUID("")

	for _, test := range []struct {
		name, spec string
		exitCode   int
		expected   []string
	}{
		{"no APIService", "", 1, []string{"broken APIService", "Remedy Install"}},
		{"no Service", `{"service":{"name":"missing"}}`, 1, []string{"broken Endpoints Service kube-system/missing does not exist"}},
		{"no pod", `{"service":{"name":"without-pods","port":443}}`, 1, []string{"broken Endpoints", "no pod has the labels app=nothing"}},
		{"a closed port", fmt.Sprintf(`{"service":{"port":%d}}`, closedPort.Number), 1, []string{"broken Metrics API", "connection refused", "firewalls"}},
		{"another CA", fmt.Sprintf(`{"caBundle":%q}`, base64.StdEncoding.EncodeToString(untrustedCA.Cert)), 1, []string{"broken Certificate", "x509"}},
		{"no verification", `{"caBundle":null,"insecureSkipTLSVerify":true}`, 0, []string{"warning Certificate"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.waitUntilHealthy()
			t.Cleanup(func() {
				f.RunKubectl("delete", "apiservice", apiService, "--ignore-not-found")
				original.SetAnnotations(map[string]string{"restored": time.Now().String()})
				_, err := apiServices.Create(f.Context(), original, metav1.CreateOptions{})
				f.RequireNoError(err)
			})
			if test.spec == "" {
				f.RunKubectl("delete", "apiservice", apiService)
			} else {
				f.RunKubectl("patch", "apiservice", apiService, "--type=merge", `--patch={"spec":`+test.spec+"}")
			}
			f.waitForOutput("doctor", test.exitCode, test.expected...)
		})
	}
	f.waitUntilHealthy()
	f.waitForOutput(fmt.Sprintf("doctor --server=https://%s", closedPort.Address()), 1, "broken API server", "connection refused")
}

func TestDoctorExplainsMissingNodeUsage(t *testing.T) {
	f := newFixture(t)
	untrustedCA, err := pki.NewAuthority("untrusted")
	f.RequireNoError(err)
	f.AddNode(fleet.NodeSpec{Name: "self-signed", Authority: untrustedCA})
	f.AddNode(fleet.NodeSpec{Name: "forbidden"}).SetFault(fleet.Fail(http.StatusForbidden))
	f.waitForOutput("doctor", 1, "ok Metrics API", "error: broken: Nodes\n",
		"1 node (self-signed): the kubelet's certificate is not trusted\nRemedy If it is self-signed",
		"1 node (forbidden): the kubelet returned 403 Forbidden\nRemedy Grant get on nodes/metrics")
	f.waitForOutput("doctor -o yaml", 1, "verdict: broken")
	f.waitForOutput("top node self-signed", 0, "self-signed - ", "certificate is not trusted")
}

func TestDoctorReportsNodeWithoutContainerStatistics(t *testing.T) {
	f := newFixture(t)
	node := f.AddNode(fleet.NodeSpec{Name: "no-statistics"})
	node.SetFault(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		now := time.Now().UnixMilli()
		fmt.Fprintf(w, "node_cpu_usage_seconds_total %d %d\nnode_memory_working_set_bytes 1e9 %d\n", now/1000, now, now)
	})
	f.RunKubectl("run", "unreported", "--image=web", `--overrides={"spec":{"nodeName":"no-statistics"}}`)
	f.DeleteOnCleanup("pod", "unreported")
	f.waitForOutput("doctor", 1, `broken Pods no usage for 1 pod (default/unreported): `, `node "no-statistics" reports no container statistics`, "Remedy Check the logs")
}

func TestDoctorFindsCompetingAutoscalers(t *testing.T) {
	f := newFixture(t)
	f.ApplyFile("testdata/competing-hpa.yaml")
	f.waitForOutput("doctor", 1, "broken Autoscalers ha/front and hpa/competing compete for Deployment/web in namespace default", "Observe")
}

func TestDoctorSkipsForbiddenChecks(t *testing.T) {
	f := newFixture(t)
	f.waitForOutput("doctor --as=unknown-user", 0, "skipped APIService", "ok Metrics API", "skipped Nodes", "skipped Autoscalers")
}
