package plugin

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/podsummary"
	plugincluster "github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// summaryPodCount exceeds one page, below which the plugin reads no summary.
const summaryPodCount, summaryNodeCount = 1020, 5

// newSummaryPod returns one of six kinds of pod, three of each in a row.
func newSummaryPod(i int) *corev1.Pod {
	app := fmt.Sprintf("app-%03d", i/3)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprintf("%s-%d", app, i), Labels: map[string]string{"kind": fmt.Sprint(i / 3 % 6)},
			OwnerReferences: []metav1.OwnerReference{sandbox.NewOwnerReference("shop", app)},
		},
		Spec: corev1.PodSpec{
			NodeName:   sandbox.FormatNodeName(i % summaryNodeCount),
			Containers: []corev1.Container{sandbox.NewContainer("app", sandbox.NewResourceList("100m", "64Mi"), sandbox.NewResourceList("1", ""))},
		},
	}
	switch i / 3 % 6 {
	case 1:
		sidecar := sandbox.NewContainer("proxy", sandbox.NewResourceList("20m", ""), sandbox.NewResourceList("200m", "32Mi"))
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = []corev1.Container{sidecar, sandbox.NewContainer("migrate", sandbox.NewResourceList("300m", "1Gi"), nil)}
	case 2:
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: sandbox.NewResourceList("150m", "128Mi"), Limits: sandbox.NewResourceList("1", "256Mi")}
	case 3:
		pod.Spec.Overhead, pod.OwnerReferences = sandbox.NewResourceList("10m", "8Mi"), nil
	case 4:
		pod.Status.Phase = corev1.PodSucceeded
	case 5:
		// The pods of one workload differ, as after a resize.
		pod.Spec.Containers[0].Resources.Requests = sandbox.NewResourceList(fmt.Sprintf("%dm", 10+i%3), "")
	}
	return pod
}

func TestPodSummary(t *testing.T) {
	large := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(summaryNodeCount), Seed: func(yield func(runtime.Object) bool) {
		for i := 0; i < summaryPodCount && yield(newSummaryPod(i)); i++ {
		}
	}})
	sandboxtest.StartServer(t, large, sandbox.ServerOptions{Flags: []string{"--metric-resolution=2s"}})
	client, err := plugincluster.New(large.Config, "", false)
	sandboxtest.RequireNoError(t, err)

	t.Run("top prints the same as from whole pods", func(t *testing.T) {
		f := fixture.NewInNamespace(t, large, "")
		if _, isAvailable := client.FetchPodSummary(t.Context(), "shop", ""); !isAvailable {
			t.Fatal("the summary is not available")
		}
		for _, command := range []string{"pods -o wide", "pods --containers -l kind=1", "workloads"} {
			f.WaitUntil(func() error {
				arguments := strings.Fields("plimsoll top -n shop " + command)
				// A field selector makes the plugin list whole pods.
				return fixture.CheckEqual(command, f.RunKubectl(arguments...), f.RunKubectl(append(arguments, "--field-selector=spec.nodeName!=absent")...))
			})
		}
		allNodes := strings.Join(strings.Fields(f.RunKubectl("plimsoll", "top", "nodes", "-o", "wide", "--no-headers")), " ")
		// So does the name of a node.
		f.AssertContains(allNodes, strings.Join(strings.Fields(f.RunKubectl("plimsoll", "top", "nodes", "node-1", "-o", "wide", "--no-headers")), " "))
	})

	t.Run("doctor counts the running pods", func(t *testing.T) {
		f := fixture.NewInNamespace(t, large, "")
		f.WaitUntil(func() error {
			return fixture.CheckContains("doctor", f.RunKubectl("plimsoll", "doctor"), "usage for 852 running pods")
		})
	})

	t.Run("it requires the permission to list those pods", func(t *testing.T) {
		f := fixture.NewInNamespace(t, large, "shop")
		f.RunKubectl("create", "clusterrole", "metrics-only", "--verb=list", "--resource=pods.metrics.k8s.io")
		f.RunKubectl("create", "clusterrolebinding", "metrics-only", "--clusterrole=metrics-only", "--user=tenant")
		_, err := large.Client.RbacV1().Roles("shop").Create(t.Context(), &rbacv1.Role{
			ObjectMeta: metav1.ObjectMeta{Name: "pods"}, Rules: []rbacv1.PolicyRule{{Verbs: []string{"list"}, APIGroups: []string{""}, Resources: []string{"pods"}}},
		}, metav1.CreateOptions{})
		f.RequireNoError(err)
		f.RunKubectl("create", "rolebinding", "pods", "--role=pods", "--user=tenant")
		config, err := large.NewUserConfig("tenant")
		f.RequireNoError(err)
		list := func(path, mediaType string) error {
			return kubernetes.NewForConfigOrDie(config).Discovery().RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1", path).SetHeader("Accept", mediaType).Do(t.Context()).Error()
		}
		f.WaitUntil(func() error { return list("pods", runtime.ContentTypeJSON) }, func() error { return list("namespaces/shop/pods", podsummary.MediaType) })
		for _, path := range []string{"pods", "namespaces/default/pods"} {
			if err := list(path, podsummary.MediaType); !apierrors.IsForbidden(err) {
				t.Errorf("%s: expected Forbidden, actual %v", path, err)
			}
		}
	})
}
