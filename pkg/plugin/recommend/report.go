package recommend

import (
	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// Report is the JSON and YAML output. CPU is in cores and memory in bytes. An unknown or unset value is omitted.
type Report struct {
	// Items is ordered by Status, and then by the size of the change.
	Items      []Workload       `json:"items"`
	Namespaces []NamespaceTotal `json:"namespaces"`
	Currency   string           `json:"currency,omitempty"`
	Warnings   []string         `json:"warnings,omitempty"`
}

// Status classifies a workload.
type Status string

// The statuses, in the order of the report.
const (
	// StatusUnderProvisioned means that a request is missing or too low, even if it cannot be raised.
	StatusUnderProvisioned Status = "UnderProvisioned"
	StatusOverProvisioned  Status = "OverProvisioned"
	// StatusShortHistory means that a longer history is all that a cut lacks.
	StatusShortHistory Status = "ShortHistory"
	// StatusBlocked means that no change is proposed, for the reason in the notes or the bound.
	StatusBlocked    Status = "Blocked"
	StatusRightSized Status = "RightSized"
	// StatusAutoscaled means that a VerticalPodAutoscaler sets the pods' requests.
	StatusAutoscaled       Status = "Autoscaled"
	StatusNoRecommendation Status = "NoRecommendation"
)

// Bound names what determined a recommendation other than usage. It may be a reason of the condition
// RecommendationCapped.
type Bound = v1alpha1.Bound

// The bounds that the report adds to those that the server publishes.
const (
	BoundMinReplicas       Bound = "MinReplicas"
	BoundMaxReplicas       Bound = "MaxReplicas"
	BoundUtilizationTarget Bound = "UtilizationTarget"
	BoundContainerLimit    Bound = "ContainerLimit"
	BoundLimitRange        Bound = "LimitRange"
	BoundResourceQuota     Bound = "ResourceQuota"
	BoundPodResources      Bound = "PodResources"
)

// Workload is the result for one Deployment, StatefulSet, DaemonSet or CronJob.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Replicas  int32  `json:"replicas"`
	Status    Status `json:"status"`
	// Autoscaler is the name of the VerticalPodAutoscaler.
	Autoscaler string      `json:"autoscaler,omitempty"`
	Containers []Container `json:"containers"`
	Notes      []string    `json:"notes,omitempty"`

	source            *workload
	current, proposed sizing.Pod
	// priority orders workloads of equal status, the highest first.
	priority float64
}

// Container is the result for a regular container or a native sidecar.
type Container struct {
	Name           string   `json:"name"`
	IsSidecar      bool     `json:"sidecar,omitempty"`
	HistorySeconds int64    `json:"historySeconds,omitempty"`
	CPU            Resource `json:"cpu"`
	Memory         Resource `json:"memory"`
}

func (c *Container) getResource(k resources.Kind) *Resource {
	if k == resources.CPU {
		return &c.CPU
	}
	return &c.Memory
}

// Resource is the result for one resource of one container.
type Resource struct {
	// Request and Limit include the defaults that the API server gives a pod.
	Request float64 `json:"request,omitempty"`
	Limit   float64 `json:"limit,omitempty"`
	// Usage is the recommender's target percentile, without its margin.
	Usage       float64 `json:"usage,omitempty"`
	Recommended float64 `json:"recommended,omitempty"`
	// NewRequest and NewLimit are set if the patch changes them.
	NewRequest float64 `json:"newRequest,omitempty"`
	NewLimit   float64 `json:"newLimit,omitempty"`
	// Change is the change of the request times the replicas.
	Change float64 `json:"change,omitempty"`
	// MonthlyCostChange is Change times the price.
	MonthlyCostChange float64 `json:"monthlyCostChange,omitempty"`
	Bound             Bound   `json:"bound,omitempty"`
}

// NamespaceTotal sums requests times replicas. It omits CronJobs, which do not run continuously, and autoscaled
// workloads, whose pods differ from the template.
type NamespaceTotal struct {
	Name   string `json:"name"`
	CPU    Total  `json:"cpu"`
	Memory Total  `json:"memory"`
	// MonthlyCost covers the resources that have a price. It is nil if neither has.
	MonthlyCost *Total `json:"monthlyCost,omitempty"`
}

// Total is a current amount and its proposed change.
type Total struct {
	Current float64 `json:"current"`
	Change  float64 `json:"change"`
}

// amountsPerUnit converts millicores to cores, and leaves bytes unchanged.
var amountsPerUnit = [resources.KindCount]float64{resources.CPU: 1000, resources.Memory: 1}
