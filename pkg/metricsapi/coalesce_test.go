package metricsapi

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// churnPods deletes and creates pods at random, and scrapes every 5 s, for the given duration.
func (r *replica) churnPods(random *rand.Rand, duration time.Duration) {
	for range duration / (5 * time.Second) {
		for range 10 {
			name := fmt.Sprint("job-", random.IntN(30))
			if r.inventory.Pod("shop", name) != nil {
				r.inventory.DeletePod("shop", name)
			} else {
				r.inventory.SetPod(inventorytest.NewPod("shop", name, "a", time.Now(), "app"))
			}
		}
		time.Sleep(5 * time.Second)
		r.scrapeNode()
	}
}

func TestWatcherKeepsSlowClientConnectedAndConsistent(t *testing.T) {
	const podCount, churnDuration = 600, 10 * time.Minute
	for _, readInterval := range []time.Duration{20 * time.Millisecond, 300 * time.Millisecond, StallTimeout - time.Second} {
		t.Run(readInterval.String(), func(t *testing.T) {
			inventorytest.RunInVirtualTime(t, func(t *testing.T) {
				r := newReplica(t)
				r.addPods(podCount)
				client := &watchClient{t: t, cache: map[string]inventory.Time{}}
				client.resumeWatch(r)
				go r.churnPods(rand.New(rand.NewPCG(1, 2)), churnDuration)

				// The client reads one event per readInterval while pods change, and then drains the remaining events.
				var previous store.Version
				slowUntil, remainingCount := time.Now().Add(churnDuration+time.Second), 0
				for {
					var e watch.Event
					select {
					case e = <-client.watch.ResultChan():
					case <-time.After(20 * time.Second):
						if expected, _ := client.listPods(r); len(expected) < podCount || !maps.Equal(client.cache, expected) {
							t.Errorf("the client's %d pods differ from the %d in a list", len(client.cache), len(expected))
						}
						// The bound covers the channel, the remainder of one batch or backlog, and the changes within
						// maxLagBeforeCoalescing.
						if remainingCount > 7*podCount {
							t.Errorf("%d events were queued for %d pods", remainingCount, podCount)
						}
						return
					}
					previous = client.applyEvent(e, previous)
					if time.Now().Before(slowUntil) {
						time.Sleep(min(readInterval, time.Until(slowUntil)))
					} else {
						remainingCount++
					}
				}
			})
		})
	}
}

// applyEvent checks that e is newer than previous and consistent with the cache, applies it, and returns its version.
func (c *watchClient) applyEvent(e watch.Event, previous store.Version) store.Version {
	if cached, ok := e.Object.(*cachingObject); ok {
		e.Object = cached.item
	}
	object, ok := e.Object.(item)
	if !ok {
		c.t.Fatalf("the watch ended with %v", e)
	}
	name := object.usage.Object.Name
	if _, exists := c.cache[name]; exists == (e.Type == watch.Added) || object.usage.Version <= previous {
		c.t.Fatalf("%s of %s has version %d after %d, and exists is %t", e.Type, name, object.usage.Version, previous, exists)
	}
	if c.cache[name] = object.usage.Timestamp; e.Type == watch.Deleted {
		delete(c.cache, name)
	}
	return object.usage.Version
}
