package podscraper

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// Override holds the parts of an endpoint that an autoscaler sets. An empty field defers to the pod.
type Override struct {
	// Port is a number or the name of a container port.
	Port         string
	Path, Scheme string
}

const portRemedy = "name a container port metrics, or set the pod's annotation prometheus.io/port " +
	"or the autoscaler's annotation autoscaling.plimsoll.dev/metrics-port"

// forbiddenPrefixes lists the reserved and cloud metadata addresses that are neither link-local nor multicast.
var forbiddenPrefixes = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("255.255.255.255/32"),
	netip.MustParsePrefix("100.100.100.200/32"),     // Alibaba Cloud
	netip.MustParsePrefix("168.63.129.16/32"),       // Azure
	netip.MustParsePrefix("192.0.0.192/32"),         // Oracle Cloud
	netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle Cloud
	netip.MustParsePrefix("fd00:ec2::/64"),          // AWS
	netip.MustParsePrefix("fd20:ce::254/128"),       // Google Cloud
}

// BuildURL returns the URL of pod's metrics. Its host is always the pod's own IP.
func BuildURL(pod *inventory.Pod, override Override) (string, error) {
	endpoint := pod.Endpoint
	if endpoint == nil {
		return "", errors.New("the pod has no IP; check that it is running")
	}
	ip, annotations := endpoint.IP(), endpoint.Annotations()
	if isForbiddenIP(ip) {
		return "", fmt.Errorf("the pod's IP %s is a link-local, unspecified, multicast or cloud metadata address, "+
			"which is never scraped; check the pod's status.podIP and the network plugin", ip)
	}
	port, err := selectPort(endpoint, cmp.Or(strings.TrimSpace(override.Port), annotations.Port))
	if err != nil {
		return "", err
	}
	scheme := cmp.Or(strings.TrimSpace(override.Scheme), annotations.Scheme, "http")
	if scheme = strings.TrimSuffix(strings.ToLower(scheme), "://"); scheme != "http" && scheme != "https" {
		return "", fmt.Errorf("the metrics scheme %s is invalid; use http or https", quoteText(scheme))
	}
	path := cmp.Or(strings.TrimSpace(override.Path), annotations.Path, "/metrics")
	if len(path) > inventory.MaxEndpointAnnotationBytes {
		return "", fmt.Errorf("the metrics path %s is too long; use at most %d bytes", quoteText(path), inventory.MaxEndpointAnnotationBytes)
	}
	// The slash ends the authority, so path cannot change the host.
	parsed, err := url.Parse(scheme + "://" + netip.AddrPortFrom(ip, port).String() + "/" + strings.TrimLeft(path, "/"))
	if err != nil {
		return "", fmt.Errorf("the metrics path %s is invalid; remove control characters, and write %% as %%25", quoteText(path))
	}
	parsed.Fragment, parsed.RawQuery = "", escapeQuery(parsed.RawQuery)
	return parsed.String(), nil
}

func isForbiddenIP(ip netip.Addr) bool {
	return ip.IsUnspecified() || ip.IsLinkLocalUnicast() || ip.IsMulticast() ||
		slices.ContainsFunc(forbiddenPrefixes, func(prefix netip.Prefix) bool { return prefix.Contains(ip) })
}

// escapeQuery percent-encodes the spaces and non-ASCII bytes that url.Parse leaves in a query.
func escapeQuery(query string) string {
	var escaped []byte
	for _, character := range []byte(query) {
		if character <= ' ' || character > '~' {
			escaped = fmt.Appendf(escaped, "%%%02X", character)
		} else {
			escaped = append(escaped, character)
		}
	}
	return string(escaped)
}

// selectPort resolves configuredPort, which is a number, a container port's name, or empty for the default.
func selectPort(endpoint *inventory.PodEndpoint, configuredPort string) (uint16, error) {
	if configuredPort == "" {
		return selectDefaultPort(endpoint)
	}
	if number, err := strconv.ParseUint(strings.TrimPrefix(configuredPort, ":"), 10, 16); err == nil && number > 0 {
		return uint16(number), nil
	}
	if number, isFound := findNamedPort(endpoint, configuredPort); isFound {
		return number, nil
	}
	return 0, fmt.Errorf("the metrics port %s is neither a number from 1 to 65535 nor the name of a TCP port of the pod; %s",
		quoteText(configuredPort), portRemedy)
}

func selectDefaultPort(endpoint *inventory.PodEndpoint) (uint16, error) {
	for _, name := range []string{"metrics", "http-metrics"} {
		if number, isFound := findNamedPort(endpoint, name); isFound {
			return number, nil
		}
	}
	if strings.EqualFold(endpoint.Annotations().Scrape, "false") {
		return 0, errors.New(`the pod has prometheus.io/scrape: "false" and names no metrics port; ` + portRemedy)
	}
	var numbers []uint16
	for _, number := range endpoint.Ports() {
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	if numbers = slices.Compact(numbers); len(numbers) != 1 {
		return 0, fmt.Errorf("the pod declares %d TCP ports and names no metrics port; %s", len(numbers), portRemedy)
	}
	return numbers[0], nil
}

func findNamedPort(endpoint *inventory.PodEndpoint, portName string) (uint16, bool) {
	for name, number := range endpoint.Ports() {
		if strings.EqualFold(name, portName) {
			return number, true
		}
	}
	return 0, false
}
