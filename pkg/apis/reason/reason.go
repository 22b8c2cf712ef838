// Package reason defines the codes that explain why a pod or node has no usage. The server returns a code
// with each such 404, so that clients need not parse the message. The values are stable.
package reason

import (
	"cmp"
	"maps"
	"slices"
)

// CauseType is the metav1.CauseType of the entry in Status.Details.Causes whose Message is a Code.
const CauseType = "UsageUnavailable"

// Code identifies why a pod or node has no usage.
type Code string

// Scrape errors. These are also the values of the kind label of plimsoll_scrape_failures_total.
const (
	Unreachable  Code = "unreachable"
	Timeout      Code = "timeout"
	Certificate  Code = "certificate"
	WrongNode    Code = "wrong_node"
	Credentials  Code = "credentials"
	Unauthorized Code = "unauthorized"
	Forbidden    Code = "forbidden"
	NoEndpoint   Code = "no_endpoint"
	Redirected   Code = "redirect"
	BadStatus    Code = "bad_status"
	NoStatistics Code = "no_statistics"
	Truncated    Code = "cut_short"
	NotMetrics   Code = "not_metrics"
	TooLarge     Code = "too_large"
)

// Reasons other than a scrape error.
const (
	// Waiting means that the first scrape, or the second sample of a rate, is still pending.
	Waiting Code = "waiting"
	// NodeNotScraped means that the node does not exist or does not match --node-selector.
	NodeNotScraped Code = "node_not_scraped"
	// NotRunning means that the pod has no running container.
	NotRunning Code = "not_running"
	// NoNodeContainerStatistics means that the kubelet responds, but with no valid sample for any container.
	NoNodeContainerStatistics Code = "no_node_container_statistics"
	// NoContainerStatistics means that the kubelet omits a running container of this pod.
	NoContainerStatistics Code = "no_container_statistics"
	// InvalidSample means that the latest sample was rejected.
	InvalidSample Code = "invalid_sample"
	// Stale means that the usage expired because the kubelet returned no new sample.
	Stale Code = "stale"
)

const (
	endpointRemedy   = "Check that the port and path are those of a kubelet's /metrics/resource."
	statisticsRemedy = "Check the logs of the kubelet and the container runtime, that the kubelet uses the runtime's socket " +
		"and cgroup driver, and that the memory cgroup controller is enabled. Restarting the kubelet often helps."
)

type description struct{ summary, remedy string }

var scrapeErrors = map[Code]description{
	Unreachable: {"the kubelet is unreachable",
		"Check that the node is up, that firewalls let this pod reach the kubelet's port, and that --kubelet-preferred-address-types selects a routable address."},
	Timeout: {"the kubelet timed out",
		"Check the load on the node and its container runtime, or raise --kubelet-request-timeout."},
	Certificate: {"the kubelet's certificate is not trusted",
		"If it is self-signed, set serverTLSBootstrap in the kubelet's configuration and approve its request, " +
			"or pass its CA in --kubelet-certificate-authority. On a test cluster, --kubelet-insecure-tls turns verification off."},
	WrongNode: {"the responding kubelet could not be verified as this node",
		"Correct the node's addresses, or delete the Node if its machine no longer exists."},
	Credentials: {"the credentials for kubelets are not available",
		"Check the files that the --kubelet-* flags name, that --kubelet-service-account exists, and that the server may create its tokens."},
	Unauthorized: {"the kubelet returned 401 Unauthorized",
		"Enable webhook authentication on the kubelet, or set --kubelet-client-certificate and --kubelet-client-key."},
	Forbidden: {"the kubelet returned 403 Forbidden",
		"Grant get on nodes/metrics to the account that scrapes."},
	NoEndpoint: {"the kubelet has no such endpoint",
		"Check the kubelet's port, and the node's metrics.k8s.io/resource-metrics-path annotation."},
	Redirected: {"the kubelet returned a redirect",
		"Redirects are not followed, because they could leak the token. Put the final path in the node's metrics.k8s.io/resource-metrics-path annotation."},
	BadStatus:    {"the kubelet returned an error status", "See the kubelet's log."},
	NoStatistics: {"the kubelet cannot read its statistics", "See the logs of the kubelet and the container runtime."},
	Truncated:    {"the kubelet's response was truncated", "Check for kubelet restarts and for network errors."},
	NotMetrics:   {"the response is not resource metrics", endpointRemedy},
	TooLarge:     {"the response is too large", endpointRemedy},
}

var otherReasons = map[Code]description{
	Waiting:                   {"waiting for samples", "Try again in 30 s."},
	NodeNotScraped:            {"not scraped", "If that is not intended, widen the server's --node-selector."},
	NotRunning:                {"no container is running", "See kubectl describe pod."},
	NoNodeContainerStatistics: {"the node reports no container statistics", statisticsRemedy},
	NoContainerStatistics:     {"the kubelet reports no statistics for a running container", statisticsRemedy},
	InvalidSample:             {summary: "the kubelet's latest sample is invalid"},
	Stale:                     {summary: "the kubelet returns no new samples"},
}

// ListScrapeErrors returns the codes for which IsScrapeError is true, sorted.
func ListScrapeErrors() []Code { return slices.Sorted(maps.Keys(scrapeErrors)) }

// IsScrapeError reports whether c means that the node's last scrape failed.
func (c Code) IsScrapeError() bool {
	_, found := scrapeErrors[c]
	return found
}

// Summary describes c without addresses or other details. It is empty for an unknown code.
func (c Code) Summary() string { return cmp.Or(scrapeErrors[c], otherReasons[c]).summary }

// Remedy returns the corrective action for c. It is empty if c is unknown or has no specific remedy.
func (c Code) Remedy() string { return cmp.Or(scrapeErrors[c], otherReasons[c]).remedy }
