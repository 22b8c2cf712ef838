package metricsapi

import (
	"fmt"
	"io"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

// watchClient caches the timestamps of the selected pods by list and watch, as an informer does.
type watchClient struct {
	t       testingT
	options internalversion.ListOptions
	cache   map[string]inventory.Time
	watch   watch.Interface
}

func (c *watchClient) listPods(r *replica) (map[string]inventory.Time, string) {
	response, err := r.pods.List(c.t.Context(), &c.options)
	if err != nil {
		c.t.Fatal(err)
	}
	found := map[string]inventory.Time{}
	for _, i := range response.(*list).Items {
		found[i.usage.Object.Name] = i.usage.Timestamp
	}
	return found, response.(*list).ResourceVersion
}

func (c *watchClient) resumeWatch(r *replica) {
	var err error
	if c.watch, err = r.pods.Watch(c.t.Context(), &c.options); err == nil && isExpiredWatch(c.watch) {
		c.cache, c.options.ResourceVersion = c.listPods(r)
		c.watch, err = r.pods.Watch(c.t.Context(), &c.options)
	}
	if err != nil {
		c.t.Fatal(err)
	}
}

// isExpiredWatch reports whether a watch consists of one ERROR event with status 410.
func isExpiredWatch(stream watch.Interface) bool {
	if _, isLive := stream.(*watcher); isLive {
		return false
	}
	e := <-stream.ResultChan()
	_, isOpen := <-stream.ResultChan()
	return e.Type == watch.Error && apierrors.IsResourceExpired(apierrors.FromObject(e.Object)) && !isOpen
}

// drainEvents applies all pending events to the cache.
func (c *watchClient) drainEvents() {
	time.Sleep(3 * eventBatchDelay)
	for synctest.Wait(); len(c.watch.ResultChan()) > 0; synctest.Wait() {
		e := <-c.watch.ResultChan()
		if cached, ok := e.Object.(*cachingObject); ok {
			e.Object = cached.item
		}
		object, _ := meta.Accessor(e.Object)
		switch c.options.ResourceVersion = object.GetResourceVersion(); e.Type {
		case watch.Deleted:
			delete(c.cache, object.GetName())
		case watch.Added, watch.Modified:
			c.cache[object.GetName()] = e.Object.(item).usage.Timestamp
		}
	}
}

func TestWatchMatchesListAcrossReconnectsAndReplicas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			time.Sleep(time.Until(time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC))) // The store rejects timestamps from 2000.
			drawInt := func(label string, minValue, maxValue int) int {
				return rapid.IntRange(minValue, maxValue).Draw(t, label)
			}
			replicas := []*replica{newReplica(t), newReplica(t)}
			applyRandomChange := func() {
				time.Sleep(time.Duration(drawInt("delaySeconds", 0, 7))*time.Second + time.Duration(drawInt("delayMilliseconds", 1, 1000))*time.Millisecond)
				name, action := fmt.Sprint("web-", drawInt("pod", 0, 5)), drawInt("action", 0, 3)
				pod := inventorytest.NewPod("shop", name, "a", time.Now(), "app")
				if old := replicas[0].inventory.Pod("shop", name); old != nil {
					pod = inventorytest.NewPod("shop", name, "a", old.StartTime.Time(), "app")
					pod.UID = old.UID
				}
				pod.Labels = map[string]string{"app": rapid.SampledFrom([]string{"a", "b"}).Draw(t, "app")}
				for _, r := range replicas {
					switch action {
					case 0:
						r.inventory.DeletePod("shop", name)
					case 1:
						r.scrapeNode()
					default:
						r.inventory.SetPod(pod)
					}
				}
			}
			c := &watchClient{t: t, cache: map[string]inventory.Time{}, options: internalversion.ListOptions{
				LabelSelector: labels.SelectorFromSet(labels.Set{"app": "a"}), AllowWatchBookmarks: true,
			}}
			for range 20 {
				r := replicas[drawInt("replica", 0, 1)]
				c.resumeWatch(r)
				for range drawInt("changesWhileConnected", 1, 10) {
					applyRandomChange()
					c.drainEvents()
					if expected, _ := c.listPods(r); !maps.Equal(c.cache, expected) {
						t.Fatalf("the client's cache is %v, expected %v as in a list", c.cache, expected)
					}
				}
				c.watch.Stop()
				for range drawInt("changesWhileDisconnected", 0, 15) {
					applyRandomChange()
				}
			}
		})
	})
}

func TestWatchResendsAllObjectsForVersionOfAnotherReplica(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		const podCount = 10
		local, peer := newReplica(t), newReplica(t)
		local.addPods(podCount)
		peer.addPods(podCount)
		time.Sleep(time.Second) // Both list versions are now greater than the version of every pod.

		for issuerName, test := range map[string]struct {
			issuer        *replica
			expectedCount int
		}{"the same replica": {local, 0}, "another replica": {peer, podCount}} {
			c := &watchClient{t: t, cache: map[string]inventory.Time{}}
			_, c.options.ResourceVersion = c.listPods(test.issuer)
			var err error
			if c.watch, err = local.pods.Watch(t.Context(), &c.options); err != nil || isExpiredWatch(c.watch) {
				t.Fatalf("the version of %s is rejected or expired: %v", issuerName, err)
			}
			if c.drainEvents(); len(c.cache) != test.expectedCount {
				t.Errorf("a watch from the version of %s received %d pods, expected %d", issuerName, len(c.cache), test.expectedCount)
			}
		}
	})
}

func TestWatchDropsStalledClientWithoutBlockingOthers(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		r := newReplica(t)
		r.addPods(1000)
		stalledClient, activeClient := &watchClient{t: t}, &watchClient{t: t, cache: map[string]inventory.Time{}}
		stalledClient.resumeWatch(r)
		activeClient.resumeWatch(r)
		activeClient.drainEvents()
		for range 3 {
			time.Sleep(15 * time.Second)
			r.scrapeNode()
			activeClient.drainEvents()
			if expected, _ := activeClient.listPods(r); len(expected) != 1000 || !maps.Equal(activeClient.cache, expected) {
				t.Fatal("the active client's cache differs from a list")
			}
		}
		for range stalledClient.watch.ResultChan() {
			// The loop ends only if the watcher was dropped.
		}
		if r.pods.eventLog.watcherCount.Load() != 1 {
			t.Errorf("the event log has %d watchers, expected 1", r.pods.eventLog.watcherCount.Load())
		}
	})
}

func TestEventLogExpiresTombstonesWithTheirVersions(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		r := newReplica(t)
		r.addPods(10)
		_, version := (&watchClient{t: t}).listPods(r)
		r.inventory.DeleteNode("a")
		time.Sleep(2 * tombstoneTTL)
		stream, err := r.pods.Watch(t.Context(), &internalversion.ListOptions{ResourceVersion: version})
		if _, tombstones := r.pods.eventLog.subscribe(); err != nil || !isExpiredWatch(stream) || len(tombstones) > 0 {
			t.Errorf("resuming returned error %v with %d tombstones, expected an ERROR event and none", err, len(tombstones))
		}
	})
}

func TestCachingObjectEncodesOnceForAllWatchers(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		r := newReplica(t)
		watchers := make([]watchClient, 100)
		for i := range watchers {
			watchers[i].t = t
			watchers[i].resumeWatch(r)
		}
		r.addPods(1)
		encodeCount := 0
		for _, w := range watchers {
			event := <-w.watch.ResultChan()
			if err := event.Object.(runtime.CacheableObject).CacheEncode("json", func(runtime.Object, io.Writer) error {
				encodeCount++
				return nil
			}, io.Discard); err != nil {
				t.Fatal(err)
			}
		}
		if encodeCount != 1 {
			t.Errorf("the event was encoded %d times, expected once", encodeCount)
		}
	})
}
