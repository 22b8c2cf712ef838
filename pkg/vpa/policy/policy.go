// Package policy validates the spec of a VerticalPodAutoscaler, applies its defaults, and converts it to the plain
// values that the other packages use. A Policy is immutable.
package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// The values of Policy.Recommender.
const (
	// DefaultRecommender is also the name that an empty spec.recommenders selects. It is this server, unless an upstream
	// recommender runs.
	DefaultRecommender = "default"
	// OwnRecommender is also a name that always selects this server.
	OwnRecommender   = "plimsoll"
	OtherRecommender = "other"
)

// modeAuto is the deprecated name of Recreate.
const modeAuto vpav1.UpdateMode = "Auto"

// AutoDeprecationWarning is the warning for updateMode Auto.
const AutoDeprecationWarning = "updateMode Auto is deprecated; it means Recreate"

const maxRetention = 100 * 365 * 24 * time.Hour

// An annotation with this prefix and suffix around a container's name requests whole cores for that container.
const (
	integerCPUPrefix = "vpa-post-processor.kubernetes.io/"
	integerCPUSuffix = "_integerCPU"
)

// Policy is the defaulted spec of one VerticalPodAutoscaler.
type Policy struct {
	Recommender string
	// Mode is never Auto, which New converts to Recreate.
	Mode vpav1.UpdateMode
	UpdateLimits
	EvictionRequirements []EvictionRequirement

	namedContainers  []Container
	defaultContainer Container
}

// EvictionRequirement allows an update only if, for one of Resources, the target is higher than the request
// (IsTargetHigher) or lower than it (otherwise).
type EvictionRequirement struct {
	Resources      resources.Set
	IsTargetHigher bool
}

// Container is the policy for one container.
type Container struct {
	name string
	// ControlledResources is empty if the container's mode is Off.
	ControlledResources resources.Set
	IsRequestsOnly      bool
	Min, Max            resources.Amounts
	// After an OOM kill, memory is multiplied by OOMBumpUpRatio, and increases by at least OOMMinBumpUp bytes.
	OOMBumpUpRatio float64
	OOMMinBumpUp   int64
	// PeakInterval is the memory aggregation interval: each pod contributes one memory peak per interval.
	PeakInterval time.Duration
	// Retention is how long history is kept after the container is removed from the workload.
	Retention time.Duration
	// IsGlobalMax holds the resources whose Max is Defaults.GlobalMax.
	IsGlobalMax  resources.Set
	IsIntegerCPU bool
	StartupBoost StartupBoost
	// Defaults is shared by all policies.
	Defaults *Defaults

	// isImplicit is set for a copy of the "*" entry that an annotation has changed.
	isImplicit bool
}

// StartupBoost raises the CPU request of a new container until Duration after its pod is ready.
type StartupBoost struct {
	// Factor multiplies the request. Quantity, in millicores, is added to it. At most one is positive.
	Factor, Quantity int64
	Duration         time.Duration
}

// IsEnabled reports whether the boost raises the request.
func (b StartupBoost) IsEnabled() bool { return b.Factor > 1 || b.Quantity > 0 }

// New returns the Policy of spec under NewDefaults.
func New(spec *vpav1.VerticalPodAutoscalerSpec) *Policy {
	return new(NewDefaults()).NewPolicy(spec, nil)
}

// NewPolicy converts an autoscaler's spec and annotations to a Policy. It tolerates values that Validate rejects.
func (d *Defaults) NewPolicy(spec *vpav1.VerticalPodAutoscalerSpec, annotations map[string]string) *Policy {
	updatePolicy := ptr.Deref(spec.UpdatePolicy, vpav1.PodUpdatePolicy{})
	p := &Policy{
		Recommender:  d.classifyRecommender(DefaultRecommender),
		Mode:         ptr.Deref(updatePolicy.UpdateMode, vpav1.UpdateModeRecreate),
		UpdateLimits: d.UpdateLimits,
	}
	p.MinReplicas = int(ptr.Deref(updatePolicy.MinReplicas, int32(d.MinReplicas)))
	p.EvictAfterOOM = convertSeconds(updatePolicy.EvictAfterOOMSeconds, d.EvictAfterOOM)
	if p.Mode == modeAuto {
		p.Mode = vpav1.UpdateModeRecreate
	}
	if len(spec.Recommenders) > 0 && spec.Recommenders[0] != nil {
		p.Recommender = d.classifyRecommender(spec.Recommenders[0].Name)
	}
	for _, r := range updatePolicy.EvictionRequirements {
		if r != nil {
			isTargetHigher := r.ChangeRequirement == vpav1.TargetHigherThanRequests
			p.EvictionRequirements = append(p.EvictionRequirements, EvictionRequirement{Resources: newResourceSet(r.Resources), IsTargetHigher: isTargetHigher})
		}
	}
	for _, containerSpec := range append([]vpav1.ContainerResourcePolicy{{ContainerName: vpav1.DefaultContainerResourcePolicy}}, getContainerPolicies(spec)...) {
		c := d.newContainer(&containerSpec, spec.StartupBoost)
		if p.Recommender != OtherRecommender {
			c.applyGlobalMax()
		}
		if c.name == vpav1.DefaultContainerResourcePolicy {
			p.defaultContainer = c
		} else {
			p.namedContainers = append(p.namedContainers, c)
		}
	}
	if d.IsIntegerCPUEnabled {
		p.applyIntegerCPU(annotations)
	}
	return p
}

func (p *Policy) applyIntegerCPU(annotations map[string]string) {
	for key, value := range annotations {
		name, hasPrefix := strings.CutPrefix(key, integerCPUPrefix)
		name, hasSuffix := strings.CutSuffix(name, integerCPUSuffix)
		if !hasPrefix || !hasSuffix || name == "" || !strings.EqualFold(value, "true") {
			continue
		}
		if !p.HasNamedPolicy(name) {
			c := p.defaultContainer
			c.name, c.isImplicit = name, true
			p.namedContainers = append(p.namedContainers, c)
		}
		p.ForContainer(name).IsIntegerCPU = true
	}
}

// HasStartupBoost reports whether any container may be boosted.
func (p *Policy) HasStartupBoost() bool {
	return p.defaultContainer.StartupBoost.IsEnabled() || slices.ContainsFunc(p.namedContainers, func(c Container) bool { return c.StartupBoost.IsEnabled() })
}

// ForContainer returns the policy of a container. An entry with its name replaces the "*" entry; the two are not
// merged.
func (p *Policy) ForContainer(container string) *Container {
	for i := range p.namedContainers {
		if p.namedContainers[i].name == container {
			return &p.namedContainers[i]
		}
	}
	return &p.defaultContainer
}

// HasNamedPolicy reports whether an entry of containerPolicies has the name container.
func (p *Policy) HasNamedPolicy(container string) bool {
	c := p.ForContainer(container)
	return c != &p.defaultContainer && !c.isImplicit
}

// IsControlled reports whether resource k is controlled in the named container or, if container is empty, in any container.
func (p *Policy) IsControlled(k resources.Kind, container string) bool {
	return p.ForContainer(container).ControlledResources[k] || container == "" && slices.ContainsFunc(p.namedContainers, func(c Container) bool { return c.ControlledResources[k] })
}

// CanResize reports whether running pods are resized in place.
func (p *Policy) CanResize() bool {
	return p.Mode == vpav1.UpdateModeInPlace || p.Mode == vpav1.UpdateModeInPlaceOrRecreate
}

// CanEvict reports whether running pods may be evicted.
func (p *Policy) CanEvict() bool {
	return p.Mode == vpav1.UpdateModeRecreate || p.Mode == vpav1.UpdateModeInPlaceOrRecreate
}

// IsAppliedAtAdmission reports whether new pods are sized.
func (p *Policy) IsAppliedAtAdmission() bool {
	return p.Mode == vpav1.UpdateModeInitial || p.CanResize() || p.CanEvict()
}

// IsOff reports whether none of the container's resources is controlled.
func (c *Container) IsOff() bool { return c.ControlledResources == resources.Set{} }

// Clamp limits amount to the range from minAllowed to maxAllowed.
func (c *Container) Clamp(k resources.Kind, amount int64) int64 {
	return min(max(amount, c.Min[k]), resources.LimitOrMax(c.Max[k]))
}

// applyGlobalMax fills in the absent maxima. minAllowed takes precedence over a global maximum.
func (c *Container) applyGlobalMax() {
	for k, globalMax := range c.Defaults.GlobalMax {
		if c.Max[k] == 0 && globalMax > 0 {
			c.Max[k], c.IsGlobalMax[k] = max(globalMax, c.Min[k]), true
		}
	}
}

func (d *Defaults) newContainer(spec *vpav1.ContainerResourcePolicy, specBoost *vpav1.StartupBoost) Container {
	c := Container{
		name:                spec.ContainerName,
		ControlledResources: resources.Set{true, true},
		IsRequestsOnly:      ptr.Deref(spec.ControlledValues, "") == vpav1.ContainerControlledValuesRequestsOnly,
		Min:                 resources.FromList(spec.MinAllowed),
		Max:                 resources.FromList(spec.MaxAllowed),
		OOMBumpUpRatio:      d.OOMBumpUpRatio,
		OOMMinBumpUp:        d.OOMMinBumpUp,
		PeakInterval:        convertSeconds(spec.MemoryAggregationIntervalSeconds, d.PeakInterval),
		StartupBoost:        newStartupBoost(cmp.Or(spec.StartupBoost, specBoost), specBoost),
		Defaults:            d,
	}
	intervalCount := max(ptr.Deref(spec.MemoryAggregationIntervalCount, d.PeakIntervalCount), 1)
	c.Retention = c.PeakInterval * time.Duration(min(intervalCount, int64(maxRetention/c.PeakInterval)))
	if spec.ControlledResources != nil {
		c.ControlledResources = newResourceSet(*spec.ControlledResources)
	}
	if ptr.Deref(spec.Mode, "") == vpav1.ContainerScalingModeOff {
		c.ControlledResources, c.StartupBoost = resources.Set{}, StartupBoost{}
	}
	if spec.OOMBumpUpRatio != nil {
		c.OOMBumpUpRatio = spec.OOMBumpUpRatio.AsApproximateFloat64()
	}
	if spec.OOMMinBumpUp != nil {
		c.OOMMinBumpUp = resources.Memory.ToAmount(*spec.OOMMinBumpUp)
	}
	return c
}

// newStartupBoost converts spec. If it has no duration, that of parent applies.
func newStartupBoost(spec, parent *vpav1.StartupBoost) StartupBoost {
	if spec == nil || spec.CPU == nil {
		return StartupBoost{}
	}
	seconds := spec.CPU.DurationSeconds
	if seconds == nil && parent != nil && parent.CPU != nil {
		seconds = parent.CPU.DurationSeconds
	}
	boost := StartupBoost{Duration: convertSeconds(seconds, 0)}
	switch cpu := spec.CPU; {
	case cpu.Type == vpav1.FactorStartupBoostType && cpu.Factor != nil:
		boost.Factor = int64(max(*cpu.Factor, 0))
	case cpu.Type == vpav1.QuantityStartupBoostType && cpu.Quantity != nil:
		boost.Quantity = resources.CPU.ToAmount(*cpu.Quantity)
	}
	return boost
}

func getContainerPolicies(spec *vpav1.VerticalPodAutoscalerSpec) []vpav1.ContainerResourcePolicy {
	if spec.ResourcePolicy == nil {
		return nil
	}
	return spec.ResourcePolicy.ContainerPolicies
}

func convertSeconds(seconds *int32, defaultValue time.Duration) time.Duration {
	if seconds == nil || *seconds < 1 {
		return defaultValue
	}
	return time.Duration(*seconds) * time.Second
}

func newResourceSet(names []corev1.ResourceName) resources.Set {
	var set resources.Set
	for _, name := range names {
		if k, ok := resources.ParseKind(name); ok {
			set[k] = true
		}
	}
	return set
}
