package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func (f *metricsFixture) patchNodeStatus(node *fleet.Node, status string) {
	f.Helper()
	_, err := f.Cluster.Client.CoreV1().Nodes().Patch(f.Context(), node.Name, types.MergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
	f.RequireNoError(err)
}

// filterRequests returns a fault that responds with 404 to requests for which isAllowed is false.
func filterRequests(isAllowed func(*http.Request) bool) fleet.Fault {
	return func(w http.ResponseWriter, r *http.Request, healthy http.Handler) {
		if !isAllowed(r) {
			healthy = http.NotFoundHandler()
		}
		healthy.ServeHTTP(w, r)
	}
}

// getStartupError returns the output of a server that is expected to exit with an error because of flags.
func (f *metricsFixture) getStartupError(flags ...string) string {
	f.Helper()
	replica := f.launchReplica(flags...)
	select {
	case <-replica.Done():
	case <-time.After(sandboxtest.WaitTimeout):
		f.Fatal("the server is still running")
	}
	if replica.Wait() == nil {
		f.Error("expected a non-zero exit status, actual 0")
	}
	return replica.ReadLog()
}

func TestScraperAppliesKubeletConnectionOptions(t *testing.T) {
	t.Parallel()
	otherCA, err := pki.NewAuthority("other")
	sandboxtest.RequireNoError(t, err)
	clientCert, err := sharedCluster.CA.IssueClientCert("scraper", "system:masters")
	sandboxtest.RequireNoError(t, err)
	dir := t.TempDir()
	sandboxtest.RequireNoError(t, otherCA.Write(filepath.Join(dir, "other")))
	sandboxtest.RequireNoError(t, clientCert.Write(filepath.Join(dir, "user")))

	for name, test := range map[string]struct {
		node fleet.NodeSpec
		// status is a patch for the node's status. PORT in flags is replaced with the kubelet's port.
		status, flags string
		// isAllowed is an additional condition that the kubelet requires of a request.
		isAllowed func(*http.Request) bool
	}{
		"unknown CA without verification": {node: fleet.NodeSpec{Authority: otherCA}, flags: "--kubelet-insecure-tls"},
		"separate kubelet CA":             {node: fleet.NodeSpec{Authority: otherCA}, flags: "--kubelet-certificate-authority=" + dir + "/other.crt"},
		"a client certificate": {
			flags:     "--kubelet-client-certificate=" + dir + "/user.crt --kubelet-client-key=" + dir + "/user.key",
			isAllowed: func(r *http.Request) bool { return len(r.TLS.VerifiedChains) > 0 },
		},
		"plain HTTP, without credentials": {
			node:      fleet.NodeSpec{IsPlainHTTP: true},
			flags:     "--deprecated-kubelet-completely-insecure",
			isAllowed: func(r *http.Request) bool { return r.Header.Get("Authorization") == "" },
		},
		"--kubelet-port when the node status has no port": {status: `{"daemonEndpoints":{"kubeletEndpoint":{"Port":0}}}`, flags: "--kubelet-port=PORT"},
		"--kubelet-port when the node status port is disabled": {
			status: fmt.Sprintf(`{"daemonEndpoints":{"kubeletEndpoint":{"Port":%d}}}`, sharedCluster.Fleet.Nodes()[0].Port),
			flags:  "--kubelet-port=PORT --kubelet-use-node-status-port=false",
		},
		"preferred address type": {
			flags:     "--kubelet-preferred-address-types=Hostname",
			isAllowed: func(r *http.Request) bool { return strings.HasPrefix(r.Host, "localhost:") },
		},
		"fallback when the first address is unreachable": {
			status: `{"addresses":[{"type":"InternalIP","address":"::1"},{"type":"ExternalIP","address":"127.0.0.1"}]}`,
		},
		"the path in the node's annotation": {
			node: fleet.NodeSpec{MetricsPath: "/custom-path", Annotations: map[string]string{"metrics.k8s.io/resource-metrics-path": "/custom-path"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			node := f.AddNode(test.node)
			f.addPod("web", node)
			if test.status != "" {
				f.patchNodeStatus(node, test.status)
			}
			if test.isAllowed != nil {
				node.SetFault(filterRequests(test.isAllowed))
			}
			api := f.newMetricsClient(f.startReplica(strings.Fields(strings.ReplaceAll(test.flags, "PORT", fmt.Sprint(node.Port)))...).Config())
			f.WaitUntil(api.hasPodUsage("web", "300m", "96Mi"))
			f.WaitUntil(api.matchesNodeUsage(node))
		})
	}
}

func TestUnselectedNodesAreNeitherScrapedNorListed(t *testing.T) {
	f := newParallelFixture(t)
	selected, other := f.AddNode(fleet.NodeSpec{}), f.AddNode(fleet.NodeSpec{})
	replica := f.startReplica("-l", "kubernetes.io/hostname="+selected.Name)
	api := f.newMetricsClient(replica.Config())
	f.WaitUntil(api.matchesNodeUsage(selected))

	list, err := api.nodes.List(t.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	if len(list.Items) != 1 {
		t.Errorf("actual %d nodes, expected only the selected one", len(list.Items))
	}
	f.RequireNoError(api.isNodeMissing(other, "")())
	metrics, err := replica.FetchMetrics(t.Context())
	f.RequireNoError(err)
	if scraped := metrics["metrics_server_kubelet_last_request_time_seconds"].GetMetric(); len(scraped) != 1 {
		t.Errorf("scraped %v, expected only the selected node", scraped)
	}
}

func TestServerReportsAllInvalidFlags(t *testing.T) {
	f := newParallelFixture(t)
	output := f.getStartupError("--metric-resolution=10ms", "--kubelet-insecure-tls",
		"--kubelet-certificate-authority="+f.Cluster.CAFile(), "--kubelet-client-key="+f.Cluster.CAFile())
	f.AssertContains(output, "--metric-resolution", "--kubelet-insecure-tls", "--kubelet-certificate-authority", "--kubelet-client-certificate")
}

func TestVersionFlagPrintsBuildVersion(t *testing.T) {
	f := newParallelFixture(t)
	replica := f.launchReplica("--version")
	f.RequireNoError(replica.Wait())
	// A Kubernetes library logs this line on initialization in every binary that is built with -race.
	output := regexp.MustCompile(`^I.* Data race detection enabled\n`).ReplaceAllString(replica.ReadLog(), "")
	if !regexp.MustCompile(`^[^\n$]+\n$`).MatchString(output) || strings.Contains(output, "v0.0.0-master") {
		t.Errorf("--version printed %q, expected one line with this build's version", output)
	}
}

func TestServerWritesAuditLogAndShutsDownGracefully(t *testing.T) {
	f := newParallelFixture(t)
	policy, auditLogPath := filepath.Join(t.TempDir(), "policy.yaml"), filepath.Join(t.TempDir(), "audit.log")
	f.RequireNoError(os.WriteFile(policy, []byte("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]"), 0o600))
	options := f.buildReplicaOptions("--audit-policy-file="+policy, "--audit-log-path="+auditLogPath, "--logging-format=json", "--v=2", "--profiling=false")
	options.HasOwnCertificate = true
	replica := sandboxtest.StartServer(t, f.Cluster, options)

	// An open watch must not block the shutdown.
	watch, err := f.newMetricsClient(replica.ConfigAs("auditor", "system:masters")).pods.Watch(t.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	defer watch.Stop()
	if _, err := replica.Get(t.Context(), "/debug/pprof/"); err == nil {
		t.Error("profiles are served despite --profiling=false")
	}
	if err := replica.Stop(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}

	auditLog, err := os.ReadFile(auditLogPath)
	f.RequireNoError(err)
	f.AssertContains(string(auditLog), `"username":"auditor"`, `"verb":"watch"`, `"apiGroup":"metrics.k8s.io"`)
	f.AssertContains(replica.ReadLog(), `"msg":`)
}

func TestKubeletCAIsReloaded(t *testing.T) {
	f := newParallelFixture(t)
	rotatedCA, err := pki.NewAuthority("next")
	f.RequireNoError(err)
	caPath := filepath.Join(t.TempDir(), "ca.crt")
	f.RequireNoError(os.WriteFile(caPath, f.Cluster.CA.Cert, 0o600))
	node := f.AddNode(fleet.NodeSpec{Authority: rotatedCA})
	api := f.newMetricsClient(f.launchReplica("--kubelet-certificate-authority=" + caPath).Config())
	f.WaitUntil(api.isNodeMissing(node, "certificate is not trusted"))

	f.RequireNoError(os.WriteFile(caPath, rotatedCA.Cert, 0o600))
	f.WaitUntil(api.matchesNodeUsage(node))
}

func TestScraperSendsKubeletServiceAccountToken(t *testing.T) {
	f := newParallelFixture(t)
	f.RunKubectl("create", "serviceaccount", "scraper")
	f.DeleteOnCleanup("clusterrolebinding", f.Namespace)
	f.RunKubectl("create", "clusterrolebinding", f.Namespace, "--clusterrole=system:metrics-server", "--serviceaccount="+f.Namespace+":scraper")
	f.RunKubectl("create", "role", "tokens", "--verb=create", "--resource=serviceaccounts/token")
	f.RunKubectl("create", "rolebinding", "tokens", "--role=tokens", "--serviceaccount="+sandbox.ServerNamespace+":"+sandbox.ServerName)
	node := f.AddNode(fleet.NodeSpec{})
	node.SetFault(filterRequests(func(r *http.Request) bool {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		review, err := f.Cluster.Client.AuthenticationV1().TokenReviews().Create(r.Context(),
			&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
		return err == nil && review.Status.User.Username == "system:serviceaccount:"+f.Namespace+":scraper"
	}))
	f.WaitUntil(f.newMetricsClient(f.startReplica("--kubelet-service-account=" + f.Namespace + "/scraper").Config()).matchesNodeUsage(node))
}

func TestAutoscalingRequiresKubeletServiceAccount(t *testing.T) {
	f := newParallelFixture(t)
	f.AssertContains(f.getStartupError("--horizontal-autoscaling=own"), "--horizontal-autoscaling=own", "--kubelet-service-account")
}

func TestPositionalArgumentsAreIgnoredAndLogged(t *testing.T) {
	f := newParallelFixture(t)
	untrusted, err := pki.NewAuthority("untrusted")
	f.RequireNoError(err)
	node := f.AddNode(fleet.NodeSpec{Authority: untrusted})
	replica := f.startReplica("/metrics-server", "--kubelet-insecure-tls", "false")
	f.WaitUntil(f.newMetricsClient(replica.Config()).matchesNodeUsage(node))
	f.AssertContains(replica.ReadLog(), `arguments=["/metrics-server","false"]`, "--kubelet-insecure-tls is true", "--kubelet-insecure-tls=false")
}
