package metricsapi

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// tombstoneTTL is how long tombstones are kept, and therefore the maximum age of a version that a watch can resume
// from.
const tombstoneTTL = time.Minute

// eventLog is a linked list of one kind's changes. Each watcher has its own position in it, and batches that all have
// read are garbage collected. Without watchers it records only tombstones.
type eventLog struct {
	kind         kind
	watcherCount atomic.Int64

	mu   sync.Mutex
	tail *eventBatch
	// tombstones holds the last state of objects that lost their usage or changed their labels, with the version of
	// that change, oldest first.
	tombstones  []*store.Usage
	expiryTimer *time.Timer // set while there are tombstones
}

// eventBatch is a node of the eventLog. Its other fields may be read once ready is closed.
type eventBatch struct {
	ready     chan struct{}
	writtenAt time.Time
	events    []event
	next      *eventBatch
}

// event is one change, with the objects that are sent to watchers for it.
type event struct {
	version store.Version
	// before is the usage before the change. tombstone is a copy of it with the event's version, for watchers whose
	// selection no longer matches the object.
	before           *store.Usage
	after, tombstone *cachingObject
}

func newEventLog(k kind, st *store.Store) *eventLog {
	l := &eventLog{kind: k, tail: &eventBatch{ready: make(chan struct{})}}
	st.SubscribeSynchronized(l.isRelevant, l.recordChanges)
	return l
}

func (l *eventLog) isRelevant(c store.Change) bool {
	return (l.watcherCount.Load() > 0 || c.IsRemovalOrRelabel()) && getKind(c.Object()) == l.kind
}

func (l *eventLog) recordChanges(changes []store.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var events []event
	for _, c := range changes {
		e := event{version: c.Version, before: c.Before}
		if c.IsRemovalOrRelabel() {
			last := *c.Before
			last.Version = c.Version
			l.addTombstone(&last)
			e.tombstone = &cachingObject{item: item{&last}}
		}
		if l.watcherCount.Load() > 0 {
			if c.After != nil {
				e.after = &cachingObject{item: item{c.After}}
			}
			events = append(events, e)
		}
	}
	if events != nil {
		filled := l.tail
		l.tail = &eventBatch{ready: make(chan struct{})}
		filled.writtenAt, filled.events, filled.next = time.Now(), events, l.tail
		close(filled.ready)
	}
}

func (l *eventLog) addTombstone(last *store.Usage) {
	if l.tombstones = append(l.tombstones, last); l.expiryTimer == nil {
		l.expiryTimer = time.AfterFunc(tombstoneTTL, l.expireTombstones)
	}
}

func (l *eventLog) expireTombstones() {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The 5 s margin covers a watch that was accepted just before its version expired.
	cutoff := time.Now().Add(-tombstoneTTL - 5*time.Second)
	l.tombstones = slices.DeleteFunc(l.tombstones, func(u *store.Usage) bool { return u.Version.Time().Before(cutoff) })
	if len(l.tombstones) == 0 {
		l.tombstones, l.expiryTimer = nil, nil
	} else {
		l.expiryTimer.Reset(tombstoneTTL / 4)
	}
}

// subscribe returns the batch that will hold the next changes, and a copy of the current tombstones.
func (l *eventLog) subscribe() (*eventBatch, []*store.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watcherCount.Add(1)
	return l.tail, slices.Clone(l.tombstones)
}

func (l *eventLog) unsubscribe() { l.watcherCount.Add(-1) }

func (b *eventBatch) isReady() bool {
	select {
	case <-b.ready:
		return true
	default:
		return false
	}
}

// cachingObject is an item that caches its encodings, so that all watchers share them.
type cachingObject struct {
	item
	mu        sync.Mutex
	encodings []cachedEncoding
}

type cachedEncoding struct {
	id    runtime.Identifier
	bytes []byte
}

var _ runtime.CacheableObject = (*cachingObject)(nil)

func (o *cachingObject) GetObject() runtime.Object { return o.item }

func (o *cachingObject) CacheEncode(id runtime.Identifier, encode func(runtime.Object, io.Writer) error, output io.Writer) error {
	encoded, err := o.getOrEncode(id, encode)
	if err == nil {
		_, err = output.Write(encoded)
	}
	return err
}

func (o *cachingObject) getOrEncode(id runtime.Identifier, encode func(runtime.Object, io.Writer) error) ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range o.encodings {
		if e.id == id {
			return e.bytes, nil
		}
	}
	var buffer bytes.Buffer
	if err := encode(o.item, &buffer); err != nil {
		return nil, err
	}
	o.encodings = append(o.encodings, cachedEncoding{id, buffer.Bytes()})
	return buffer.Bytes(), nil
}

func (o *cachingObject) getUsageOrNil() *store.Usage {
	if o == nil {
		return nil
	}
	return o.usage
}
