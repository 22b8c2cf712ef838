package hpa

import (
	"hash/maphash"
	"iter"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

var podKeySeed = maphash.MakeSeed()

// subscriberLists maps the hash of a pod's key to a linked list of its subscribers, in insertion order. Nearly every list
// has one node, so this takes 40% of the memory of a map from keys to slices. Pods with equal hashes share a list.
type subscriberLists map[uint64]*subscriberNode

type subscriberNode struct {
	state *autoscalerState
	next  *subscriberNode
}

func hashPodKey(pod inventory.Key) uint64 { return maphash.Comparable(podKeySeed, pod) }

func (l subscriberLists) iterateStates(pod inventory.Key) iter.Seq[*autoscalerState] {
	return func(yield func(*autoscalerState) bool) {
		for node := l[hashPodKey(pod)]; node != nil; node = node.next {
			if !yield(node.state) {
				return
			}
		}
	}
}

func (l subscriberLists) appendState(pod inventory.Key, s *autoscalerState) {
	hash := hashPodKey(pod)
	l[hash] = l[hash].appendState(s)
}

func (l subscriberLists) removeState(pod inventory.Key, s *autoscalerState) {
	hash := hashPodKey(pod)
	if head := l[hash].removeState(s); head != nil {
		l[hash] = head
	} else {
		delete(l, hash)
	}
}

// appendState returns the new head of the list that starts at n, which may be nil.
func (n *subscriberNode) appendState(s *autoscalerState) *subscriberNode {
	if n == nil {
		return &subscriberNode{state: s}
	}
	n.next = n.next.appendState(s)
	return n
}

// removeState removes the first node of s, if any, and returns the new head of the list that starts at n.
func (n *subscriberNode) removeState(s *autoscalerState) *subscriberNode {
	if n == nil {
		return nil
	}
	if n.state == s {
		return n.next
	}
	n.next = n.next.removeState(s)
	return n
}
