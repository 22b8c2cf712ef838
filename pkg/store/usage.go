package store

import (
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// The usage types are declared in package inventory, because its records point to them.
type (
	Usage          = inventory.Usage
	ContainerUsage = inventory.ContainerUsage
	Version        = inventory.UsageVersion
)

// NoSwap is the Swap of a container whose kubelet does not report swap.
const NoSwap = inventory.NoSwap

// newUsage returns the usage of object with a copy of values. It allocates up to two containers together with the Usage,
// which saves readers a cache miss.
func newUsage(object *inventory.Meta, values *Usage, lastNewSampleAt time.Time) *Usage {
	const inlineContainerCount = 2
	var usage *Usage
	if len(values.Containers) > inlineContainerCount {
		usage = new(Usage)
	} else {
		combined := new(struct {
			Usage
			buffer [inlineContainerCount]ContainerUsage
		})
		usage, combined.Containers = &combined.Usage, combined.buffer[:0]
	}
	usage.Object, usage.Timestamp, usage.Window, usage.LastNewSampleAt = object, values.Timestamp, values.Window, lastNewSampleAt
	usage.Containers = append(usage.Containers, values.Containers...)
	return usage
}

func hasSameValues(u, other *Usage) bool {
	return u.Timestamp == other.Timestamp && u.Window == other.Window && slices.Equal(u.Containers, other.Containers)
}

// Change is the replacement of one object's usage. Before is nil if it had none, After if it has none now.
type Change struct {
	Before, After *Usage
	Version       Version
}

// Object is the pod or node that changed. A node's Namespace is empty.
func (c Change) Object() *inventory.Meta {
	if c.After != nil {
		return c.After.Object
	}
	return c.Before.Object
}
