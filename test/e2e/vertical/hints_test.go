package vertical

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestApplyHintsAtQuotingOnlyForUnquotedOff(t *testing.T) {
	t.Parallel()
	const hint = "'Off' in quotes"
	for _, hasWebhook := range []bool{true, false} {
		t.Run(fmt.Sprintf("webhook=%t", hasWebhook), func(t *testing.T) {
			f := newParallelFixture(t)
			if !hasWebhook {
				f.RunKubectl("label", "namespace", f.Namespace, withoutWebhookLabel+"=true")
			}
			for field, policyFormat := range map[string]string{
				"updatePolicy.updateMode":          "updatePolicy: {updateMode: %s}",
				"resourcePolicy.containerPolicies": "resourcePolicy: {containerPolicies: [{containerName: app, mode: %s}]}",
			} {
				for _, test := range []struct {
					value            string
					isValid, hasHint bool
				}{
					{value: `Off`, hasHint: true},
					{value: `"Off"`, isValid: true},
					{value: `"false"`},
					{value: `0`},
					{value: `"'Off' in quotes, because YAML reads an unquoted Off as false"`},
				} {
					manifest := f.WriteTempFile("apiVersion: autoscaling.k8s.io/v1\nkind: VerticalPodAutoscaler\nmetadata: {name: web}\n" +
						"spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, " + fmt.Sprintf(policyFormat, test.value) + "}")
					_, err := cluster.RunKubectl(f.Context(), "apply", "--dry-run=server", "--namespace="+f.Namespace, "--filename="+manifest)
					if (err == nil) != test.isValid {
						t.Errorf("%s: %s: expected isValid=%t, actual error %v", field, test.value, test.isValid, err)
					} else if err != nil {
						f.AssertContains(err.Error(), field)
						if strings.Contains(strings.ReplaceAll(err.Error(), test.value+":", ""), hint) != test.hasHint {
							t.Errorf("%s: %s: expected hasHint=%t in: %v", field, test.value, test.hasHint, err)
						}
					}
				}
			}
		})
	}
}

func TestCRDDescribesQuantitySyntax(t *testing.T) {
	f := newParallelFixture(t)
	f.RunKubectl("label", "namespace", f.Namespace, withoutWebhookLabel+"=true")
	for quantity, isValid := range map[string]bool{"1Gi": true, "500m": true, "1GB": false, "a quantity such as 500m or 1Gi": false} {
		spec := f.formatVPA("Off", "resourcePolicy: {containerPolicies: [{containerName: app, minAllowed: {memory: "+quantity+"}}]}")
		_, err := f.TryCreate(vpaKind, spec, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if (err == nil) != isValid {
			t.Errorf("%s: expected isValid=%t, actual error %v", quantity, isValid, err)
		} else if err != nil {
			f.AssertContains(err.Error(), "minAllowed.memory", "(?:a quantity such as 500m or 1Gi)")
		}
	}
}

func TestWebhookDescribesQuantitySyntax(t *testing.T) {
	f := newParallelFixture(t)
	_, err := f.TryCreate(vpaKind, f.formatVPA("Off", "resourcePolicy: {containerPolicies: [{containerName: app, minAllowed: {memory: 1GB}}]}"), metav1.CreateOptions{})
	f.AssertContains(fmt.Sprint(err), "a quantity such as 500m or 1Gi")
}
