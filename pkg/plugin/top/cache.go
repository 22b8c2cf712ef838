package top

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

type objectKey = types.NamespacedName

type object interface {
	metav1.Object
	runtime.Object
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// cacheState is shared by all caches of a view.
type cacheState struct {
	// mu guards changeCount, and each cache's records and listErr.
	mu          sync.Mutex
	changeCount int
}

func (s *cacheState) update(mutate func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mutate()
	s.changeCount++
}

// resourceCache lists and watches one resource. An informer is unsuitable: it treats a server without watch support
// as failing, and keeps stale objects after an error.
type resourceCache struct {
	// description names the resource in messages.
	description string
	// fallback describes the effect on the output if listing is forbidden. It is empty for a required resource.
	fallback string
	listErr  error

	list  func(context.Context) (resourceVersion string, err error)
	watch func(ctx context.Context, resourceVersion string) error
}

// newResourceCache returns a cache that stores transformed objects in records. records is empty while the list
// fails.
func newResourceCache[O object, L runtime.Object, R any](s *cacheState, description string, client listWatcher[L], options metav1.ListOptions,
	transform func(O) R, records *map[objectKey]R,
) *resourceCache {
	c := &resourceCache{description: description}
	getKey := func(o O) objectKey { return objectKey{Namespace: o.GetNamespace(), Name: o.GetName()} }
	c.list = func(ctx context.Context) (string, error) {
		listed := map[objectKey]R{}
		resourceVersion, err := cluster.ForEachItem(ctx, client.List, options, func(o O) { listed[getKey(o)] = transform(o) })
		if err != nil {
			listed, err = nil, fmt.Errorf("listing %s: %w", description, err)
		}
		s.update(func() { *records, c.listErr = listed, err })
		return resourceVersion, err
	}
	c.watch = func(ctx context.Context, resourceVersion string) error {
		watchOptions := options
		watchOptions.ResourceVersion = resourceVersion
		events, err := client.Watch(ctx, watchOptions)
		if err != nil {
			return err
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			o, ok := event.Object.(O)
			switch {
			case !ok:
				return apierrors.FromObject(event.Object)
			case event.Type == watch.Deleted:
				s.update(func() { delete(*records, getKey(o)) })
			default:
				s.update(func() { (*records)[getKey(o)] = transform(o) })
			}
		}
		return nil
	}
	return c
}

func (c *resourceCache) withFallback(fallback string) *resourceCache {
	c.fallback = fallback
	return c
}

// keepSynced continues from the initial list's resourceVersion and err until ctx is canceled. It relists whenever a
// watch ends or is rejected, at most once per interval, so a server without watch support is polled.
func (c *resourceCache) keepSynced(ctx context.Context, resourceVersion string, err error, interval time.Duration) {
	for canWatch := true; ; resourceVersion, err = c.list(ctx) {
		relistTimer := time.After(interval)
		if err == nil && canWatch {
			err = c.watch(ctx, resourceVersion)
			canWatch = !apierrors.IsMethodNotSupported(err) && !apierrors.IsForbidden(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-relistTimer:
		}
	}
}
