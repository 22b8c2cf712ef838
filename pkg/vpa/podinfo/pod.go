// Package podinfo extends inventory records with the pod and node fields that vertical autoscaling needs.
//
// NewPod and NewNode are the inventory's extension transforms, and FromPodRecord and FromNodeRecord return their results. Fields that a
// workload's pods share are interned, so a typical pod costs 16 bytes. All values are immutable.
package podinfo

import (
	"iter"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Pod adds accessors to a pod record's extension.
type Pod inventory.PodExtension

// Scope holds the pod fields that ResourceQuota scopes select on.
type Scope = inventory.QuotaScope

// PodFields lists the fields that NewPod reads.
var PodFields = inventory.PodFields{
	"ObjectMeta.OwnerReferences,Generation,Annotations",
	"Spec.NodeName,NodeSelector,Affinity,Tolerations,PriorityClassName,ActiveDeadlineSeconds,OS",
	"Spec.Containers,InitContainers.Name,Resources,ResizePolicy",
	"Spec.Containers.Image,Command,Args",
	"Status.Phase,Reason,Message,Conditions",
	"Status.ContainerStatuses,InitContainerStatuses.Name,State,LastTerminationState,Resources",
}

// NewPod builds the extension of a pod record.
func NewPod(pod *corev1.Pod) *inventory.PodExtension {
	shared := inventory.SharedPodExtension{
		Placement: string(encodePlacement(pod)), Scope: getQuotaScope(&pod.Spec), UpstreamRole: uint8(detectUpstreamRole(pod)), IsWindows: isWindowsPod(&pod.Spec),
	}
	for c := range iterateContainers(&pod.Spec) {
		for _, p := range c.ResizePolicy {
			if k, ok := resources.ParseKind(p.ResourceName); ok && p.RestartPolicy == corev1.RestartContainer {
				shared.RestartOnResize[k] += "," + c.Name + ","
			}
		}
	}
	extension := &inventory.PodExtension{Shared: unique.Make(shared)}
	kills, resize := findOOMKills(pod), getResize(pod)
	if boosts := findBoosts(pod, resize); boosts != nil {
		extension.Events = &inventory.PodEvents{OOMKills: kills, Resize: resize, Boosts: boosts, UnschedulableSince: getUnschedulableSince(pod)}
	} else if kills != nil || resize.State != ResizeDone {
		extension.Events = &inventory.PodEvents{OOMKills: kills, Resize: resize}
	}
	return extension
}

// FromPodRecord returns the extension that NewPod built for record.
func FromPodRecord(record *inventory.Pod) *Pod { return (*Pod)(record.Extension) }

// Placement returns the constraints on which nodes the pod may use.
func (p *Pod) Placement() Placement { return Placement(p.Shared.Value().Placement) }

// Scope returns the fields that determine which quotas count the pod.
func (p *Pod) Scope() Scope { return p.Shared.Value().Scope }

// UpstreamRole returns the components of the upstream VerticalPodAutoscaler that the pod runs.
func (p *Pod) UpstreamRole() UpstreamRole { return UpstreamRole(p.Shared.Value().UpstreamRole) }

// IsRestartedByResize reports whether resizing resource k restarts container.
func (p *Pod) IsRestartedByResize(container string, k resources.Kind) bool {
	names := p.Shared.Value().RestartOnResize[k]
	return names != "" && strings.Contains(names, ","+container+",")
}

// OOMKills returns the OOM kills that the pod's status still reports.
func (p *Pod) OOMKills() []OOMKill {
	if p.Events == nil {
		return nil
	}
	return p.Events.OOMKills
}

// Resize returns the state of the latest resize.
func (p *Pod) Resize() Resize {
	if p.Events == nil {
		return Resize{}
	}
	return p.Events.Resize
}

// IsFinished reports whether the pod is in a terminal phase, and so holds no resources.
func IsFinished(record *inventory.Pod) bool {
	return record.Phase() == corev1.PodSucceeded || record.Phase() == corev1.PodFailed
}

func iterateContainers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return iteratePointers(spec.Containers, spec.InitContainers)
}

func iterateStatuses(status *corev1.PodStatus) iter.Seq[*corev1.ContainerStatus] {
	return iteratePointers(status.ContainerStatuses, status.InitContainerStatuses)
}

func iteratePointers[T any](lists ...[]T) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, list := range lists {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

func getQuotaScope(spec *corev1.PodSpec) Scope {
	var terms []corev1.PodAffinityTerm
	appendTerms := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if spec.Affinity != nil {
		if a := spec.Affinity.PodAffinity; a != nil {
			appendTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
		if a := spec.Affinity.PodAntiAffinity; a != nil {
			appendTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
	}
	return Scope{
		PriorityClass: spec.PriorityClassName,
		IsTerminating: spec.ActiveDeadlineSeconds != nil,
		HasCrossNamespaceAffinity: slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool {
			return len(t.Namespaces) > 0 || t.NamespaceSelector != nil
		}),
	}
}
