package inventory

import (
	"iter"
	"net/netip"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// MaxEndpointAnnotationBytes bounds a prometheus.io annotation. A longer value is stored with one more byte, so that a
// reader can reject it.
const MaxEndpointAnnotationBytes = 1024

// PodEndpoint holds the pod fields that locate the application's metrics, in 24 bytes. Package podscraper interprets it.
type PodEndpoint struct {
	ip     [16]byte
	shared unique.Handle[sharedEndpointFields]
}

// sharedEndpointFields holds the interned fields that the pods of one workload usually share.
type sharedEndpointFields struct {
	annotations PrometheusAnnotations
	// "name=number," for each TCP port. The API server allows neither delimiter in a port name.
	ports string
}

// PrometheusAnnotations holds the values of a pod's prometheus.io annotations, without surrounding whitespace.
type PrometheusAnnotations struct {
	Scrape, Port, Path, Scheme string
}

// endpointPodFields lists the fields that NewPodEndpoint reads.
var endpointPodFields = PodFields{"ObjectMeta.Annotations=prometheus", "Spec.Containers,InitContainers.Ports,RestartPolicy", "Status.Phase,PodIP"}

// NewPodEndpoint returns nil if pod has no IP. A terminated pod has none: the IP in its status may now be another pod's.
func NewPodEndpoint(pod *corev1.Pod) *PodEndpoint {
	ip, err := netip.ParseAddr(pod.Status.PodIP)
	if err != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	getAnnotation := func(key string) string {
		value := strings.TrimSpace(pod.Annotations[key])
		return value[:min(len(value), MaxEndpointAnnotationBytes+1)]
	}
	return &PodEndpoint{ip: ip.As16(), shared: unique.Make(sharedEndpointFields{
		annotations: PrometheusAnnotations{
			Scrape: getAnnotation("prometheus.io/scrape"),
			Port:   getAnnotation("prometheus.io/port"),
			Path:   getAnnotation("prometheus.io/path"),
			Scheme: getAnnotation("prometheus.io/scheme"),
		},
		ports: encodeTCPPorts(&pod.Spec),
	})}
}

func encodeTCPPorts(spec *corev1.PodSpec) string {
	text := make([]byte, 0, 128)
	appendPorts := func(container *corev1.Container) {
		for _, port := range container.Ports {
			if port.Protocol == "" || port.Protocol == corev1.ProtocolTCP {
				text = append(append(text, port.Name...), '=')
				text = append(strconv.AppendInt(text, int64(port.ContainerPort), 10), ',')
			}
		}
	}
	for i := range spec.Containers {
		appendPorts(&spec.Containers[i])
	}
	for i := range spec.InitContainers {
		if container := &spec.InitContainers[i]; isSidecar(container) {
			appendPorts(container)
		}
	}
	return string(text)
}

// IP is the pod's primary IP. An IPv4-mapped address is returned as IPv4.
func (e *PodEndpoint) IP() netip.Addr { return netip.AddrFrom16(e.ip).Unmap() }

// Annotations returns the pod's prometheus.io annotations.
func (e *PodEndpoint) Annotations() PrometheusAnnotations { return e.shared.Value().annotations }

// Ports yields the name, possibly empty, and the number of each TCP port of the regular containers, then of the sidecars.
func (e *PodEndpoint) Ports() iter.Seq2[string, uint16] {
	return func(yield func(string, uint16) bool) {
		for pair := range strings.SplitSeq(e.shared.Value().ports, ",") {
			name, digits, _ := strings.Cut(pair, "=")
			if number, err := strconv.ParseUint(digits, 10, 16); err == nil && !yield(name, uint16(number)) {
				return
			}
		}
	}
}
