package inventory

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Pod is the cached record of a pod. It is immutable once published.
type Pod struct {
	Meta
	UID types.UID
	// Containers holds the regular, then the init, then the ephemeral containers, each in spec order.
	Containers []Container
	// StartTime is when the kubelet acknowledged the pod, by the node's clock.
	StartTime Time
	// ReadyTransitionTime is the last transition of the Ready condition.
	ReadyTransitionTime Time
	// Extension is the result of Options.NewPodExtension, or nil.
	Extension *PodExtension
	// Endpoint is nil without Options.HasPodEndpoints, and while the pod has no IP.
	Endpoint *PodEndpoint
	// Usage is nil if the pod is not bound to a node, or the record is not from an Inventory.
	Usage *UsageRef
	// IsDeleting is set once the pod has a deletion timestamp.
	IsDeleting bool
	// IsStatic marks the mirror of a pod that the kubelet runs from a file.
	IsStatic bool
	// IsRunning is Phase() == PodRunning, stored inline because every scrape reads it.
	IsRunning bool
	// MayBeResizing is set if the containers' resources in effect may differ from those in the spec.
	MayBeResizing bool

	shared unique.Handle[sharedPodFields]
}

// sharedPodFields holds the interned fields that the pods of one workload usually share.
type sharedPodFields struct {
	namespace        unique.Handle[string]
	owner            Owner
	phase            corev1.PodPhase
	ready            corev1.ConditionStatus
	requests, limits resources.List
	overhead         resources.List
}

// Owner names the controller of an object.
type Owner struct {
	APIVersion, Kind, Name string
	UID                    types.UID
}

// Owner is the pod's controller, or the zero Owner if it has none.
func (p *Pod) Owner() Owner { return p.shared.Value().owner }

// Phase is the pod's phase.
func (p *Pod) Phase() corev1.PodPhase { return p.shared.Value().phase }

// Ready is the status of the Ready condition, or empty if the pod has no such condition.
func (p *Pod) Ready() corev1.ConditionStatus { return p.shared.Value().ready }

// Requests is the pod-level spec.resources.requests, not a sum over containers.
func (p *Pod) Requests() resources.List { return p.shared.Value().requests }

// Limits is the pod-level spec.resources.limits, not a sum over containers.
func (p *Pod) Limits() resources.List { return p.shared.Value().limits }

// Overhead is spec.overhead.
func (p *Pod) Overhead() resources.List { return p.shared.Value().overhead }

// HasSameSharedFields reports whether both pods have the same namespace, owner, phase, readiness, resources and container specs.
func (p *Pod) HasSameSharedFields(other *Pod) bool {
	return p.shared == other.shared && slices.EqualFunc(p.Containers, other.Containers, func(a, b Container) bool { return a.spec == b.spec })
}

// Container returns the container of that name, or nil.
func (p *Pod) Container(name string) *Container {
	for i := range p.Containers {
		if p.Containers[i].Name() == name {
			return &p.Containers[i]
		}
	}
	return nil
}

// ContainerKind is a container's role in its pod.
type ContainerKind uint8

// The kinds of container. A Sidecar is an init container with restartPolicy Always.
const (
	Regular ContainerKind = iota
	Sidecar
	Init
	Ephemeral
)

// Container is one container of a pod.
type Container struct {
	spec unique.Handle[containerSpec]
	// StartedAt is when the running instance began, by the node's clock, in whole seconds.
	StartedAt    Time
	RestartCount int32
	// IsRunning follows the container's status. Some virtual kubelets write none; then the regular
	// containers and sidecars of a Running pod count as running.
	IsRunning bool
}

type containerSpec struct {
	name             string
	kind             ContainerKind
	requests, limits resources.List
}

// Name is the container's name.
func (c *Container) Name() string { return c.spec.Value().name }

// Kind is the container's role.
func (c *Container) Kind() ContainerKind { return c.spec.Value().kind }

// Requests returns the container's resources.requests.
func (c *Container) Requests() resources.List { return c.spec.Value().requests }

// Limits returns the container's resources.limits.
func (c *Container) Limits() resources.List { return c.spec.Value().limits }

// inheritState is called before p is published. previous is the record that p replaces, or nil.
func (p *Pod) inheritState(previous *Pod) {
	if previous != nil && previous.UID == p.UID {
		p.Extension.inheritBoostEndTimes(previous.Extension)
	}
	if previous != nil && previous.UID == p.UID && previous.node == p.node {
		p.Usage = previous.Usage
	} else if p.NodeName() != "" {
		p.Usage = new(UsageRef)
	}
}

// recordPodFields lists the fields that NewPod reads.
var recordPodFields = PodFields{
	"ObjectMeta.Name,Namespace,UID,Labels,Annotations=mirror,Generation,CreationTimestamp,DeletionTimestamp,OwnerReferences",
	"Spec.NodeName,Resources,Overhead,EphemeralContainers",
	"Spec.Containers,InitContainers.Name,Resources,RestartPolicy",
	// The byte before Ready is its length, which excludes ContainersReady and PodReadyToStartContainers.
	"Status.Phase,StartTime,ObservedGeneration,Resize,Conditions=\x05Ready,Conditions=PodResize",
	"Status.ContainerStatuses,InitContainerStatuses,EphemeralContainerStatuses.Name,State,RestartCount",
}

// NewPod transforms pod into a record.
func NewPod(pod *corev1.Pod) *Pod {
	_, isStatic := pod.Annotations[corev1.MirrorPodAnnotationKey]
	record := &Pod{
		Meta:          newMeta(&pod.ObjectMeta, pod.Spec.NodeName),
		Containers:    newContainers(pod),
		IsDeleting:    pod.DeletionTimestamp != nil,
		IsStatic:      isStatic,
		IsRunning:     pod.Status.Phase == corev1.PodRunning,
		MayBeResizing: mayBeResizing(pod),
	}
	// One allocation for both is smaller, and separates them from the short-lived strings of the decoder.
	nameAndUID := pod.Name + string(pod.UID)
	record.Name, record.UID = nameAndUID[:len(pod.Name)], types.UID(nameAndUID[len(pod.Name):])
	if pod.Status.StartTime != nil {
		record.StartTime = NewTime(pod.Status.StartTime.Time)
	}
	shared := sharedPodFields{namespace: unique.Make(pod.Namespace), phase: pod.Status.Phase, overhead: resources.NewList(pod.Spec.Overhead)}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		shared.owner = Owner{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}
	}
	if r := pod.Spec.Resources; r != nil {
		shared.requests, shared.limits = resources.NewList(r.Requests), resources.NewList(r.Limits)
	}
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == corev1.PodReady {
			shared.ready, record.ReadyTransitionTime = c.Status, NewTime(c.LastTransitionTime.Time)
		}
	}
	record.shared = unique.Make(shared)
	record.Namespace = shared.namespace.Value()
	return record
}

// mayBeResizing reports whether the kubelet has announced a resize, or has not yet seen a change of the spec. Before
// Kubernetes 1.33, only status.resize announces one.
func mayBeResizing(pod *corev1.Pod) bool {
	return pod.Status.Resize != "" || pod.Generation > max(1, pod.Status.ObservedGeneration) ||
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress
		})
}

func newContainers(pod *corev1.Pod) []Container {
	spec, status := &pod.Spec, &pod.Status
	all := make([]Container, 0, len(spec.Containers)+len(spec.InitContainers)+len(spec.EphemeralContainers))
	isPresumedRunning := status.Phase == corev1.PodRunning && len(status.ContainerStatuses) == 0
	appendContainer := func(name string, kind ContainerKind, r *corev1.ResourceRequirements, statuses []corev1.ContainerStatus) {
		c := Container{
			spec:      unique.Make(containerSpec{name, kind, resources.NewList(r.Requests), resources.NewList(r.Limits)}),
			IsRunning: isPresumedRunning && (kind == Regular || kind == Sidecar),
		}
		for i := range statuses {
			if s := &statuses[i]; s.Name == name {
				c.RestartCount, c.IsRunning = s.RestartCount, s.State.Running != nil
				if c.IsRunning {
					c.StartedAt = NewTime(s.State.Running.StartedAt.Time)
				}
			}
		}
		all = append(all, c)
	}
	for i := range spec.Containers {
		c := &spec.Containers[i]
		appendContainer(c.Name, Regular, &c.Resources, status.ContainerStatuses)
	}
	for i := range spec.InitContainers {
		c, kind := &spec.InitContainers[i], Init
		if isSidecar(c) {
			kind = Sidecar
		}
		appendContainer(c.Name, kind, &c.Resources, status.InitContainerStatuses)
	}
	for i := range spec.EphemeralContainers {
		c := &spec.EphemeralContainers[i]
		appendContainer(c.Name, Ephemeral, &c.Resources, status.EphemeralContainerStatuses)
	}
	return all
}

func isSidecar(initContainer *corev1.Container) bool {
	return initContainer.RestartPolicy != nil && *initContainer.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
