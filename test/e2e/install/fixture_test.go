package install

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
	"github.com/plimsoll-k8s/plimsoll/test/traffic"
)

const workloadPodCount = 30

// chartFixture is the rendered chart in a dedicated cluster. Processes with the Deployment's flags replace its pods.
type chartFixture struct {
	helmFixture

	manifestPath string
	flags        []string
	replicas     []*sandbox.Server
	listPods     func(context.Context) error
}

// newChartFixture applies the chart, and runs a Deployment named web in the default namespace. It starts no replica.
func newChartFixture(t *testing.T, helmFlags ...string) *chartFixture {
	t.Helper()
	cluster := sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.NoRBAC, Nodes: sandbox.NewNodeSpecs(3), Controllers: []string{"deployment", "replicaset"}})
	f := &chartFixture{helmFixture: newHelmFixture(t, cluster), listPods: traffic.NewPodListRequest(cluster.Client, "default", workloadPodCount)}
	web := sandbox.NewDeployment("default", "web", workloadPodCount, sandbox.NewContainer("app", sandbox.NewResourceList("100m", ""), nil))
	_, err := cluster.Client.AppsV1().Deployments("default").Create(t.Context(), web, metav1.CreateOptions{})
	sandboxtest.RequireNoError(t, err)

	objects := parseManifests(t, f.renderChart(append(helmFlags, fmt.Sprintf("--set=service.port=%d", cluster.ServicePort()))...))
	f.flags = listSandboxFlags(t, objects)
	delete(objects, "Deployment/metrics-server")
	delete(objects, "Service/metrics-server")
	f.manifestPath = f.writeManifests(objects)
	f.applyManifests()
	f.RunKubectl("rollout", "status", "deployment/web", "--timeout="+sandboxtest.WaitTimeout.String())
	return f
}

// writeManifests returns the path of a temporary file that contains objects.
func (f helmFixture) writeManifests(objects manifestSet) string {
	f.Helper()
	var documents []string
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		f.RequireNoError(err)
		documents = append(documents, string(document))
	}
	return f.WriteTempFile(strings.Join(documents, "---\n"))
}

func (f *chartFixture) applyManifests(flags ...string) {
	f.Helper()
	f.RunKubectl(append([]string{"apply", "--filename=" + f.manifestPath}, flags...)...)
}

// startReplicas starts count replicas concurrently and waits until the Metrics API responds.
func (f *chartFixture) startReplicas(replicaCount int) {
	f.Helper()
	for range replicaCount {
		f.replicas = append(f.replicas, sandboxtest.LaunchServer(f.T, f.Cluster, sandbox.ServerOptions{Flags: f.flags, HasOwnCertificate: true, IsUnregistered: true}))
	}
	ctx, cancel := context.WithTimeout(f.Context(), sandboxtest.WaitTimeout)
	defer cancel()
	for _, replica := range f.replicas {
		f.RequireNoError(replica.WaitUntilReady(ctx))
	}
	// An ExternalName Service has no endpoint updates to reset kube-apiserver's backoff, so update the APIServices.
	f.RunKubectl("annotate", "--overwrite", "apiservice", "--selector=app.kubernetes.io/component=api-service", fmt.Sprint("replicas=", len(f.replicas)))
	f.WaitUntil(func() error { return f.listPods(f.Context()) })
}

// listSandboxFlags returns the Deployment's flags, without those that the sandbox sets, and with a short resolution.
func listSandboxFlags(t *testing.T, objects manifestSet) []string {
	t.Helper()
	flags := convertManifest[appsv1.Deployment](t, objects, "Deployment/metrics-server").Spec.Template.Spec.Containers[0].Args
	return append(slices.DeleteFunc(flags, func(flag string) bool {
		return strings.HasPrefix(flag, "--secure-port=") || strings.HasPrefix(flag, "--cert-dir=")
	}), "--metric-resolution=1s")
}
