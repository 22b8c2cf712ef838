package sizing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Requirements is a pair of requests and limits.
type Requirements struct {
	Requests, Limits resources.Amounts
}

// Add returns the sum of r and other.
func (r Requirements) Add(other Requirements) Requirements {
	return Requirements{r.Requests.Add(other.Requests), r.Limits.Add(other.Limits)}
}

// Container is the requests and limits of one container of a Pod.
type Container struct {
	Name string
	Kind inventory.ContainerKind
	Requirements
	// hasExplicitZero marks the resources for which the container's limit, or the pod-level request or limit, is
	// explicitly zero. Any positive request would exceed it.
	hasExplicitZero resources.Set
}

// IsLongRunning reports whether the container is a regular one or a sidecar. Only those are sized.
func (c *Container) IsLongRunning() bool {
	return c.Kind == inventory.Regular || c.Kind == inventory.Sidecar
}

// SpecFieldName returns the name of the PodSpec field that lists the container.
func (c *Container) SpecFieldName() string {
	if c.Kind == inventory.Regular {
		return "containers"
	}
	return "initContainers"
}

// Pod is the resource configuration of a pod.
type Pod struct {
	// Containers holds the regular and then the init containers, each in spec order.
	Containers []Container
	// PodLevel is the pod-level resources.
	PodLevel Requirements
	Overhead resources.Amounts
}

// NewPod extracts the resource configuration from record, without ephemeral containers.
func NewPod(record *inventory.Pod) Pod {
	pod := Pod{
		Containers: make([]Container, 0, len(record.Containers)),
		PodLevel:   Requirements{record.Requests().Amounts, record.Limits().Amounts},
		Overhead:   record.Overhead().Amounts,
	}
	for i := range record.Containers {
		if c := &record.Containers[i]; c.Kind() != inventory.Ephemeral {
			pod.Containers = append(pod.Containers, Container{
				Name: c.Name(), Kind: c.Kind(), Requirements: Requirements{c.Requests().Amounts, c.Limits().Amounts},
				hasExplicitZero: findExplicitZeros(c.Limits(), record.Requests(), record.Limits()),
			})
		}
	}
	return pod
}

func findExplicitZeros(lists ...resources.List) resources.Set {
	var zeros resources.Set
	for _, r := range lists {
		for k := range resources.KindCount {
			zeros[k] = zeros[k] || r.Has[k] && r.Amounts[k] == 0
		}
	}
	return zeros
}

// Clone returns an independent copy.
func (p Pod) Clone() Pod {
	p.Containers = slices.Clone(p.Containers)
	return p
}

// HasSameResources reports whether both pods have the same containers with the same resources.
func (p Pod) HasSameResources(other Pod) bool { return slices.Equal(p.Containers, other.Containers) }

// DescribeChanges formats the requests that differ between before and p, as in "app cpu 100m to 250m".
func (p Pod) DescribeChanges(before Pod) string {
	var changes []string
	for i, c := range p.Containers {
		for k := range resources.KindCount {
			if from, to := before.Containers[i].Requests[k], c.Requests[k]; from != to {
				changes = append(changes, fmt.Sprintf("%s %s %s to %s", c.Name, k.Name(), k.ToQuantity(from), k.ToQuantity(to)))
			}
		}
	}
	return strings.Join(changes, ", ")
}

// ComputeEffectiveResources returns the requests and limits that the scheduler and ResourceQuotas count, including overhead.
func (p Pod) ComputeEffectiveResources() Requirements {
	effective := p.computeTotalResources()
	for k := range resources.KindCount {
		effective.Requests[k] += p.Overhead[k]
		if effective.Limits[k] > 0 {
			effective.Limits[k] += p.Overhead[k]
		}
	}
	return effective
}

// computeTotalResources returns the pod-level resources where they are set, and otherwise the aggregate of the containers.
func (p Pod) computeTotalResources() Requirements {
	total := p.aggregateContainers()
	for k := range resources.KindCount {
		total.Requests[k] = cmp.Or(p.PodLevel.Requests[k], total.Requests[k])
		total.Limits[k] = cmp.Or(p.PodLevel.Limits[k], total.Limits[k])
	}
	return total
}

// aggregateContainers returns the maximum concurrent resources: either those of all long-running containers, or those
// of one init container plus the sidecars started before it.
func (p Pod) aggregateContainers() Requirements {
	var regular, sidecars, maxInit Requirements
	for _, c := range p.Containers {
		switch c.Kind {
		case inventory.Regular:
			regular = regular.Add(c.Requirements)
		case inventory.Sidecar:
			sidecars = sidecars.Add(c.Requirements)
		default:
			maxInit = computeMaxRequirements(maxInit, sidecars.Add(c.Requirements))
		}
	}
	return computeMaxRequirements(maxInit, regular.Add(sidecars))
}

func computeMaxRequirements(a, b Requirements) Requirements {
	for k := range resources.KindCount {
		a.Requests[k], a.Limits[k] = max(a.Requests[k], b.Requests[k]), max(a.Limits[k], b.Limits[k])
	}
	return a
}
