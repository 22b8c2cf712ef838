//go:build prometheus

package history

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestServerImportsAfterAnOutageAndARestart(t *testing.T) {
	var isAvailable atomic.Bool
	prometheusURL, err := url.Parse(prometheus.URL)
	sandboxtest.RequireNoError(t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isAvailable.Load() {
			httputil.NewSingleHostReverseProxy(prometheusURL).ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer proxy.Close()
	options := sandbox.ServerOptions{Flags: []string{
		"--metric-resolution=1s", "--vertical-autoscaling=recommend", "--vertical-autoscaling-interval=1s", "--prometheus-url=" + proxy.URL, sandbox.KubeletAccountFlag,
	}}
	server := sandboxtest.StartServer(t, cluster, options)

	fixture.NewInNamespace(t, cluster, "default").RunKubectl("create", "namespace", "shop")
	f := fixture.NewInNamespace(t, cluster, "shop")
	f.Name = "web"
	deployment := sandbox.NewDeployment(f.Namespace, f.Name, 1, sandbox.NewContainer("app", sandbox.NewResourceList("100m", "50Mi"), nil))
	deployment.Spec.Template.Annotations = map[string]string{fleet.CPU: "50m", fleet.Memory: "20Mi"}
	_, err = cluster.Client.AppsV1().Deployments(f.Namespace).Create(t.Context(), deployment, metav1.CreateOptions{})
	f.RequireNoError(err)
	vpaKind := vpav1.SchemeGroupVersion.WithKind("VerticalPodAutoscaler")
	f.Create(vpaKind, `spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, updatePolicy: {updateMode: "Off"}}`)

	var stored vpav1.VerticalPodAutoscalerCheckpoint
	hasImportState := func(expected checkpoint.ImportState) func() error {
		return func() error {
			checkpointFixture := f
			checkpointFixture.Name = "web-app"
			if err := checkpointFixture.Get(vpav1.SchemeGroupVersion.WithKind("VerticalPodAutoscalerCheckpoint"), &stored); err != nil {
				return err
			}
			return fixture.CheckEqual("import state", stored.Annotations[checkpoint.ImportAnnotation], string(expected))
		}
	}
	hasConditions := func(expected string) func() error {
		return func() error {
			var vpa vpav1.VerticalPodAutoscaler
			if err := f.Get(vpaKind, &vpa); err != nil {
				return err
			}
			var actual []string
			for _, c := range vpa.Status.Conditions {
				actual = append(actual, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
			}
			return fixture.CheckEqual("conditions", fmt.Sprint(actual), expected)
		}
	}
	f.WaitUntil(hasImportState(checkpoint.ImportPending), hasConditions("[RecommendationProvided=True/ FetchingHistory=True/ImportFailed LowConfidence=True/ShortHistory]"))

	f.RequireNoError(server.Stop())
	isAvailable.Store(true)
	sandboxtest.StartServer(t, cluster, options)
	f.WaitUntil(hasImportState(checkpoint.ImportComplete), hasConditions("[RecommendationProvided=True/]"))
	expectedHistory{8 * day, 500, 400}.assertMatches(t, &stored)
}
