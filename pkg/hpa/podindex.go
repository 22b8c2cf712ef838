package hpa

import (
	"slices"
	"sync"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// maxSubscribersPerClass bounds the subscribers of one pod that have the same kind and mode, and so the time under
// podIndex.mu. Further ones still detect conflicts with these, and are reconciled once per sync period.
const maxSubscribersPerClass = 20

// podIndex maps each pod to the autoscalers that select it. The zero value is an empty index.
type podIndex struct {
	mu          sync.RWMutex
	subscribers subscriberLists
}

type subscribedPods struct {
	pods []*inventory.Pod
	podSubscription
	// isFullyIndexed is false if any of pods had too many subscribers.
	isFullyIndexed bool
}

func (p *subscribedPods) containsPod(key inventory.Key) bool {
	return slices.ContainsFunc(p.pods, func(pod *inventory.Pod) bool { return pod.Key == key })
}

// podSubscription describes how an autoscaler uses its pods.
type podSubscription struct {
	target           workload.Ref
	isScalingEnabled bool
	// needsExtraScrapes is set if a new sample could cause a scale-up.
	hasResourceMetric, needsExtraScrapes bool
}

// subscribe replaces the pods that s is subscribed to. It returns a conflicting autoscaler that is
// subscribed to any of them, or nil.
func (x *podIndex) subscribe(s *autoscalerState, pods []*inventory.Pod, subscription podSubscription) (conflicting *autoscalerState) {
	x.mu.Lock()
	defer x.mu.Unlock()
	previous := s.subscription
	s.subscription.pods, s.subscription.podSubscription = pods, subscription
	if !previous.isFullyIndexed || previous.isScalingEnabled != subscription.isScalingEnabled ||
		!slices.EqualFunc(previous.pods, pods, func(a, b *inventory.Pod) bool { return a.Key == b.Key }) {
		x.reindexPods(s, previous.pods)
	}
	for _, pod := range pods {
		for other := range x.subscribers.iterateStates(pod.Key) {
			if other != s && s.hasConflictWith(other) && other.subscription.containsPod(pod.Key) {
				return other
			}
		}
	}
	return nil
}

func (x *podIndex) reindexPods(s *autoscalerState, previousPods []*inventory.Pod) {
	if x.subscribers == nil {
		x.subscribers = subscriberLists{}
	}
	for _, pod := range previousPods {
		x.subscribers.removeState(pod.Key, s)
	}
	s.subscription.isFullyIndexed = true
	for _, pod := range s.subscription.pods {
		sameClassCount := 0
		for other := range x.subscribers.iterateStates(pod.Key) {
			if other.key.IsHPA == s.key.IsHPA && other.subscription.isScalingEnabled == s.subscription.isScalingEnabled {
				sameClassCount++
			}
		}
		if sameClassCount < maxSubscribersPerClass {
			x.subscribers.appendState(pod.Key, s)
		} else {
			s.subscription.isFullyIndexed = false
		}
	}
}

// hasConflictWith reports whether s must not share pods with other. For a HorizontalAutoscaler it is false
// if both have the same target, which canScale reports as ConflictingAutoscaler.
func (s *autoscalerState) hasConflictWith(other *autoscalerState) bool {
	if s.key.IsHPA {
		return other.key.IsHPA
	}
	return s.subscription.isScalingEnabled && other.subscription.isScalingEnabled && s.subscription.target != other.subscription.target
}

// forEachUsageSubscriber calls callback for each subscriber of pod that has a resource metric. After a
// hash collision it also calls it for those of another pod.
func (x *podIndex) forEachUsageSubscriber(pod inventory.Key, callback func(*autoscalerState)) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for s := range x.subscribers.iterateStates(pod) {
		if s.subscription.hasResourceMetric {
			callback(s)
		}
	}
}
