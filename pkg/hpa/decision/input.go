package decision

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Input is the state of a scale target that one decision depends on.
type Input struct {
	Now time.Time
	// Replicas and StatusReplicas are spec.replicas and status.replicas of the target's scale subresource.
	Replicas, StatusReplicas int32
	// IsScaledToZero is set if the autoscaler, not a user, set Replicas to zero.
	IsScaledToZero bool
	// SelectorProblem is set if the target's selector is missing, invalid or ambiguous.
	SelectorProblem *Problem
	// Pods holds all pods that match the target's selector.
	Pods []Pod
	// AdapterResults has one entry per entry of spec.metrics. Only those of Pods, Object and External metrics are
	// read, so it may be nil if there are none.
	AdapterResults []AdapterResult
	// ForecastReplicas is the count that spec.forecast requires, or zero.
	ForecastReplicas int32
	// Pause is nil unless one applies at Now.
	Pause *v1alpha1.Pause
	// ResizePlan is zero unless the spec has preferredReplicas.
	ResizePlan ResizePlan
}

// Problem is the reason and message of a warning event or a failed condition.
type Problem struct {
	Reason, Message string
	// EventReason is the event's reason, if it differs from Reason.
	EventReason string
}

// AdapterResult is a response of the custom or external metrics API, in milli-units.
type AdapterResult struct {
	// RequestedAt is when the request was sent, on the local clock.
	RequestedAt time.Time
	// FirstUsedAt is when a decision first used the response, on the local clock.
	FirstUsedAt time.Time
	Err         error
	// ByPod holds a Pods metric, and Values the series of an Object or External one. For a streamed Object metric,
	// ByPod holds the pods of the sum.
	ByPod  map[string]int64
	Values []int64

	// IsStreamed is set if the values are updated as samples arrive, and not once per sync period. RequestedAt is then
	// the time of the oldest sample.
	IsStreamed bool
	// Uncertainty is the fraction of the values that may be noise.
	Uncertainty float64
	// PartialErr is set if the values lack a pod that failed, and IsIncomplete if they lack one that is not measured yet.
	PartialErr   error
	IsIncomplete bool
}

// Pod holds the pod fields that a decision reads.
type Pod struct {
	Name       string
	Phase      corev1.PodPhase
	IsDeleting bool
	// HasOtherOwner is set when the target does not control the pod.
	HasOtherOwner bool
	// StartTime is status.startTime.
	StartTime time.Time
	// Ready is the status of the Ready condition, or empty if the condition is absent.
	Ready               corev1.ConditionStatus
	ReadyTransitionTime time.Time
	// PodRequests are spec.resources.requests.
	PodRequests, Overhead resources.List
	// Containers are the main containers and native sidecars.
	Containers []Container
	// Usage.Containers is empty if the pod has no sample.
	Usage Usage
}

func (p *Pod) isReady() bool {
	return p.Phase == corev1.PodRunning && p.Ready == corev1.ConditionTrue
}

func (p *Pod) hasCrashedContainer() bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.HasCrashed })
}

// Container holds the container fields that a decision reads.
type Container struct {
	Name      string
	IsSidecar bool
	// HasCrashed is set when the pod is running and the container is not.
	HasCrashed bool
	// StartTime is when the running instance started, on the node's clock, or zero.
	StartTime time.Time
	Requests  resources.List
	// CPULimit is in millicores, or zero if there is none.
	CPULimit int64
}

// Usage is a pod's latest sample.
type Usage struct {
	// Timestamp is the end of the Window over which CPU usage was averaged, on the node's clock.
	Timestamp time.Time
	Window    time.Duration
	// ReceivedAt is when the sample was received, on the local clock.
	ReceivedAt time.Time
	Containers []ContainerUsage
}

// ContainerUsage is the resource usage of one container.
type ContainerUsage struct {
	Name string
	Used resources.List
}

// getMilliValue returns the named resource in milli-units, and whether list has it.
func getMilliValue(list resources.List, name corev1.ResourceName) (int64, bool) {
	switch k, ok := resources.ParseKind(name); {
	case !ok:
		return 0, false
	case k == resources.Memory:
		return list.Amounts[k] * 1000, list.Has[k]
	default:
		return list.Amounts[k], list.Has[k]
	}
}
