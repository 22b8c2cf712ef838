package install

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

func matchesPort(ports []networkingv1.NetworkPolicyPort, protocol corev1.Protocol, number int32) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(port networkingv1.NetworkPolicyPort) bool {
		return *port.Protocol == protocol && (port.Port == nil || port.Port.IntVal == number)
	})
}

// The sandbox has no network plugin, so this evaluates the rendered rules for a peer that no selector matches.
func TestNetworkPolicyAllowsRequiredTraffic(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	for values, allowsAnyPeer := range map[string]bool{
		"{enabled: true}": true,
		"{enabled: true, ingressFrom: [{ipBlock: {cidr: 10.0.0.0/24}}], egressTo: [{namespaceSelector: {}}]}": false,
	} {
		objects := parseManifests(t, f.renderChart("--set=containerPort=8443", f.writeValuesFlag("networkPolicy: "+values)))
		policy := convertManifest[networkingv1.NetworkPolicy](t, objects, "NetworkPolicy/metrics-server").Spec
		pod := convertManifest[appsv1.Deployment](t, objects, "Deployment/metrics-server").Spec.Template
		f.RequireNoError(fixture.CheckEqual("podSelector", labels.FormatLabels(policy.PodSelector.MatchLabels), labels.FormatLabels(pod.Labels)))
		allowsIngress := func(port int32) bool {
			return slices.ContainsFunc(policy.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
				return len(rule.From) == 0 && matchesPort(rule.Ports, corev1.ProtocolTCP, port)
			})
		}
		allowsEgress := func(protocol corev1.Protocol, port int32) bool {
			return slices.ContainsFunc(policy.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool {
				return len(rule.To) == 0 && matchesPort(rule.Ports, protocol, port)
			})
		}
		for traffic, test := range map[string]struct{ actual, expected bool }{
			"from kube-apiserver and Prometheus": {allowsIngress(8443), allowsAnyPeer},
			"from any peer to another port":      {allowsIngress(10250), false},
			"to kube-apiserver":                  {allowsEgress(corev1.ProtocolTCP, 6443), allowsAnyPeer},
			"to a kubelet":                       {allowsEgress(corev1.ProtocolTCP, 10250), allowsAnyPeer},
			"to a scraped pod or Prometheus":     {allowsEgress(corev1.ProtocolTCP, 9090), allowsAnyPeer},
			"to DNS":                             {allowsEgress(corev1.ProtocolUDP, 53) && allowsEgress(corev1.ProtocolTCP, 53), true},
			"to another UDP port":                {allowsEgress(corev1.ProtocolUDP, 123), false},
		} {
			f.RequireNoError(fixture.CheckEqual("with "+values+", traffic "+traffic+" is allowed", test.actual, test.expected))
		}
	}
}
