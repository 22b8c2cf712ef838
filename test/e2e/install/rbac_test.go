package install

import (
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type resourceAttributes = authorizationv1.ResourceAttributes

func listPrivilegedActions() map[string]resourceAttributes {
	const system, secret = "kube-system", "metrics-server-serving-certificate"
	return map[string]resourceAttributes{
		"scale":      {Verb: "update", Group: "apps", Resource: "deployments", Subresource: "scale", Namespace: "default"},
		"HPA status": {Verb: "patch", Group: "autoscaling", Resource: "horizontalpodautoscalers", Subresource: "status", Namespace: "default"},
		"recommend":  {Verb: "patch", Group: "autoscaling.k8s.io", Resource: "verticalpodautoscalers", Subresource: "status", Namespace: "default"},
		"resize":     {Verb: "patch", Resource: "pods", Subresource: "resize", Namespace: "default"},
		"evict":      {Verb: "create", Resource: "pods", Subresource: "eviction", Namespace: "default"},
		"webhook":    {Verb: "patch", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations", Name: "metrics-server-vertical"},
		"Secret":     {Verb: "update", Resource: "secrets", Namespace: system, Name: secret},
		"APIService": {Verb: "patch", Group: "apiregistration.k8s.io", Resource: "apiservices", Name: "v1.metrics.k8s.io"},

		// No feature grants these permissions.
		"another Secret":     {Verb: "get", Resource: "secrets", Namespace: system, Name: "other"},
		"all Secrets":        {Verb: "list", Resource: "secrets", Namespace: system},
		"a new Secret":       {Verb: "create", Resource: "secrets", Namespace: system, Name: secret},
		"another APIService": {Verb: "patch", Group: "apiregistration.k8s.io", Resource: "apiservices", Name: "v1.apps"},
		"another webhook":    {Verb: "patch", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations", Name: "other"},
		"another Lease":      {Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: system, Name: "kube-scheduler"},
		"another token":      {Verb: "create", Resource: "serviceaccounts", Subresource: "token", Namespace: system, Name: "default"},
		"Deployment spec":    {Verb: "patch", Group: "apps", Resource: "deployments", Namespace: "default"},
	}
}

// listAllowedActions returns the sorted names of the privileged actions that account in kube-system may perform.
func (f helmFixture) listAllowedActions(account string) []string {
	f.Helper()
	var names []string
	for name, attributes := range listPrivilegedActions() {
		review, err := f.Cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(f.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:kube-system:" + account, ResourceAttributes: &attributes},
		}, metav1.CreateOptions{})
		f.RequireNoError(err)
		if review.Status.Allowed {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (f helmFixture) testRBAC() {
	f.Cleanup(f.uninstallRelease)
	for _, test := range []struct {
		flag     string
		expected []string
	}{
		{"--set=horizontalAutoscaling=all,verticalAutoscaling=apply", []string{"APIService", "HPA status", "Secret", "evict", "recommend", "resize", "scale", "webhook"}},
		{"--set=horizontalAutoscaling=own", []string{"APIService", "Secret", "scale"}},
		{"--set=horizontalAutoscaling=off,verticalAutoscaling=recommend", []string{"APIService", "Secret", "recommend"}},
		{"--set=horizontalAutoscaling=off", []string{"APIService", "Secret"}},
		{"--values=" + chartPath + "/profiles/read-only.yaml", nil},
	} {
		f.upgradeRelease(test.flag)
		f.WaitUntil(func() error {
			if actual := f.listAllowedActions("metrics-server"); !slices.Equal(actual, test.expected) {
				return fmt.Errorf("with %s the server may write %q, expected %q", test.flag, actual, test.expected)
			}
			return nil
		})
		if actual := f.listAllowedActions("metrics-server-kubelet"); actual != nil {
			f.Errorf("with %s the kubelet ServiceAccount may write %q", test.flag, actual)
		}
	}
}
