// Package vertical tests vertical autoscaling against a real control plane.
//
// Tests that stop the server or change the whole cluster do not call t.Parallel.
package vertical

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// withoutWebhookLabel excludes a namespace from the webhook.
const withoutWebhookLabel = "without-webhook"

var (
	cluster *sandbox.Cluster
	// server is the current leader.
	server *sandbox.Server
)

func TestMain(m *testing.M) {
	smallNode := fleet.NodeSpec{Name: "small", Labels: map[string]string{"pool": "small"}, Allocatable: sandbox.NewResourceList("2", "4Gi")}
	smallNode.Taints = []corev1.Taint{{Key: "pool", Effect: corev1.TaintEffectNoSchedule}}
	sandboxtest.Main(m, sandbox.Options{
		Nodes:       append(sandbox.NewNodeSpecs(2), smallNode),
		Controllers: sandbox.ListWorkloadControllers(),
		RBAC: sandbox.RBACFromManifests("base/crds.yaml", "components.yaml", "features/vertical-recommend/crds.yaml",
			"features/vertical-recommend/rbac-vertical.yaml", "features/vertical-apply/rbac-vertical-apply.yaml"),
	}, func(ctx context.Context, started *sandbox.Cluster) (err error) {
		cluster = started
		if server, err = startServer(ctx, "apply"); err != nil {
			return err
		}
		return registerWebhook(ctx)
	})
}

func startServer(ctx context.Context, mode string) (*sandbox.Server, error) {
	return cluster.StartServer(ctx, sandbox.ServerOptions{Flags: []string{
		"--metric-resolution=1s", "--vertical-autoscaling=" + mode, "--vertical-autoscaling-interval=1s",
		sandbox.KubeletAccountFlag,
	}})
}

// registerWebhook installs the webhook configuration from the manifests and points it at the sandbox's Service.
func registerWebhook(ctx context.Context) error {
	if err := cluster.ApplyFiles(ctx, "../../../manifests/features/vertical-apply/webhook.yaml"); err != nil {
		return err
	}
	var patch []map[string]any
	addField := func(webhook int, path string, value any) {
		patch = append(patch, map[string]any{"op": "add", "path": fmt.Sprintf("/webhooks/%d/%s", webhook, path), "value": value})
	}
	for webhook := range 2 {
		addField(webhook, "clientConfig/service/port", cluster.ServicePort())
		addField(webhook, "clientConfig/caBundle", cluster.CA.Cert)
		addField(webhook, "timeoutSeconds", 30) // Prevents a timeout, which would fail open, under high CPU load.
		addField(webhook, "namespaceSelector", metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: withoutWebhookLabel, Operator: metav1.LabelSelectorOpDoesNotExist},
		}})
	}
	encoded, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().
		Patch(ctx, "metrics-server-vertical", types.JSONPatchType, encoded, metav1.PatchOptions{})
	if err == nil {
		_, err = server.WaitForWebhookPath(ctx, admission.PodsPath)
	}
	return err
}
