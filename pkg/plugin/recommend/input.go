package recommend

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

// resourceInput is what a VerticalPodAutoscaler publishes about one resource of one container. Zero means unknown.
type resourceInput struct {
	// target is zero if the request must not change.
	target, usage, demand, maxDemand int64
	history, demandHistory           time.Duration
	bound                            Bound
	// maxRequest is the highest request to propose, and maxBound its cause. Both are set if target is.
	maxRequest int64
	maxBound   Bound
	// isCapped is set if a maximum lowered target. That bound hides an OOM kill.
	isCapped    bool
	isOOMKilled bool
	policy      *policy.Container
}

type containerInput [resources.KindCount]resourceInput

// selectAutoscaler returns the autoscaler that best describes a workload: one that applies its recommendation, then
// one that has a recommendation, then the oldest.
func selectAutoscaler(autoscalers []cluster.Autoscaler) cluster.Autoscaler {
	getRank := func(a cluster.Autoscaler) int {
		switch {
		case a.IsActive():
			return 0
		case a.Vertical.Status.Recommendation != nil:
			return 1
		}
		return 2
	}
	return slices.MinFunc(autoscalers, func(a, b cluster.Autoscaler) int {
		return cmp.Or(getRank(a)-getRank(b), a.Metadata.CreationTimestamp.Compare(b.Metadata.CreationTimestamp.Time), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
}

// findCondition returns the condition of conditionType if it is true, and otherwise the zero value.
func findCondition(vpa *vpav1.VerticalPodAutoscaler, conditionType vpav1.VerticalPodAutoscalerConditionType) vpav1.VerticalPodAutoscalerCondition {
	for _, c := range vpa.Status.Conditions {
		if c.Type == conditionType && c.Status == corev1.ConditionTrue {
			return c
		}
	}
	return vpav1.VerticalPodAutoscalerCondition{}
}

// buildInputs returns, by name, every container that has a recommendation or a basis, or is in templateNames.
func buildInputs(vpa *vpav1.VerticalPodAutoscaler, bases []v1alpha1.RecommendationBasis, templateNames []string) map[string]*containerInput {
	vpaPolicy, inputs := policy.New(&vpa.Spec), map[string]*containerInput{}
	getInput := func(name string) *containerInput {
		if inputs[name] == nil {
			containerPolicy := vpaPolicy.ForContainer(name)
			inputs[name] = &containerInput{{policy: containerPolicy}, {policy: containerPolicy}}
		}
		return inputs[name]
	}
	for _, name := range templateNames {
		getInput(name)
	}
	for _, basis := range bases {
		for k, published := range [resources.KindCount]v1alpha1.ResourceBasis{basis.CPU, basis.Memory} {
			in := &getInput(basis.Container)[k]
			in.usage, in.demand, in.maxDemand = clampAmount(published.Usage), clampAmount(published.Demand), clampAmount(published.MaxDemand)
			// The first basis has a length of 0 seconds, which is short but not unknown.
			in.history, in.demandHistory = convertSeconds(max(basis.HistorySeconds, 1)), convertSeconds(published.DemandSeconds)
			in.bound, in.isOOMKilled = published.Bound, published.Bound == v1alpha1.BoundOOMKill
		}
	}
	capReason := findCondition(vpa, "RecommendationCapped").Reason
	for _, recommended := range recommender.FromStatus(vpa.Status.Recommendation) {
		for k := range resources.KindCount {
			if in := &getInput(recommended.Name)[k]; in.policy.ControlledResources[k] {
				in.target = recommended.Target[k]
				in.bound = cmp.Or(inferBound(in, k, recommended.UncappedTarget[k], capReason), in.bound)
				in.maxRequest, in.maxBound = resources.LimitOrMax(in.policy.Max[k]), v1alpha1.BoundMaxAllowed
				if in.bound == v1alpha1.BoundGlobalMaximum || in.bound != "" && in.bound == Bound(capReason) {
					in.maxRequest, in.maxBound = in.target, in.bound
				}
				in.isCapped = in.target < recommended.UncappedTarget[k]
			}
		}
	}
	return inputs
}

// inferBound derives a bound from the status alone, which has it under any recommender.
func inferBound(in *resourceInput, k resources.Kind, uncappedTarget int64, capReason string) Bound {
	switch {
	case uncappedTarget == 0 || in.target == uncappedTarget || in.bound == v1alpha1.BoundPreferredReplicas:
		return ""
	case in.target == in.policy.Min[k]:
		return v1alpha1.BoundMinAllowed
	case in.target == in.policy.Max[k]:
		return v1alpha1.BoundMaxAllowed
	case in.target < uncappedTarget:
		return Bound(capReason)
	}
	return ""
}

func clampAmount(amount int64) int64 { return min(max(amount, 0), resources.Max) }

func convertSeconds(seconds int64) time.Duration {
	const maxSeconds = 100 * 365 * 24 * 3600
	return time.Duration(min(max(seconds, 0), maxSeconds)) * time.Second
}
