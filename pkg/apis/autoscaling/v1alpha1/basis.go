package v1alpha1

// BasisAnnotation holds a RecommendationBasis as JSON, on each VerticalPodAutoscalerCheckpoint that this server writes.
// The upstream status schema has no field for it.
const BasisAnnotation = GroupName + "/basis"

// RecommendationBasis describes the data behind the recommendation for one container.
//
// +kubebuilder:object:generate=false
type RecommendationBasis struct {
	Autoscaler     string        `json:"autoscaler"`
	Container      string        `json:"container"`
	HistorySeconds int64         `json:"historySeconds"`
	CPU            ResourceBasis `json:"cpu,omitzero"`
	Memory         ResourceBasis `json:"memory,omitzero"`
}

// ResourceBasis describes one resource. Amounts are in millicores or bytes, and zero if unknown.
//
// +kubebuilder:object:generate=false
type ResourceBasis struct {
	// Usage is the target percentile of one container's usage, without the margin and without raises after OOM kills.
	Usage int64 `json:"usage,omitempty"`
	// Demand is the usual daily peak of the usage summed over all pods, and DemandSeconds the length of its history.
	Demand        int64 `json:"demand,omitempty"`
	DemandSeconds int64 `json:"demandSeconds,omitempty"`
	// MaxDemand is the highest total of the last 7 days.
	MaxDemand int64 `json:"maxDemand,omitempty"`
	Bound     Bound `json:"bound,omitempty"`
}

// Bound names what determines a recommended request, if the usage percentile does not.
type Bound string

// The values of Bound.
const (
	BoundPodMinimum        Bound = "PodMinimum"
	BoundMinAllowed        Bound = "MinAllowed"
	BoundMaxAllowed        Bound = "MaxAllowed"
	BoundGlobalMaximum     Bound = "GlobalMaximum"
	BoundOOMKill           Bound = "OOMKill"
	BoundPreferredReplicas Bound = "PreferredReplicas"
)
