package vpacache

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// ConditionSizedByDemand is present while status.recommendation sizes a resource from total demand.
const ConditionSizedByDemand vpav1.VerticalPodAutoscalerConditionType = "SizedByDemand"

// FormatSizedReason returns the reason of ConditionSizedByDemand for resource k.
func FormatSizedReason(k resources.Kind) string {
	return [...]string{resources.CPU: "CPU", resources.Memory: "Memory"}[k]
}

// IsSizedByDemand reports whether ConditionSizedByDemand names resource k.
func (s *Status) IsSizedByDemand(k resources.Kind) bool {
	c := s.FindCondition(ConditionSizedByDemand)
	return c != nil && c.Reason == FormatSizedReason(k)
}

// UtilizationTarget is a horizontal autoscaler's target that is relative to a request.
type UtilizationTarget struct {
	sizing.ExcludedResource
	HPA *hpacache.Autoscaler
	// Goal.PreferredReplicas is zero unless the request may be sized from total demand.
	Goal demand.Goal
}

// IsCombined reports whether the request may be sized from total demand.
func (t *UtilizationTarget) IsCombined() bool { return t.Goal.PreferredReplicas > 0 }

// Covers reports whether the utilization depends on the request of the named container.
func (t *UtilizationTarget) Covers(container string) bool {
	return t.Container == "" || t.Container == container
}

// listHorizontalAutoscalers returns the autoscalers of a.Target and of every owner of pod, which may be nil.
func (c *Cache) listHorizontalAutoscalers(a *Autoscaler, pod *inventory.Pod) (hpas []*hpacache.Autoscaler) {
	var refs []workload.Ref
	if pod != nil {
		refs = c.resolver.ListOwners(pod)
	}
	if !slices.Contains(refs, a.Target) {
		refs = append(refs, a.Target)
	}
	for _, ref := range refs {
		hpas = append(hpas, c.hpas.ListByTarget(ref)...)
	}
	return hpas
}

// FindPauseEnd returns the latest end of the pauses of a and of the horizontal autoscalers that scale the workload, and
// whether that is after now.
func (c *Cache) FindPauseEnd(a *Autoscaler, pod *inventory.Pod, now time.Time) (until time.Time, isPaused bool) {
	until = a.PausedUntil
	for _, hpa := range c.listHorizontalAutoscalers(a, pod) {
		if pause, _ := hpa.FindActivePause(now); hpa.IsScalingEnabled() && pause != nil && pause.Until.After(until) {
			until = pause.Until.Time
		}
	}
	return until, until.After(now)
}

// FindUtilizationTargets returns the utilization targets on a.Target and on every owner of pod, which may be nil.
func (c *Cache) FindUtilizationTargets(a *Autoscaler, pod *inventory.Pod) (targets []UtilizationTarget) {
	// Autoscalers in Observe mode count too, because they resume with the same utilization targets.
	for _, hpa := range c.listHorizontalAutoscalers(a, pod) {
		targets = append(targets, listUtilizationTargets(hpa)...)
	}
	for i, t := range targets {
		isShared := slices.ContainsFunc(targets, func(other UtilizationTarget) bool { return other.Resource == t.Resource && other.HPA.Key != t.HPA.Key })
		// In mode Initial, running pods would never follow a change.
		canFollow := a.Policy.Recommender != policy.OtherRecommender && a.Policy.Mode != vpav1.UpdateModeInitial
		if isShared || t.HPA.Target != a.Target || !canFollow || !a.Policy.IsControlled(t.Resource, t.Container) {
			targets[i].Goal = demand.Goal{}
		}
	}
	return targets
}

// FindExcludedResources returns the requests of pod that a.Status.Recommendation must not change, and the name of the
// horizontal autoscaler that depends on each.
func (c *Cache) FindExcludedResources(a *Autoscaler, pod *inventory.Pod) (excludedResources []sizing.ExcludedResource, hpaNames []string) {
	for _, t := range c.FindUtilizationTargets(a, pod) {
		if !t.IsCombined() || !a.Status.IsSizedByDemand(t.Resource) {
			excludedResources, hpaNames = append(excludedResources, t.ExcludedResource), append(hpaNames, t.HPA.String())
		}
	}
	return excludedResources, hpaNames
}

func listUtilizationTargets(hpa *hpacache.Autoscaler) (targets []UtilizationTarget) {
	spec := &hpa.Spec
	metrics := v1alpha1.GetMetricsOrDefault(&spec.HorizontalPodAutoscalerSpec)
	// Memory that is sized to its target would hold the replicas while another metric falls.
	hasOnlyMemoryMetrics := !slices.ContainsFunc(metrics, func(m autoscalingv2.MetricSpec) bool {
		return (m.Resource == nil || m.Resource.Name != corev1.ResourceMemory) && (m.ContainerResource == nil || m.ContainerResource.Name != corev1.ResourceMemory)
	})
	addTarget := func(name corev1.ResourceName, container string, target autoscalingv2.MetricTarget) {
		k, isKnown := resources.ParseKind(name)
		if !isKnown || target.AverageUtilization == nil {
			return
		}
		t := UtilizationTarget{ExcludedResource: sizing.ExcludedResource{Resource: k, Container: container}, HPA: hpa}
		if spec.PreferredReplicas != nil && hpa.IsScalingEnabled() && *target.AverageUtilization > 0 && (k == resources.CPU || hasOnlyMemoryMetrics) {
			t.Goal = demand.Goal{
				Utilization: float64(*target.AverageUtilization) / 100, MaxReplicas: int(spec.MaxReplicas),
				PreferredReplicas: int(min(max(*spec.PreferredReplicas, ptr.Deref(spec.MinReplicas, 1)), spec.MaxReplicas)),
			}
		}
		targets = append(targets, t)
	}
	for _, metric := range metrics {
		if r := metric.Resource; r != nil {
			addTarget(r.Name, "", r.Target)
		}
		if r := metric.ContainerResource; r != nil {
			addTarget(r.Name, r.Container, r.Target)
		}
	}
	return targets
}
