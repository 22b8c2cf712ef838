package recommender

import (
	"math"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/histogram"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

// safetyMarginPercent is independent of --recommendation-margin-fraction, which may be zero.
const safetyMarginPercent = 15

// AddSafetyMargin returns the lowest memory to which a container that uses amount may be resized.
func AddSafetyMargin(amount int64) int64 {
	return min(amount+resources.Scale(amount, safetyMarginPercent, 100), resources.Max)
}

// Recommend returns the recommendation for the named container, in a pod with containerCount recommended containers. A
// resource that is not controlled, or has no samples, is zero.
func (h *History) Recommend(name string, containerCount int, containerPolicy *policy.Container, now time.Time) Container {
	h.applyDefaults(containerPolicy.Defaults)
	h.basis = [resources.KindCount]v1alpha1.ResourceBasis{}
	c := Container{Name: name, HistoryLength: h.Length()}
	if containerPolicy.ControlledResources[resources.CPU] && !h.cpu.IsEmpty() {
		e := estimator{resources.CPU, containerPolicy, containerCount}
		e.estimateResource(&c, &h.cpu)
		h.basis[resources.CPU] = e.describeBasis(&c, &h.cpu)
	}
	if containerPolicy.ControlledResources[resources.Memory] {
		h.recommendMemory(&c, estimator{resources.Memory, containerPolicy, containerCount}, now)
	}
	return c
}

func (h *History) recommendMemory(c *Container, e estimator, now time.Time) {
	memory := h.memory.Clone()
	for _, p := range h.openPeaks {
		p.addToHistogram(&memory)
	}
	if memory.IsEmpty() {
		return
	}
	usage := memory
	if !h.oomMemoryFloorAt.IsZero() {
		usage = h.getUsageMemory().Clone()
		for _, p := range h.openPeaks {
			p.addUsageToHistogram(&usage)
		}
	}
	e.estimateResource(c, &memory)
	c.OOMRaise = h.computeOOMRaise(e, &usage, now)
	const k = resources.Memory
	c.UncappedTarget[k] = max(c.UncappedTarget[k], e.roundUp(c.OOMRaise.RequiredBytes))
	c.Target[k] = e.policy.Clamp(k, c.UncappedTarget[k])
	c.UpperBound[k] = max(c.UpperBound[k], c.Target[k])
	h.basis[k], h.highMemoryPeak = e.describeBasis(c, &usage), e.computePercentile(&usage, 0.99)
}

// estimator computes the recommendation for one resource of one container.
type estimator struct {
	kind           resources.Kind
	policy         *policy.Container
	containerCount int
}

func (e estimator) getParameters() *policy.Estimator { return &e.policy.Defaults.Estimators[e.kind] }

func (e estimator) computePercentile(h *histogram.Histogram, percentile float64) int64 {
	units := [...]float64{resources.CPU: milliCoresPerUnit, resources.Memory: bytesPerUnit}
	return resources.Truncate(h.ComputePercentile(percentile) * units[e.kind])
}

// estimatePercentile is computePercentile with the margin.
func (e estimator) estimatePercentile(h *histogram.Histogram, percentile float64) int64 {
	amount := e.computePercentile(h, percentile)
	return min(amount+resources.Truncate(float64(amount)*e.policy.Defaults.MarginFraction), resources.Max)
}

// getMinAmount returns the container's share of the pod minimum.
func (e estimator) getMinAmount() int64 {
	return max(e.getParameters().PodMin/int64(e.containerCount), 1)
}

func (e estimator) roundUp(amount int64) int64 {
	multiple := max(e.getParameters().RoundTo, 1)
	if e.kind == resources.CPU && e.policy.IsIntegerCPU {
		multiple = 1000
	}
	return min((amount+multiple-1)/multiple*multiple, resources.Max)
}

func (e estimator) estimateResource(c *Container, h *histogram.Histogram) {
	parameters := e.getParameters()
	// With zero confidence the divisions yield +Inf, so the bounds become 0 and resources.Max.
	confidence := float64(c.HistoryLength) / float64(parameters.ConfidenceInterval)
	lower := resources.Truncate(float64(e.estimatePercentile(h, parameters.LowerPercentile)) * math.Pow(1+0.001/confidence, -2))
	upper := resources.Truncate(float64(e.estimatePercentile(h, parameters.UpperPercentile)) * (1 + 1/confidence))
	e.setAmounts(c, lower, e.estimatePercentile(h, parameters.TargetPercentile), upper)
}

// setAmounts applies the pod minimum, the rounding and the policy. The bounds always include the target, whatever the
// order of the percentiles.
func (e estimator) setAmounts(c *Container, lower, target, upper int64) {
	k := e.kind
	normalize := func(amount int64) int64 { return e.roundUp(max(amount, e.getMinAmount())) }
	c.UncappedTarget[k] = normalize(target)
	c.Target[k] = e.policy.Clamp(k, c.UncappedTarget[k])
	c.LowerBound[k] = e.policy.Clamp(k, normalize(min(lower, target)))
	c.UpperBound[k] = e.policy.Clamp(k, normalize(max(upper, target)))
}
