package custommetrics

import (
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

func TestGroupIndexFindsTheSameGroupsAsAScan(t *testing.T) {
	random, index, namespaces := rand.New(rand.NewPCG(1, 1)), newGroupIndex(), []string{"shop", "other"}
	selectors := []string{"", "a=1", "a=", "a==2", "a=1,b=2", "a=2,b=2", "a in (1)", "a in (1,2)", "a!=1", "a notin (1),b=1", "a", "!b"}
	groups := make([]*podGroup, 20)
	for i := range groups {
		groups[i] = &podGroup{subscription: &subscription{}}
		groups[i].subscription.namespace = namespaces[i%2]
	}
	for range 1000 {
		selector, err := labels.Parse(selectors[random.IntN(len(selectors))])
		if err != nil {
			t.Fatal(err)
		}
		changed := groups[random.IntN(len(groups))]
		if changed.podSelector.Store(&selector); random.IntN(5) == 0 {
			changed.podSelector.Store(nil)
		}
		index.setSelector(changed, changed.podSelector.Load())

		object := inventorytest.NewPod(namespaces[random.IntN(2)], "web", "node", time.Now(), "app")
		object.Labels = map[string]string{}
		for range 2 {
			object.Labels[[]string{"a", "b"}[random.IntN(2)]] = []string{"", "1", "2"}[random.IntN(3)]
		}
		pod, expected := inventory.NewPod(object), sets.New[*podGroup]()
		for _, g := range groups {
			if g.subscription.namespace == pod.Namespace && g.isSelected(pod) {
				expected.Insert(g)
			}
		}
		if actual := index.findGroups(pod); len(actual) != len(expected) || !expected.Equal(sets.New(actual...)) {
			t.Fatalf("groups of a pod with the labels %v: expected %v, actual %v", object.Labels, expected.UnsortedList(), actual)
		}
	}
	for _, g := range groups {
		index.setSelector(g, nil)
	}
	if count := len(index.byLabel) + len(index.labelOf); count > 0 {
		t.Errorf("expected an empty index after the removal of all groups, actual %d entries", count)
	}
}
