package sandbox

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

// RBAC sets up the server's ServiceAccount, kube-system/metrics-server, in a new cluster.
type RBAC func(context.Context, *Cluster) error

// DefaultRBAC grants the permissions of the default installation.
func DefaultRBAC(ctx context.Context, c *Cluster) error {
	return RBACFromManifests("base/crds.yaml", "components.yaml")(ctx, c)
}

// UpstreamRBAC grants only the permissions of kubernetes-sigs/metrics-server.
func UpstreamRBAC(ctx context.Context, c *Cluster) error { return c.Apply(ctx, upstreamRBACManifest) }

// upstreamRBACManifest is separate from manifests/, so that a permission added there does not change it.
//
//go:embed upstream-rbac.yaml
var upstreamRBACManifest []byte

// NoRBAC creates no objects.
func NoRBAC(context.Context, *Cluster) error { return nil }

// RBACFromManifests is RBACFromYAML for files under manifests/, such as "features/horizontal-all/rbac-horizontal-all.yaml".
func RBACFromManifests(files ...string) RBAC {
	return func(ctx context.Context, c *Cluster) error {
		root, err := programs.FindRepositoryRoot()
		if err != nil {
			return err
		}
		documents := make([][]byte, len(files))
		for i, file := range files {
			if documents[i], err = os.ReadFile(filepath.Join(root, "manifests", file)); err != nil {
				return err
			}
		}
		return RBACFromYAML(bytes.Join(documents, []byte("\n---\n")))(ctx, c)
	}
}

// RBACFromYAML applies the objects in manifests, such as a rendered chart, except those that run the server or route
// to it, which the sandbox replaces.
func RBACFromYAML(manifests []byte) RBAC {
	return func(ctx context.Context, c *Cluster) error {
		var filtered bytes.Buffer
		decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
		for {
			var object unstructured.Unstructured
			if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
				return c.Apply(ctx, filtered.Bytes())
			} else if err != nil {
				return fmt.Errorf("decoding the manifests: %w", err)
			}
			switch object.GetKind() {
			case "", "Deployment", "PodDisruptionBudget", "Service", "APIService", "MutatingWebhookConfiguration":
			default:
				if err := unstructured.UnstructuredJSONScheme.Encode(&object, &filtered); err != nil {
					return err
				}
			}
		}
	}
}
