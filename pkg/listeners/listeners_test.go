package listeners_test

import (
	"slices"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
)

func TestListAllowsRemovalDuringIteration(t *testing.T) {
	var list listeners.List[string]
	list.Add("same")
	remove := list.Add("same")
	list.Add("last")
	var yielded []string
	for listener := range list.All() {
		yielded = append(yielded, listener)
		remove()
	}
	if expected := []string{"same", "same", "last"}; !slices.Equal(yielded, expected) {
		t.Errorf("the iteration in progress yielded %v, expected %v", yielded, expected)
	}
	if actual, expected := slices.Collect(list.All()), []string{"same", "last"}; !slices.Equal(actual, expected) {
		t.Errorf("the next iteration yielded %v, expected %v", actual, expected)
	}
}
