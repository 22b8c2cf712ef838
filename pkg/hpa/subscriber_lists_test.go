package hpa

import (
	"slices"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

func TestSubscriberListsRemoveAnyNodeAndKeepOrder(t *testing.T) {
	states, pod := []*autoscalerState{{key: hpacache.Key{Name: "a"}}, {key: hpacache.Key{Name: "b"}}, {key: hpacache.Key{Name: "c"}}}, inventory.Key{Name: "web-0"}
	for removedIndex, removed := range states {
		lists := subscriberLists{}
		for _, s := range states {
			lists.appendState(pod, s)
		}
		lists.removeState(pod, removed)
		lists.removeState(pod, removed)

		expected := slices.Delete(slices.Clone(states), removedIndex, removedIndex+1)
		if actual := slices.Collect(lists.iterateStates(pod)); !slices.Equal(actual, expected) {
			t.Errorf("after removing index %d: expected %v, actual %v", removedIndex, expected, actual)
		}
	}
}
