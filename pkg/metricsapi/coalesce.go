package metricsapi

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// coalescedEvents holds at most one event for each object, so a slow client costs memory in proportion to
// its selection and not to its lag. The zero value is empty.
type coalescedEvents map[inventory.Key]watch.Event

// add merges an event from the log with the object's earlier one.
func (c *coalescedEvents) add(e watch.Event) {
	if *c == nil {
		*c = coalescedEvents{}
	}
	object := e.Object.(*cachingObject).item
	key := object.usage.Object.Key
	switch previousType := (*c)[key].Type; {
	case previousType == watch.Added && e.Type == watch.Deleted:
		delete(*c, key)
		return
	case previousType == watch.Added:
		e.Type = watch.Added
	case previousType == watch.Deleted:
		e.Type = watch.Modified
	}
	(*c)[key] = watch.Event{Type: e.Type, Object: object}
}

// drain removes all events and returns them in order of version.
func (c *coalescedEvents) drain() []watch.Event {
	events := slices.Collect(maps.Values(*c))
	*c = nil
	sortByVersion(events)
	return events
}
