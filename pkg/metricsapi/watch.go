package metricsapi

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	// StallTimeout is how long a write to a client may block before the client is disconnected.
	StallTimeout = 30 * time.Second
	// maxLagBeforeCoalescing is the lag above which a watcher receives only each object's latest change. Together with
	// StallTimeout, it bounds the length of the eventLog.
	maxLagBeforeCoalescing = 15 * time.Second
	// bookmarkInterval keeps the version of an idle watcher younger than tombstoneTTL.
	bookmarkInterval = tombstoneTTL / 3
	// eventBatchDelay combines the changes of a scrape batch into one write, instead of one write for each node.
	eventBatchDelay = 50 * time.Millisecond
)

func (r *restStorage) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	fromVersion, err := parseVersion(options.ResourceVersion)
	if err != nil {
		return nil, err
	}
	if err := r.checkSynced(); err != nil {
		return nil, err
	}
	sendsInitialEvents := fromVersion == 0
	if options.SendInitialEvents != nil {
		sendsInitialEvents = *options.SendInitialEvents
	}
	if !sendsInitialEvents && fromVersion != 0 && !r.canResume(fromVersion) {
		return newErrorWatch(apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d; list again", fromVersion))), nil
	}
	s := newSelection(ctx, options)
	ctx, cancel := context.WithCancel(ctx)
	w := &watcher{storage: r, matches: s.newMatcher(), allowsBookmarks: options.AllowWatchBookmarks, events: make(chan watch.Event, 256), cancel: cancel}
	var tombstones []*store.Usage
	w.nextBatch, tombstones = r.eventLog.subscribe()

	var backlog []watch.Event
	switch {
	case sendsInitialEvents:
		backlog = w.buildInitialEvents(&s)
	case fromVersion != 0:
		backlog = w.buildMissedEvents(&s, fromVersion, tombstones)
	}
	go w.run(ctx, backlog)
	return w, nil
}

// newErrorWatch returns a watch of one ERROR event, which is how kube-apiserver reports an expired version.
// client-go's RetryWatcher retries an HTTP 410 forever.
func newErrorWatch(err *apierrors.StatusError) watch.Interface {
	events := make(chan watch.Event, 1)
	events <- watch.Event{Type: watch.Error, Object: &err.ErrStatus}
	close(events)
	return watch.NewProxyWatcher(events)
}

// canResume reports whether the eventLog has all tombstones since fromVersion.
func (r *restStorage) canResume(fromVersion store.Version) bool {
	if time.Since(fromVersion.Time()) > tombstoneTTL {
		return false
	}
	return r.store.HasIssued(fromVersion) || fromVersion.Time().After(r.inventory.SyncedAt())
}

// watcher sends the changes that match a selection to one client.
type watcher struct {
	storage         *restStorage
	matches         func(*store.Usage) bool
	allowsBookmarks bool
	events          chan watch.Event
	cancel          context.CancelFunc
	// nextBatch is the watcher's position in the eventLog. All changes up to queuedVersion have been sent or are
	// queued.
	nextBatch     *eventBatch
	queuedVersion store.Version
	// coalesced holds the events that were read from the eventLog while the client was lagging.
	coalesced coalescedEvents
}

func (w *watcher) Stop()                          { w.cancel() }
func (w *watcher) ResultChan() <-chan watch.Event { return w.events }

// takeSnapshot sets w.queuedVersion to the current version. It returns the usages that match s at that version, and
// the tombstones recorded between subscribe and that version.
func (w *watcher) takeSnapshot(s *selection) (current, tombstones []*store.Usage) {
	current = slices.Collect(w.storage.selectUsages(s))
	w.queuedVersion = w.storage.store.Version()
	// The scan may have observed any subset of the concurrent changes, so all of them are replayed from the eventLog.
	changed := map[inventory.Key]*store.Usage{}
	for b := w.nextBatch; b.isReady() && b.events[0].version <= w.queuedVersion; b = b.next {
		for _, e := range b.events {
			if e.tombstone != nil {
				tombstones = append(tombstones, e.tombstone.usage)
				changed[e.tombstone.usage.Object.Key] = nil
			}
			if e.after != nil {
				changed[e.after.usage.Object.Key] = e.after.usage
			}
		}
	}
	current = slices.DeleteFunc(current, func(u *store.Usage) bool {
		_, found := changed[u.Object.Key]
		return found
	})
	for _, u := range changed {
		if w.matches(u) {
			current = append(current, u)
		}
	}
	return current, tombstones
}

func (w *watcher) buildInitialEvents(s *selection) []watch.Event {
	current, _ := w.takeSnapshot(s)
	events := make([]watch.Event, 0, len(current)+1)
	for _, u := range current {
		events = append(events, watch.Event{Type: watch.Added, Object: item{u}})
	}
	sortByVersion(events)
	if w.allowsBookmarks {
		events = append(events, w.newBookmark(w.queuedVersion, map[string]string{metav1.InitialEventsAnnotationKey: "true"}))
	}
	return events
}

// buildMissedEvents returns the events that update a client from fromVersion to the current version.
func (w *watcher) buildMissedEvents(s *selection, fromVersion store.Version, tombstones []*store.Usage) []watch.Event {
	current, lateTombstones := w.takeSnapshot(s)
	// Another replica's version does not order this replica's changes, so every object and tombstone is sent again.
	if !w.storage.store.HasIssued(fromVersion) {
		fromVersion = 0
	}
	deleted := map[inventory.Key]*store.Usage{}
	for _, u := range append(tombstones, lateTombstones...) {
		if u.Version > fromVersion && w.matches(u) {
			deleted[u.Object.Key] = u
		}
	}
	var events []watch.Event
	for _, u := range current {
		if delete(deleted, u.Object.Key); u.Version > fromVersion {
			events = append(events, watch.Event{Type: watch.Modified, Object: item{u}})
		}
	}
	for _, u := range deleted {
		events = append(events, watch.Event{Type: watch.Deleted, Object: item{u}})
	}
	sortByVersion(events)
	if fromVersion == 0 && w.allowsBookmarks {
		events = append(events, w.newBookmark(w.queuedVersion, nil))
	}
	return events
}

// sortByVersion lets a client that is disconnected during the backlog resume from the last event that it received.
func sortByVersion(events []watch.Event) {
	slices.SortFunc(events, func(a, b watch.Event) int {
		return cmp.Compare(a.Object.(item).usage.Version, b.Object.(item).usage.Version)
	})
}

func (w *watcher) newBookmark(v store.Version, annotations map[string]string) watch.Event {
	meta := metav1.ObjectMeta{ResourceVersion: formatVersion(v), Annotations: annotations}
	return watch.Event{Type: watch.Bookmark, Object: w.storage.kind.newObject(meta)}
}

func (w *watcher) run(ctx context.Context, backlog []watch.Event) {
	defer close(w.events)
	defer w.storage.eventLog.unsubscribe()
	// The server references the watcher for as long as a write to its client blocks, which must not retain the
	// eventLog.
	defer func() { w.nextBatch, w.coalesced = nil, nil }()
	if !w.sendEvents(ctx, slices.Values(backlog)) {
		return
	}
	bookmarkTicker := time.NewTicker(bookmarkInterval)
	defer bookmarkTicker.Stop()
	for w.sendPendingEvents(ctx) {
		select {
		case <-ctx.Done():
			return
		case <-w.nextBatch.ready:
			time.Sleep(eventBatchDelay)
		case <-bookmarkTicker.C:
			if w.allowsBookmarks && !w.sendBookmark(ctx) {
				return
			}
		}
	}
}

func (w *watcher) sendBookmark(ctx context.Context) bool {
	v := w.storage.store.Version()
	return w.sendPendingEvents(ctx) && w.sendEvent(ctx, w.newBookmark(max(v, w.queuedVersion), nil))
}

// sendPendingEvents sends the batches written before the call. It leaves later ones, so that bookmarks are not
// starved.
func (w *watcher) sendPendingEvents(ctx context.Context) bool {
	for now, isOpen := time.Now(), true; isOpen; {
		switch {
		case len(w.coalesced) > 0:
			isOpen = w.sendEvents(ctx, slices.Values(w.coalesced.drain()))
		case w.nextBatch.isReady() && !w.nextBatch.writtenAt.After(now):
			isOpen = w.sendEvents(ctx, w.readBatch())
		default:
			return true
		}
	}
	return false
}

// readBatch advances w.nextBatch, and returns the batch's events for this client.
func (w *watcher) readBatch() iter.Seq[watch.Event] {
	changes, queuedVersion := w.nextBatch.events, w.queuedVersion
	w.nextBatch, w.queuedVersion = w.nextBatch.next, max(queuedVersion, changes[len(changes)-1].version)
	return func(yield func(watch.Event) bool) {
		for i := range changes {
			if e, ok := w.selectEvent(&changes[i]); ok && changes[i].version > queuedVersion && !yield(e) {
				return
			}
		}
	}
}

// selectEvent returns the event that a change causes in the client's selection, if any.
func (w *watcher) selectEvent(e *event) (watch.Event, bool) {
	switch wasSelected, isSelected := w.matches(e.before), w.matches(e.after.getUsageOrNil()); {
	case wasSelected && isSelected:
		return watch.Event{Type: watch.Modified, Object: e.after}, true
	case isSelected:
		return watch.Event{Type: watch.Added, Object: e.after}, true
	case wasSelected:
		return watch.Event{Type: watch.Deleted, Object: e.tombstone}, true
	}
	return watch.Event{}, false
}

func (w *watcher) sendEvents(ctx context.Context, events iter.Seq[watch.Event]) bool {
	for e := range events {
		if !w.sendEvent(ctx, e) {
			return false
		}
	}
	return true
}

// sendEvent returns false if the watch has ended, or the client has read no event for StallTimeout.
func (w *watcher) sendEvent(ctx context.Context, e watch.Event) bool {
	select {
	case w.events <- e:
		return true
	default:
	}
	for w.nextBatch.isReady() && (len(w.coalesced) > 0 || time.Since(w.nextBatch.writtenAt) > maxLagBeforeCoalescing) {
		for laterEvent := range w.readBatch() {
			w.coalesced.add(laterEvent)
		}
	}
	select {
	case w.events <- e:
		return true
	case <-ctx.Done():
	case <-time.After(StallTimeout):
	}
	return false
}
