package e2e

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestServerIgnoresIdentityHeadersWithoutProxyCertificate(t *testing.T) {
	f := newParallelFixture(t)
	unauthorized, err := f.Cluster.NewUserConfig("unauthorized")
	f.RequireNoError(err)
	for caller, api := range map[string]metricsClient{
		"anonymous":                      f.newClientsByRoute(f.Cluster.NewAnonymousConfig())["directly"],
		"a user with a valid credential": f.newClientsByRoute(unauthorized)["directly"],
	} {
		for _, path := range []string{"/apis/metrics.k8s.io/v1beta1/pods", "/metrics", "/debug/pprof/cmdline"} {
			err := api.rest.Get().AbsPath(path).SetHeader("X-Remote-User", "admin").SetHeader("X-Remote-Group", "system:masters").Do(t.Context()).Error()
			if !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
				t.Errorf("%s, %s: actual %v, expected 401 or 403", caller, path, err)
			}
		}
	}
}
