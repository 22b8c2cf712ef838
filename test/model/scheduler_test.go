package model

import (
	"slices"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	nodeProvisioningDelay = 90 * time.Second
	nodeIdleTimeout       = 10 * time.Minute
	minNodeCount          = 3
)

// largeNodeCapacity is the capacity of a node pool that starts at zero nodes.
var largeNodeCapacity = amounts{32000, 64 * 1024 * mebibyte}

type node struct {
	name       string
	capacity   amounts
	lastUsedAt time.Time
}

func (c *cluster) addNode(capacity amounts) *node {
	n := &node{name: c.generateName("node"), capacity: capacity, lastUsedAt: time.Now()}
	c.nodes = append(c.nodes, n)
	c.server.inventory.SetNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, UID: types.UID(n.name)},
		Status: corev1.NodeStatus{
			Capacity: capacity.toResourceList(), Allocatable: capacity.toResourceList(),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	})
	synctest.Wait()
	return n
}

func (c *cluster) computeFreeCapacity(n *node) amounts {
	free := n.capacity
	for _, a := range c.apps {
		for _, p := range a.pods {
			if p.node == n {
				free = free.subtract(p.actual.requests)
			}
		}
	}
	return free
}

// schedulePod binds a pending pod to the first node that fits it. It adds a node for a pod that has waited for
// nodeProvisioningDelay, as a node autoscaler does.
func (c *cluster) schedulePod(p *pod) {
	if p.node != nil || p.isTerminating() {
		return
	}
	requests := p.desired.requests
	if i := slices.IndexFunc(c.nodes, func(n *node) bool { return requests.fitsIn(c.computeFreeCapacity(n)) }); i >= 0 {
		p.node = c.nodes[i]
	} else if time.Since(p.createdAt) >= nodeProvisioningDelay && requests.fitsIn(largeNodeCapacity) {
		capacity := c.nodeCapacity
		if !requests.fitsIn(capacity) {
			capacity = largeNodeCapacity
			c.logEvent(clusterScope, "added a large node for %s", p.name)
		}
		c.counters[seenNodeAdded]++
		p.node = c.addNode(capacity)
	}
}

func (c *cluster) removeIdleNodes() {
	for _, a := range c.apps {
		for _, p := range a.pods {
			if p.node != nil {
				p.node.lastUsedAt = time.Now()
			}
		}
	}
	for i := len(c.nodes) - 1; i >= minNodeCount; i-- {
		if n := c.nodes[i]; time.Since(n.lastUsedAt) >= nodeIdleTimeout {
			c.counters[seenNodeRemoved]++
			c.nodes = slices.Delete(c.nodes, i, i+1)
			c.server.inventory.DeleteNode(n.name)
			synctest.Wait()
		}
	}
}
