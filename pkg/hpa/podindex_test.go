package hpa

import (
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

func newPodRecords(names ...string) []*inventory.Pod {
	pods := make([]*inventory.Pod, len(names))
	for i, name := range names {
		pods[i] = &inventory.Pod{}
		pods[i].Name = name
	}
	return pods
}

func TestPodIndexDetectsConflictingSubscribers(t *testing.T) {
	type subscriber struct {
		isHPA, isObserving bool
		target, pod        string
	}
	hpa, autoscaler := subscriber{isHPA: true, target: "web", pod: "shared"}, subscriber{target: "web", pod: "shared"}
	for name, testCase := range map[string]struct {
		existing, added subscriber
		hasConflict     bool
	}{
		"two HPAs":                               {hpa, hpa, true},
		"two HPAs with disjoint pods":            {hpa, subscriber{isHPA: true, target: "web", pod: "other"}, false},
		"HPA added to a HorizontalAutoscaler":    {autoscaler, subscriber{isHPA: true, target: "other", pod: "shared"}, false},
		"HorizontalAutoscaler added to an HPA":   {hpa, subscriber{target: "other", pod: "shared"}, true},
		"HorizontalAutoscalers with one target":  {autoscaler, autoscaler, false},
		"HorizontalAutoscalers with two targets": {autoscaler, subscriber{target: "other", pod: "shared"}, true},
		"existing autoscaler is in Observe mode": {subscriber{isObserving: true, target: "other", pod: "shared"}, autoscaler, false},
		"added autoscaler is in Observe mode":    {autoscaler, subscriber{isObserving: true, target: "other", pod: "shared"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var index podIndex
			addSubscriber := func(s subscriber) *autoscalerState {
				return index.subscribe(newTestState(hpacache.Key{IsHPA: s.isHPA}), newPodRecords(s.pod),
					podSubscription{target: workload.Ref{Name: s.target}, isScalingEnabled: !s.isObserving})
			}
			addSubscriber(testCase.existing)
			assertEqual(t, "has conflict", testCase.hasConflict, addSubscriber(testCase.added) != nil)
		})
	}
}

func TestPodIndexReplacesSubscription(t *testing.T) {
	var index podIndex
	s := newTestState(hpacache.Key{Name: "web"})
	countSubscribers := func(pod string) (count int) {
		index.forEachUsageSubscriber(inventory.Key{Name: pod}, func(*autoscalerState) { count++ })
		return count
	}
	index.subscribe(s, newPodRecords("removed", "retained"), podSubscription{hasResourceMetric: true})
	index.subscribe(s, newPodRecords("added", "retained"), podSubscription{hasResourceMetric: true})
	for pod, expected := range map[string]int{"removed": 0, "retained": 1, "added": 1} {
		assertEqual(t, "subscribers of pod "+pod, expected, countSubscribers(pod))
	}

	index.subscribe(s, newPodRecords("added", "retained"), podSubscription{})
	assertEqual(t, "subscribers without a resource metric", 0, countSubscribers("retained"))

	index.subscribe(s, nil, podSubscription{})
	assertEqual(t, "index entries", 0, len(index.subscribers))
}

func TestPodIndexReportsNoConflictForHashCollision(t *testing.T) {
	var index podIndex
	other, pods := newTestState(hpacache.Key{Name: "other", IsHPA: true}), newPodRecords("web-0")
	index.subscribe(other, newPodRecords("other-0"), podSubscription{})
	index.subscribers.appendState(pods[0].Key, other) // As if both keys had one hash.

	assertEqual(t, "conflicting autoscaler", nil, index.subscribe(newTestState(hpacache.Key{Name: "web", IsHPA: true}), pods, podSubscription{}))
}
