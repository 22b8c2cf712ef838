package vpacache

import (
	"maps"
	"slices"

	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// ListInNamespace returns the autoscalers in the namespace called name, oldest first.
func (c *Cache) ListInNamespace(name string) []*Autoscaler {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[name]; n != nil {
		return slices.SortedFunc(maps.Values(n.byName), compareByAge)
	}
	return nil
}

// ListByTarget returns the autoscalers of target, in no particular order.
func (c *Cache) ListByTarget(target workload.Ref) []*Autoscaler {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[target.Namespace]; n != nil {
		return slices.Clone(n.byTarget[target])
	}
	return nil
}
