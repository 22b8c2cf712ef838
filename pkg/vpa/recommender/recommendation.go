package recommender

import (
	"math"
	"slices"
	"time"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// UnknownHistory is the history length of a recommendation read from a status. It passes every check for a minimum
// length.
const UnknownHistory = time.Duration(math.MaxInt64)

// boundTolerance is the relative change of a bound that justifies a status write. Every sample changes the bounds
// slightly.
const boundTolerance = 0.1

// Container is the recommendation for the containers of one name.
type Container struct {
	Name string
	// Target is the recommended request. Requests between the lower and the upper bound are acceptable.
	Target, LowerBound, UpperBound resources.Amounts
	// UncappedTarget is the target before minAllowed and maxAllowed are applied.
	UncappedTarget resources.Amounts
	// HistoryLength is the length of the history on which the recommendation is based.
	HistoryLength time.Duration
	// OOMRaise is zero in a recommendation read from a status.
	OOMRaise OOMRaise
}

// Recommendation holds the recommendations for a workload's containers, sorted by name.
type Recommendation []Container

// FromStatus converts the recommendation in a VerticalPodAutoscaler's status, written by any recommender.
func FromStatus(status *vpav1.RecommendedPodResources) Recommendation {
	if status == nil {
		return nil
	}
	r := make(Recommendation, len(status.ContainerRecommendations))
	for i, c := range status.ContainerRecommendations {
		r[i] = Container{
			Name: c.ContainerName, HistoryLength: UnknownHistory,
			Target: resources.FromList(c.Target), UncappedTarget: resources.FromList(c.UncappedTarget),
			LowerBound: resources.FromList(c.LowerBound), UpperBound: resources.FromList(c.UpperBound),
		}
	}
	return r
}

// ToStatus returns the recommendation for the API, or nil if it is empty.
func (r Recommendation) ToStatus() *vpav1.RecommendedPodResources {
	if len(r) == 0 {
		return nil
	}
	status := &vpav1.RecommendedPodResources{}
	for _, c := range r {
		status.ContainerRecommendations = append(status.ContainerRecommendations, vpav1.RecommendedContainerResources{
			ContainerName: c.Name, Target: c.Target.ToResourceList(), UncappedTarget: c.UncappedTarget.ToResourceList(),
			LowerBound: c.LowerBound.ToResourceList(), UpperBound: c.UpperBound.ToResourceList(),
		})
	}
	return status
}

// ForContainer returns the recommendation for a container, or nil.
func (r Recommendation) ForContainer(name string) *Container {
	for i := range r {
		if r[i].Name == name {
			return &r[i]
		}
	}
	return nil
}

// HasSameTargets reports whether r and other have the same containers with the same Target.
func (r Recommendation) HasSameTargets(other Recommendation) bool {
	return slices.EqualFunc(r, other, func(a, b Container) bool { return a.Name == b.Name && a.Target == b.Target })
}

// IsApproximatelyEqual reports whether the targets are equal and the bounds are within boundTolerance.
func (r Recommendation) IsApproximatelyEqual(other Recommendation) bool {
	return r.HasSameTargets(other) && slices.EqualFunc(r, other, func(a, b Container) bool {
		return a.UncappedTarget == b.UncappedTarget && isWithinTolerance(a.LowerBound, b.LowerBound) && isWithinTolerance(a.UpperBound, b.UpperBound)
	})
}

func isWithinTolerance(a, b resources.Amounts) bool {
	for k := range resources.KindCount {
		if math.Abs(float64(a[k]-b[k])) > boundTolerance*float64(min(a[k], b[k])) {
			return false
		}
	}
	return true
}
