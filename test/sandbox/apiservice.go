package sandbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
)

const metricsGroup = "metrics.k8s.io"

// APIServiceGVR returns the APIService resource, for Cluster.Dynamic.
func APIServiceGVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
}

// registerAPIServices applies the APIServices, and waits until kube-apiserver proxies them and lists them in
// discovery.
func (s *Server) registerAPIServices(ctx context.Context) error {
	versions := s.options.Versions
	if versions == nil {
		versions = []string{"v1beta1", "v1"}
	}
	if err := s.cluster.registerGroup(ctx, s.Process, metricsGroup, versions, s.options.HasOwnCertificate); err != nil {
		return err
	}
	return s.cluster.waitForResource(ctx, "pods."+metricsGroup)
}

// RegisterCustomMetricsAPIs applies the APIServices of custom.metrics.k8s.io, and with hasExternal that of
// external.metrics.k8s.io, and waits until kube-apiserver proxies them and lists them in discovery. A replica that
// serves them, with a certificate from Cluster.CA, must be in the Service.
func (c *Cluster) RegisterCustomMetricsAPIs(ctx context.Context, hasExternal bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	groups := map[string][]string{"custom.metrics.k8s.io": {"v1beta1", "v1beta2"}}
	if hasExternal {
		groups["external.metrics.k8s.io"] = []string{"v1beta1"}
	}
	for group, versions := range groups {
		if err := c.registerGroup(ctx, c.APIServer(), group, versions, false); err != nil {
			return err
		}
		if err := c.waitForGroupVersions(ctx, group, versions); err != nil {
			return err
		}
	}
	return nil
}

// registerGroup applies an APIService for each version, and waits until kube-apiserver proxies them or child exits.
func (c *Cluster) registerGroup(ctx context.Context, child *process.Process, group string, versions []string, skipsVerification bool) error {
	for _, version := range versions {
		apiService := c.buildAPIService(group, version, skipsVerification)
		_, err := c.Dynamic.Resource(APIServiceGVR()).Apply(ctx, apiService.GetName(), apiService,
			metav1.ApplyOptions{FieldManager: "sandbox", Force: true})
		if err != nil {
			return fmt.Errorf("registering %s: %w", apiService.GetName(), err)
		}
	}
	for _, version := range versions {
		err := child.WaitUntil(ctx, func(ctx context.Context) error {
			return c.Client.Discovery().RESTClient().Get().AbsPath("/apis", group, version).Do(ctx).Error()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// waitForGroupVersions waits until aggregated discovery lists each version, and none is stale.
func (c *Cluster) waitForGroupVersions(ctx context.Context, group string, versions []string) error {
	return c.APIServer().WaitUntil(ctx, func(context.Context) error {
		// Ignore the error, which may concern another group.
		_, lists, _ := c.Client.Discovery().ServerGroupsAndResources()
		for _, version := range versions {
			if !slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool { return list.GroupVersion == group+"/"+version }) {
				return fmt.Errorf("%s/%s is not in discovery", group, version)
			}
		}
		return nil
	})
}

func (c *Cluster) buildAPIService(group, version string, skipsVerification bool) *unstructured.Unstructured {
	spec := map[string]any{
		"group":                group,
		"version":              version,
		"groupPriorityMinimum": 100,
		"versionPriority":      100,
		"service":              map[string]any{"namespace": ServerNamespace, "name": ServerName, "port": c.ServicePort()},
	}
	if skipsVerification {
		spec["insecureSkipTLSVerify"] = true
	} else {
		spec["caBundle"] = c.CA.Cert
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": APIServiceGVR().GroupVersion().String(),
		"kind":       "APIService",
		"metadata": map[string]any{
			"name": version + "." + group,
			// An update triggers an immediate availability check, as an endpoint change would, bypassing the backoff.
			"annotations": map[string]any{"sandbox.plimsoll.dev/registered": time.Now().Format(time.RFC3339Nano)},
		},
		"spec": spec,
	}}
}
