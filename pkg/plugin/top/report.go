package top

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Report is the schema of JSON and YAML output.
type Report struct {
	Time  time.Time `json:"time"`
	Items []Item    `json:"items"`
	// Total is set with --sum, unless Items is empty.
	Total *Total `json:"total,omitempty"`
}

// Total is the sum of the items that have usage.
type Total struct {
	// Items is the number of items, and MeasuredItems the number included in the sums.
	Items         int            `json:"items"`
	MeasuredItems int            `json:"measuredItems"`
	CPU           ResourceValues `json:"cpu"`
	Memory        ResourceValues `json:"memory"`
	Swap          SwapValues     `json:"swap,omitzero"`
}

// Item is a row of the table.
type Item struct {
	Namespace string `json:"namespace,omitempty"`
	// Kind is set for workloads only.
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name"`
	Container string `json:"container,omitempty"`
	Node      string `json:"node,omitempty"`
	// Pods is the number of pods of a node, workload or namespace. MeasuredPods is the number included in the sums of a
	// workload or namespace.
	Pods         int `json:"pods,omitempty"`
	MeasuredPods int `json:"measuredPods,omitempty"`
	// CPU is in cores, and Memory in bytes.
	CPU    ResourceValues `json:"cpu"`
	Memory ResourceValues `json:"memory"`
	// Swap is set with --show-swap.
	Swap SwapValues `json:"swap,omitzero"`
}

// SwapValues holds bytes. Unknown values are omitted, and only nodes have a capacity.
type SwapValues struct {
	Usage    *float64 `json:"usage,omitempty"`
	Capacity float64  `json:"capacity,omitempty"`
}

// ResourceValues holds the values of one resource. Unknown and unset values are omitted.
type ResourceValues struct {
	Usage       *float64 `json:"usage,omitempty"`
	Request     float64  `json:"request,omitempty"`
	Limit       float64  `json:"limit,omitempty"`
	Allocatable float64  `json:"allocatable,omitempty"`
}

func (s snapshot) buildReport() Report {
	report := Report{Time: s.takenAt.UTC().Truncate(time.Second), Items: make([]Item, len(s.rows))}
	for i, r := range s.rows {
		report.Items[i] = Item{
			Namespace: r.id.namespace, Kind: r.id.kind, Name: r.id.name, Container: r.id.container, Node: r.node,
			Pods: r.podCount, MeasuredPods: r.measuredPodCount,
			CPU: r.buildResourceValues(resources.CPU), Memory: r.buildResourceValues(resources.Memory), Swap: r.buildSwapValues(),
		}
	}
	if r := s.total; r != nil {
		report.Total = &Total{
			Items: r.memberCount, MeasuredItems: r.measuredMemberCount,
			CPU: r.buildResourceValues(resources.CPU), Memory: r.buildResourceValues(resources.Memory), Swap: r.buildSwapValues(),
		}
	}
	return report
}

func (r *row) buildSwapValues() SwapValues {
	values := SwapValues{Capacity: r.swap.capacity}
	if r.swap.hasUsage {
		values.Usage = new(r.swap.usage)
	}
	return values
}

func (r *row) buildResourceValues(kind resources.Kind) ResourceValues {
	divisor := [...]float64{resources.CPU: 1e9, resources.Memory: 1}[kind]
	values := ResourceValues{
		Request:     convertToUsageUnit(r.resources.request, kind) / divisor,
		Limit:       convertToUsageUnit(r.resources.limit, kind) / divisor,
		Allocatable: convertToUsageUnit(r.allocatable, kind) / divisor,
	}
	if r.hasUsage {
		values.Usage = new(r.usage[kind] / divisor)
	}
	return values
}
