package doctor

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const (
	// expiryWarningPeriod is the remaining CA lifetime that triggers a warning. A managed certificate is renewed much
	// earlier.
	expiryWarningPeriod = 7 * 24 * time.Hour
	reinstallRemedy     = "Install the metrics server's chart or manifests again."
	// An unavailable APIService blocks the deletion of every namespace.
	orphanRemedy   = "If the server was removed on purpose, delete the APIServices of metrics.k8s.io, which block namespace deletion."
	caBundleRemedy = "Renew the server's certificate if it expires, and put its CA in the APIService's caBundle. " +
		"Only a running Plimsoll with a managed certificate does that itself, and its log has the cause if it fails."
)

// apiService holds the APIService fields that the checks read.
type apiService struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Version               string            `json:"version"`
		Service               *serviceReference `json:"service"`
		CABundle              []byte            `json:"caBundle"`
		InsecureSkipTLSVerify bool              `json:"insecureSkipTLSVerify"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type serviceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (s serviceReference) String() string { return s.Namespace + "/" + s.Name }

func (c *checker) formatLogHint() string {
	return fmt.Sprintf("See the server's log: kubectl -n %s logs service/%s", cmp.Or(c.service.Namespace, "kube-system"), cmp.Or(c.service.Name, "metrics-server"))
}

// checkRoute checks the route from the API server to the metrics server for each API version, and reports whether
// v1beta1 responds. Only v1beta1 is required, because every client supports it.
func (c *checker) checkRoute(ctx context.Context) bool {
	resource := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	var v1beta1Service, v1Service apiService
	switch err := c.client.GetJSON(ctx, resource, "", "v1beta1.metrics.k8s.io", &v1beta1Service); {
	case apierrors.IsNotFound(err):
		c.addFinding(APIService, Broken, "v1beta1.metrics.k8s.io is not registered", reinstallRemedy)
		return false
	case c.reportReadError(APIService, err):
		return c.reportProbeResult(c.probeMetricsAPI(ctx, "v1beta1"))
	case !c.checkAPIService(ctx, &v1beta1Service):
		return false
	}
	if err := c.client.GetJSON(ctx, resource, "", "v1.metrics.k8s.io", &v1Service); err == nil {
		initialCount := len(c.findings)
		if c.checkAPIService(ctx, &v1Service) {
			c.findings = c.findings[:initialCount] // Drop findings that duplicate those for v1beta1.
		}
	}
	return true
}

func (c *checker) checkAPIService(ctx context.Context, a *apiService) bool {
	if a.Spec.Service == nil {
		c.addFinding(APIService, Broken, a.Metadata.Name+" has no spec.service", reinstallRemedy)
		return false
	}
	c.service = *a.Spec.Service
	c.addFinding(APIService, OK, fmt.Sprintf("%s routes to Service %s", a.Metadata.Name, c.service), "")
	if !c.checkEndpoints(ctx) {
		return false
	}
	probeErr := c.probeMetricsAPI(ctx, a.Spec.Version)
	// The API server does not proxy to an unavailable APIService, and only the Available condition has the cause.
	if available := meta.FindStatusCondition(a.Status.Conditions, "Available"); probeErr != nil && available != nil && available.Status != metav1.ConditionTrue {
		probeErr = fmt.Errorf("%s: %s", available.Reason, available.Message)
	}
	return c.checkCertificate(a, probeErr) && c.reportProbeResult(probeErr)
}

// probeMetricsAPI sends a discovery request, which every user is authorized for and the API server proxies to the
// metrics server.
func (c *checker) probeMetricsAPI(ctx context.Context, version string) error {
	return c.client.Core.Discovery().RESTClient().Get().AbsPath("/apis/metrics.k8s.io", version).MaxRetries(0).Do(ctx).Error()
}

// checkEndpoints checks that the Service has a ready endpoint, and reports whether the remaining checks should run.
func (c *checker) checkEndpoints(ctx context.Context) bool {
	service, err := c.client.Core.CoreV1().Services(c.service.Namespace).Get(ctx, c.service.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		c.addFinding(Endpoints, Broken, fmt.Sprintf("Service %s does not exist", c.service), reinstallRemedy+" "+orphanRemedy)
		return false
	case c.reportReadError(Endpoints, err):
		return true
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		c.addFinding(Endpoints, OK, "the Service is an ExternalName alias for "+service.Spec.ExternalName, "")
		return true
	}
	c.serverLabels = service.Spec.Selector
	list, err := c.client.Core.DiscoveryV1().EndpointSlices(c.service.Namespace).List(ctx,
		metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + c.service.Name})
	if c.reportReadError(Endpoints, err) {
		return true
	}
	readyByAddressType := map[discoveryv1.AddressType]int{} // A dual-stack Service lists each pod twice.
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				readyByAddressType[slice.AddressType]++
			}
		}
	}
	readyCount := max(readyByAddressType[discoveryv1.AddressTypeIPv4], readyByAddressType[discoveryv1.AddressTypeIPv6])
	if readyCount == 0 {
		detail, remedy := c.diagnoseMissingEndpoints(ctx, service)
		c.addFinding(Endpoints, Broken, fmt.Sprintf("Service %s has no ready endpoint%s", c.service, detail), remedy)
		return false
	}
	c.addFinding(Endpoints, OK, fmt.Sprintf("%d ready", readyCount), "")
	return true
}

func (c *checker) diagnoseMissingEndpoints(ctx context.Context, service *corev1.Service) (detail, remedy string) {
	selector := labels.Set(service.Spec.Selector).String()
	pods, err := c.client.Core.CoreV1().Pods(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 1})
	switch {
	case err != nil || selector == "":
		return "", "Check the metrics server's pods."
	case len(pods.Items) == 0:
		return ": no pod has the labels " + selector, "Check the Deployment's replicas and events, and the Service's selector. " + orphanRemedy
	}
	diagnosis := diagnosePod(&pods.Items[0])
	return ": " + diagnosis.Message, diagnosis.Remedy
}

// checkCertificate checks a's TLS settings against probeErr, the result of probeMetricsAPI, and reports whether the
// remaining checks should run. The API server reports a verification failure only as text that contains "x509:".
func (c *checker) checkCertificate(a *apiService, probeErr error) bool {
	authorities, err := cert.ParseCertsPEM(a.Spec.CABundle)
	switch {
	case a.Spec.InsecureSkipTLSVerify:
		c.addFinding(Certificate, Warning, "the API server does not verify the metrics server (insecureSkipTLSVerify)",
			"Plimsoll's chart and manifests issue a certificate and enable verification.")
	case probeErr != nil && strings.Contains(cluster.FormatError(probeErr), "x509:"):
		c.addFinding(Certificate, Broken, fmt.Sprintf("the caBundle of %s does not verify the server's certificate: %s", a.Metadata.Name, cluster.FormatError(probeErr)), caBundleRemedy)
		return false
	case err != nil && len(a.Spec.CABundle) > 0:
		c.addFinding(Certificate, Broken, fmt.Sprintf("the caBundle of %s cannot be parsed: %v", a.Metadata.Name, err), caBundleRemedy)
		return false
	case probeErr != nil:
		c.addFinding(Certificate, Skipped, "the server was not reached", "")
	case len(authorities) == 0:
		c.addFinding(Certificate, OK, "verified by the API server's system roots", "")
	default:
		expiresAt := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
		status, remedy := OK, ""
		if time.Until(expiresAt) < expiryWarningPeriod {
			status, remedy = Warning, caBundleRemedy
		}
		c.addFinding(Certificate, status, "verified, by a CA that is valid until "+expiresAt.UTC().Format(time.DateOnly), remedy)
	}
	return true
}

func (c *checker) reportProbeResult(probeErr error) bool {
	if probeErr == nil {
		c.addFinding(MetricsAPI, OK, "reachable", "")
		return true
	}
	c.addFinding(MetricsAPI, Broken, cluster.FormatError(probeErr), "Check that the server is running. If it is, allow the control plane to reach its port: "+
		"check firewalls and network policies, or use the hostNetwork profile.")
	return false
}

func formatNames(names []string, noun string) string {
	return fmt.Sprintf("%s (%s)", terminal.FormatCount(len(names), noun), terminal.JoinTruncated(names, len(names)))
}
