package store_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// subscribeBlocked subscribes a handler that blocks until unblock is called. batches may be read after Store.Version.
func (f *fixture) subscribeBlocked() (batches *[][]store.Change, unblock func()) {
	batches, unblocked := new([][]store.Change), make(chan struct{})
	f.store.SubscribeSynchronized(nil, func(changes []store.Change) {
		<-unblocked
		*batches = append(*batches, changes)
	})
	return batches, func() { close(unblocked) }
}

func TestSubscribeSynchronizedDeliversOnlyAcceptedChanges(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"a removal, but no value update": func(f *fixture) {
			var actual []store.Change
			f.store.SubscribeSynchronized(store.Change.IsRemovalOrRelabel, func(changes []store.Change) { actual = append(actual, changes...) })
			f.scrape()
			f.inventory.DeletePod("shop", "web")
			if f.store.Version(); len(actual) != 1 || actual[0].After != nil {
				f.Errorf("delivered %v, expected one removal", actual)
			}
		},
	})
}

func TestSubscribeDecouplesHandlersFromIngestion(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"a blocked handler delays Version but no scrape, and no batch spans the version": func(f *fixture) {
			batches, unblock := f.subscribeBlocked()
			f.scrape()
			f.scrape()
			versions := make(chan store.Version, 1)
			go func() { versions <- f.store.Version() }()
			f.scrape()
			f.expectTimes(0, resolution)
			if len(versions) != 0 {
				f.Error("Version returned before the changes were delivered")
			}
			unblock()
			version := <-versions
			f.store.Version()
			for _, batch := range *batches {
				if batch[0].Version <= version && version < batch[len(batch)-1].Version {
					f.Errorf("batch %v spans version %d", batch, version)
				}
			}
			if actual := len(slices.Concat(*batches...)); actual != 6 {
				f.Errorf("%d changes were delivered, expected 6", actual)
			}
		},
		"a handler may call the inventory and the store": func(f *fixture) {
			var stats store.Stats
			f.store.SubscribeSynchronized(nil, func([]store.Change) { f.podRecord(); stats = f.store.CollectStats() })
			f.inventory.DeletePod("shop", "web")
			if f.store.Version(); stats.Nodes != 2 {
				f.Errorf("the handler read %+v, expected 2 nodes", stats)
			}
		},
		"a stopped handler is not called": func(f *fixture) {
			f.store.SubscribeSynchronized(nil, func([]store.Change) { f.Error("the handler was called") })()
			f.scrape()
			synctest.Wait()
		},
		"a long queue merges value updates, and keeps removals and label changes": func(f *fixture) {
			batches, unblock := f.subscribeBlocked()
			previous := f.usage()
			f.scrape()
			f.pod.Labels = map[string]string{"track": "canary"}
			f.inventory.SetPod(f.pod)
			f.scrape()
			f.createPod("a", time.Now())
			for range 40_000 {
				f.scrape()
			}
			unblock()
			f.store.Version()
			changes := slices.Concat(*batches...)
			var previousVersion store.Version
			removalCount, relabelCount := 0, 0
			for _, change := range changes {
				if change.Version <= previousVersion {
					f.Fatalf("version %d follows %d", change.Version, previousVersion)
				}
				if previousVersion = change.Version; change.Object().Name != "web" {
					continue
				}
				switch {
				case change.Before != previous:
					f.Fatalf("Before is %v, expected the previous After %v", change.Before, previous)
				case change.After == nil:
					removalCount++
				case previous != nil && previous.Object.Labels != change.After.Object.Labels:
					relabelCount++
				}
				previous = change.After
			}
			if len(changes) > 1<<16 || removalCount != 1 || relabelCount != 1 || previous != f.usage() {
				f.Errorf("%d changes with %d removals and %d label changes end at %v, expected at most 65,536 with 1 and 1 that end at %v",
					len(changes), removalCount, relabelCount, previous, f.usage())
			}
		},
	})
}

func TestVersionDoesNotWaitForBlockedSubscribeHandler(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		f := newFixture(t, resolution)
		batches, unblocked := make(chan []store.Change, 10), make(chan struct{})
		defer close(unblocked)
		f.store.Subscribe(func(changes []store.Change) {
			batches <- changes
			<-unblocked
		})
		f.scrape()
		f.scrape()
		<-batches // The handler is now blocked, so the next changes are queued.
		f.scrape()

		versions := make(chan store.Version, 1)
		go func() { versions <- f.store.Version() }()
		if synctest.Wait(); len(versions) == 0 {
			t.Fatal("Version is blocked by a Subscribe handler")
		}
		if actual := <-versions; actual < f.usage().Version {
			t.Errorf("Version returned %d, expected at least %d", actual, f.usage().Version)
		}
	})
}
