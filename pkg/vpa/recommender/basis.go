package recommender

import (
	"encoding/json"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/histogram"
)

// describeBasis explains the target of c, given the histogram of usage without OOM bumps.
func (e estimator) describeBasis(c *Container, usage *histogram.Histogram) v1alpha1.ResourceBasis {
	k, percentile := e.kind, e.getParameters().TargetPercentile
	basis := v1alpha1.ResourceBasis{Usage: e.computePercentile(usage, percentile)}
	switch {
	case c.Target[k] < c.UncappedTarget[k] && e.policy.IsGlobalMax[k]:
		basis.Bound = v1alpha1.BoundGlobalMaximum
	case c.Target[k] < c.UncappedTarget[k]:
		basis.Bound = v1alpha1.BoundMaxAllowed
	case k == resources.Memory && c.OOMRaise.IsPresent() && (c.OOMRaise.RequiredBytes > 0 || c.Target[k] > c.OOMRaise.UsageTarget):
		basis.Bound = v1alpha1.BoundOOMKill
	case c.Target[k] > c.UncappedTarget[k]:
		basis.Bound = v1alpha1.BoundMinAllowed
	case e.estimatePercentile(usage, percentile) < e.getMinAmount():
		basis.Bound = v1alpha1.BoundPodMinimum
	}
	return basis
}

// buildBasis returns the basis of the last recommendation, with the current demand.
func (h *History) buildBasis() [resources.KindCount]v1alpha1.ResourceBasis {
	basis := h.basis
	if h.demand != nil {
		for k := range basis {
			basis[k].Demand, basis[k].DemandSeconds = h.demand[k].ComputeUsualPeak(), int64(h.demand[k].Length().Seconds())
			basis[k].MaxDemand = h.demand[k].FindMaxTotal()
		}
	}
	return basis
}

// IsBasisOutdated reports whether the checkpoint's v1alpha1.BasisAnnotation has other bounds than the last
// recommendation, or lacks a value that is now known.
func (h *History) IsBasisOutdated() bool {
	for k, basis := range h.buildBasis() {
		if saved := h.savedBasis[k]; basis.Usage > 0 && (basis.Bound != saved.Bound || saved.Usage == 0) || basis.Demand > 0 && saved.Demand == 0 {
			return true
		}
	}
	return false
}

func (h *History) saveBasis(checkpoint *vpav1.VerticalPodAutoscalerCheckpoint) error {
	h.savedBasis = h.buildBasis()
	return setJSONAnnotation(checkpoint, v1alpha1.BasisAnnotation, v1alpha1.RecommendationBasis{
		Autoscaler: checkpoint.Spec.VPAObjectName, Container: checkpoint.Spec.ContainerName, HistorySeconds: int64(h.Length().Seconds()),
		CPU: h.savedBasis[resources.CPU], Memory: h.savedBasis[resources.Memory],
	})
}

// loadBasis ignores a missing or malformed annotation, which is then rewritten.
func (h *History) loadBasis(checkpoint *vpav1.VerticalPodAutoscalerCheckpoint) {
	var saved v1alpha1.RecommendationBasis
	if json.Unmarshal([]byte(checkpoint.Annotations[v1alpha1.BasisAnnotation]), &saved) == nil {
		h.savedBasis = [...]v1alpha1.ResourceBasis{saved.CPU, saved.Memory}
		h.basis = h.savedBasis
	}
}
