package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
	"github.com/plimsoll-k8s/plimsoll/test/traffic"
)

// kustomizationFormat takes the path of the resources and the port of the sandbox's Service. The patches only route
// that Service to the local process, and keep a loaded machine from exceeding the webhook's timeout.
const kustomizationFormat = `
namespace: monitoring
resources: [%[1]q]
patches:
  - target: {kind: Service}
    patch: |
      - {op: replace, path: /spec, value: {type: ExternalName, externalName: 127.0.0.1}}
  - target: {kind: APIService}
    patch: |
      - {op: replace, path: /spec/service/port, value: %[2]d}
  - target: {kind: MutatingWebhookConfiguration}
    patch: |
      - {op: replace, path: /webhooks/0/clientConfig/service/port, value: %[2]d}
      - {op: replace, path: /webhooks/0/timeoutSeconds, value: 30}
      - {op: replace, path: /webhooks/1/clientConfig/service/port, value: %[2]d}
`

func TestKustomizationWithAnotherNamespaceRuns(t *testing.T) {
	t.Parallel()
	const namespace = "monitoring"
	cluster := sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.NoRBAC, Nodes: sandbox.NewNodeSpecs(1), Controllers: []string{"deployment", "replicaset"}})
	f := newHelmFixture(t, cluster)
	f.createDeployments(namespace, "web")
	f.RunKubectl("delete", "service", "metrics-server", systemNamespaceFlag)
	// The sandbox requests a token of this account, which has no permissions. The flags below replace that token.
	f.RunKubectl("create", "serviceaccount", "metrics-server", systemNamespaceFlag)

	manifests := f.renderKustomization("testdata/every-feature")
	if strings.Contains(manifests, "kube-system") {
		t.Fatalf("the kustomized objects contain kube-system:\n%s", manifests)
	}
	objects := parseManifests(t, manifests)
	deployment := convertManifest[appsv1.Deployment](t, objects, "Deployment/metrics-server")
	flags := expandNamespaceVariables(listSandboxFlags(t, objects), deployment)
	delete(objects, "Deployment/metrics-server")
	f.RequireNoError(cluster.ApplyFiles(t.Context(), f.writeManifests(objects)))

	config, err := cluster.NewServiceAccountConfig(t.Context(), namespace, deployment.Spec.Template.Spec.ServiceAccountName)
	f.RequireNoError(err)
	kubeconfig, err := cluster.WriteKubeconfig(config)
	f.RequireNoError(err)
	flags = append(flags, "--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig,
		"--vertical-autoscaling-interval=1s")
	sandboxtest.StartServer(t, cluster, sandbox.ServerOptions{Flags: flags, HasOwnCertificate: true, IsUnregistered: true})
	// An update resets kube-apiserver's backoff.
	f.RunKubectl("annotate", "apiservice", "--selector=app.kubernetes.io/component=api-service", "replicas=1")
	listPods := traffic.NewPodListRequest(cluster.Client, namespace, 1)
	f.WaitUntil(func() error { return listPods(f.Context()) })

	f.RequireNoError(cluster.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: web, namespace: %s}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, updatePolicy: {updateMode: Initial}}`, namespace)))
	pods, err := cluster.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	isMutated := func(serviceAccount string, expected bool) fixture.Check {
		return func() error {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "new", Labels: pods.Items[0].Labels, OwnerReferences: pods.Items[0].OwnerReferences}, Spec: pods.Items[0].Spec}
			pod.Spec.ServiceAccountName = serviceAccount
			pod, err := cluster.Client.CoreV1().Pods(namespace).Create(f.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			f.RequireNoError(err)
			return fixture.CheckEqual("the webhook mutated a pod of "+serviceAccount, pod.Annotations["vpaUpdates"] != "", expected)
		}
	}
	// A recommendation also shows that the server holds the Lease.
	f.WaitUntil(isMutated("default", true), isMutated("metrics-server", false))
}

// renderKustomization returns the objects of kustomizationFormat for the kustomization at resourcePath.
func (f helmFixture) renderKustomization(resourcePath string) string {
	f.Helper()
	directory, err := filepath.EvalSymlinks(f.TempDir())
	f.RequireNoError(err)
	resourcePath, err = filepath.Abs(resourcePath)
	f.RequireNoError(err)
	// kustomize rejects an absolute path.
	resourcePath, err = filepath.Rel(directory, resourcePath)
	f.RequireNoError(err)
	f.RequireNoError(os.WriteFile(filepath.Join(directory, "kustomization.yaml"), fmt.Appendf(nil, kustomizationFormat, resourcePath, f.Cluster.ServicePort()), 0o600))
	return f.RunKubectl("kustomize", directory)
}

// expandNamespaceVariables replaces each $(NAME) in flags that the downward API sets to the pod's namespace, as a kubelet does.
func expandNamespaceVariables(flags []string, deployment *appsv1.Deployment) []string {
	for _, variable := range deployment.Spec.Template.Spec.Containers[0].Env {
		if source := variable.ValueFrom; source != nil && source.FieldRef != nil && source.FieldRef.FieldPath == "metadata.namespace" {
			for i := range flags {
				flags[i] = strings.ReplaceAll(flags[i], "$("+variable.Name+")", deployment.Namespace)
			}
		}
	}
	return flags
}
