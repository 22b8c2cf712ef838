package fleet

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Annotations on a Deployment, ReplicaSet, StatefulSet, DaemonSet or ReplicationController. The quantity is divided
// evenly among the first containers of the workload's ready pods, and capped at their limits.
const (
	CPUDemand    = "sandbox.plimsoll.dev/cpu-demand"
	MemoryDemand = "sandbox.plimsoll.dev/memory-demand"
)

// Workload annotations for application metrics. With RequestRate or QueueDepth, each pod serves the Prometheus text
// format on its own IP: at prometheus.io/port, else at its port called metrics or http-metrics, else at its only port.
const (
	// RequestRate is the requests per second, divided evenly among the ready pods. They export RequestCounterName.
	RequestRate = "sandbox.plimsoll.dev/request-rate"
	// QueueDepth is a quantity that is divided evenly among the ready pods. They export it as QueueGaugeName.
	QueueDepth = "sandbox.plimsoll.dev/queue-depth"
	// PoissonSeed is an unsigned integer. It makes arrivals a Poisson process instead of evenly spaced.
	PoissonSeed = "sandbox.plimsoll.dev/poisson-seed"
	// FillerSeries is the number of constant series that each pod exports in addition.
	FillerSeries = "sandbox.plimsoll.dev/filler-series"
	// MetricsFault breaks the endpoint. It can also be set on a pod, where it takes precedence.
	MetricsFault = "sandbox.plimsoll.dev/metrics-fault"
)

// The values of MetricsFault.
const (
	// FaultFail responds with status 500.
	FaultFail = "fail"
	// FaultHang never responds.
	FaultHang = "hang"
	// FaultRefuse closes the port.
	FaultRefuse = "refuse"
)

// Pod annotations that set a constant usage, regardless of readiness. It is added to the pod's share of demand and
// capped at the limits. The value is a quantity for the first container ("250m"), or a list by container name
// ("app=250m,proxy=50m").
const (
	CPU    = "sandbox.plimsoll.dev/cpu"
	Memory = "sandbox.plimsoll.dev/memory"
	Swap   = "sandbox.plimsoll.dev/swap"
)

// Pod annotations that control the lifecycle.
const (
	// ReadyAfter is how long a container runs before it is ready. Raising it makes a ready pod unready.
	ReadyAfter = "sandbox.plimsoll.dev/ready-after"
	// StopAfter is how long a deleted pod keeps running, within its grace period. The default is 0.
	StopAfter = "sandbox.plimsoll.dev/stop-after"
	// Resize is the kubelet's response to in-place resizes: Deferred, Infeasible or Error. By default, a resize is
	// applied if it fits the node's allocatable resources.
	Resize = "sandbox.plimsoll.dev/resize"
	// ManualStatus, with any value, disables binding, status updates and final deletion for the pod. The kubelet reports
	// the containers that are running according to the status.
	ManualStatus = "sandbox.plimsoll.dev/manual-status"
)

// parseContainerQuantity returns the entry for container in a usage annotation, or nil if there is none.
func parseContainerQuantity(pod *corev1.Pod, annotation, container string) (*float64, error) {
	value, ok := pod.Annotations[annotation]
	if !ok {
		return nil, nil
	}
	for entry := range strings.SplitSeq(value, ",") {
		name, quantity, hasName := strings.Cut(entry, "=")
		if !hasName {
			name, quantity = pod.Spec.Containers[0].Name, entry
		}
		if strings.TrimSpace(name) == container {
			return parseQuantity(annotation, quantity)
		}
	}
	return nil, nil
}

func parseQuantity(annotation, value string) (*float64, error) {
	quantity, err := resource.ParseQuantity(strings.TrimSpace(value))
	if err != nil || quantity.Sign() < 0 {
		return nil, fmt.Errorf("annotation %s: %q is not a quantity such as 250m, 2 or 64Mi", annotation, value)
	}
	return new(quantity.AsApproximateFloat64()), nil
}

// parseDurationAnnotation returns the value of annotation, or fallback if it is absent or malformed.
func parseDurationAnnotation(pod *corev1.Pod, annotation string, fallback time.Duration) (time.Duration, error) {
	value, ok := pod.Annotations[annotation]
	if !ok {
		return fallback, nil
	}
	parsed, err := time.ParseDuration(strings.TrimSpace(value))
	if err != nil {
		return fallback, fmt.Errorf("annotation %s: %q is not a duration such as 30s", annotation, value)
	}
	return parsed, nil
}

// exporterSpec is how a workload's pods export application metrics.
type exporterSpec struct {
	workloadUID       types.UID
	hasQueue          bool
	poissonSeed       *uint64
	fillerSeriesCount int
	fault             string
}

// parseExporterSpec returns nil if the pods of workload export nothing. It omits a malformed annotation from the result.
func parseExporterSpec(workload metav1.Object) (*exporterSpec, error) {
	annotations := workload.GetAnnotations()
	_, hasRequests := annotations[RequestRate]
	_, hasQueue := annotations[QueueDepth]
	if !hasRequests && !hasQueue {
		return nil, nil
	}
	seed, seedErr := parseUintAnnotation(workload, PoissonSeed)
	seriesCount, seriesErr := parseUintAnnotation(workload, FillerSeries)
	return &exporterSpec{
		workloadUID:       workload.GetUID(),
		hasQueue:          hasQueue,
		poissonSeed:       seed,
		fillerSeriesCount: int(ptr.Deref(seriesCount, 0)),
		fault:             annotations[MetricsFault],
	}, errors.Join(seedErr, seriesErr)
}

func parseUintAnnotation(object metav1.Object, annotation string) (*uint64, error) {
	value, ok := object.GetAnnotations()[annotation]
	if !ok {
		return nil, nil
	}
	parsed, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("annotation %s: %q is not an unsigned integer", annotation, value)
	}
	return &parsed, nil
}

func parseMetricsFault(value string) (string, error) {
	switch value {
	case "", FaultFail, FaultHang, FaultRefuse:
		return value, nil
	default:
		return "", fmt.Errorf("annotation %s: %q is not %s, %s or %s", MetricsFault, value, FaultFail, FaultHang, FaultRefuse)
	}
}
