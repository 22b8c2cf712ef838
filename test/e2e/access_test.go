package e2e

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// newClientsByRoute returns one client that connects through kube-apiserver, and one that connects to the server's
// port, where the server itself must authenticate and authorize it.
func (f *metricsFixture) newClientsByRoute(config *rest.Config) map[string]metricsClient {
	direct := rest.CopyConfig(config)
	direct.Host = sharedServer.URL
	return map[string]metricsClient{"through kube-apiserver": f.newMetricsClient(config), "directly": f.newMetricsClient(direct)}
}

func TestServerRejectsUnauthorizedClients(t *testing.T) {
	f := newParallelFixture(t)
	unauthorized, err := f.Cluster.NewUserConfig("unauthorized")
	f.RequireNoError(err)
	invalidToken := f.Cluster.NewAnonymousConfig()
	invalidToken.BearerToken = "not-a-token"

	for caller, config := range map[string]*rest.Config{"anonymous": f.Cluster.NewAnonymousConfig(), "unauthorized": unauthorized, "invalid token": invalidToken} {
		for route, api := range f.newClientsByRoute(config) {
			for _, path := range []string{"/apis/metrics.k8s.io/v1beta1/pods", "/apis/metrics.k8s.io/v1/nodes", "/metrics"} {
				if err := api.rest.Get().AbsPath(path).Do(t.Context()).Error(); !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
					t.Errorf("%s, %s, %s: actual %v, expected 401 or 403", caller, route, path, err)
				}
			}
		}
	}

	kubeconfig, err := f.Cluster.WriteKubeconfig(unauthorized)
	f.RequireNoError(err)
	if _, err := f.Cluster.RunKubectl(t.Context(), "--kubeconfig", kubeconfig, "top", "nodes"); err == nil {
		t.Error("kubectl top succeeded for a user without RBAC permissions")
	} else {
		f.AssertContains(err.Error(), "Forbidden")
	}
}

func TestViewRoleIsLimitedToItsNamespace(t *testing.T) {
	f := newParallelFixture(t)
	f.addServedPods(f.AddNode(fleet.NodeSpec{}), "web")
	f.RunKubectl("create", "serviceaccount", "viewer")
	f.RunKubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--serviceaccount="+f.Namespace+":viewer")
	viewer, err := f.Cluster.NewServiceAccountConfig(t.Context(), f.Namespace, "viewer")
	f.RequireNoError(err)

	for route, api := range f.newClientsByRoute(viewer) {
		f.WaitUntil(api.hasPodUsage("web", "300m", "96Mi"))
		for scope, request := range map[string]*rest.Request{
			"another namespace": api.rest.Get().Resource("pods").Namespace(metav1.NamespaceSystem),
			"all namespaces":    api.rest.Get().Resource("pods"),
			"nodes":             api.rest.Get().Resource("nodes"),
		} {
			if err := request.Do(t.Context()).Error(); !apierrors.IsForbidden(err) {
				t.Errorf("%s, %s: actual %v, expected a 403", route, scope, err)
			}
		}
	}

	kubeconfig, err := f.Cluster.WriteKubeconfig(viewer)
	f.RequireNoError(err)
	f.assertTable(f.RunKubectl("--kubeconfig", kubeconfig, "top", "pods", "--no-headers"), "web ~300m 96Mi")
}
