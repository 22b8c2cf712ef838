// Package hpacache caches HorizontalPodAutoscalers and HorizontalAutoscalers as compact records, indexed
// by target. The horizontal and vertical controllers share one Cache.
//
// All methods are safe for concurrent use. Callers must not modify the returned records.
package hpacache

import (
	"cmp"
	"context"
	"slices"
	"sync"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// ListWatches holds the source of each kind.
type ListWatches struct{ HPAs, HorizontalAutoscalers cache.ListerWatcher }

// Cache watches the horizontal autoscalers of both kinds.
type Cache struct {
	hpas, horizontalAutoscalers *controller.Informer[*Autoscaler]
	byTarget                    targetIndex
	startInformers              func()
	handlers                    listeners.List[func(before, after *Autoscaler)]
	// namespaces is empty unless the Cache is confined.
	namespaces sets.Set[string]
}

// New returns a Cache whose watches start at the first WaitForSync, and stop when ctx is canceled.
func New(ctx context.Context, sources ListWatches, recoverer *controller.Recoverer) *Cache {
	c := &Cache{}
	newInformer := func(resource schema.GroupResource, listWatch cache.ListerWatcher, objectType runtime.Object) *controller.Informer[*Autoscaler] {
		return controller.NewInformer(controller.InformerConfig[*Autoscaler]{
			Resource: resource, ListWatch: listWatch, ObjectType: objectType, Transform: transformAutoscaler, OnChange: c.notifyHandlers, Recoverer: recoverer,
		})
	}
	c.hpas = newInformer(autoscalingv2.Resource(hpaResource), sources.HPAs, &autoscalingv2.HorizontalPodAutoscaler{})
	c.horizontalAutoscalers = newInformer(schema.GroupResource{Group: v1alpha1.GroupName, Resource: v1alpha1.Resource},
		sources.HorizontalAutoscalers, &v1alpha1.HorizontalAutoscaler{})
	c.startInformers = sync.OnceFunc(func() {
		go c.hpas.Run(ctx)
		go c.horizontalAutoscalers.Run(ctx)
	})
	return c
}

// ConfineToNamespaces hides the autoscalers of all other namespaces from every method and handler. It must be called
// before any other method.
func (c *Cache) ConfineToNamespaces(namespaces []string) { c.namespaces = sets.New(namespaces...) }

func (c *Cache) isExcluded(namespace string) bool {
	return len(c.namespaces) > 0 && !c.namespaces.Has(namespace)
}

// WaitForSync starts the watches, and returns true once both kinds have synced or false when ctx is canceled.
// While the HorizontalAutoscaler CRD is not installed, that kind counts as synced and empty.
func (c *Cache) WaitForSync(ctx context.Context) bool {
	c.startInformers()
	return cache.WaitForCacheSync(ctx.Done(), c.hpas.HasSynced, func() bool {
		return c.horizontalAutoscalers.HasSynced() || apierrors.IsNotFound(c.horizontalAutoscalers.LastError())
	})
}

// AddHandler calls handler after each later change. before is nil for a creation, and after for a deletion.
// handler must not block.
func (c *Cache) AddHandler(handler func(before, after *Autoscaler)) (remove func()) {
	return c.handlers.Add(handler)
}

func (c *Cache) notifyHandlers(before, after *Autoscaler) {
	if c.isExcluded(cmp.Or(after, before).Namespace) {
		return
	}
	c.byTarget.applyChange(before, after)
	for handler := range c.handlers.All() {
		handler(before, after)
	}
}

// Get returns the autoscaler with key, or nil.
func (c *Cache) Get(key Key) *Autoscaler {
	if c.isExcluded(key.Namespace) {
		return nil
	}
	if key.IsHPA {
		return c.hpas.Get(key.Namespace, key.Name)
	}
	return c.horizontalAutoscalers.Get(key.Namespace, key.Name)
}

// List returns every autoscaler, sorted by name.
func (c *Cache) List() []*Autoscaler {
	autoscalers := append(c.hpas.List(), c.horizontalAutoscalers.List()...)
	autoscalers = slices.DeleteFunc(autoscalers, func(a *Autoscaler) bool { return c.isExcluded(a.Namespace) })
	slices.SortStableFunc(autoscalers, func(a, b *Autoscaler) int { return cmp.Compare(a.Name, b.Name) })
	return autoscalers
}

// ListByTarget returns the first MaxAutoscalersPerTarget autoscalers of target: those that scale and then those in
// Observe mode, each sorted by name.
func (c *Cache) ListByTarget(target workload.Ref) []*Autoscaler {
	var autoscalers []*Autoscaler
	for _, entry := range c.byTarget.listEntries(target) {
		// The index lags behind the informer's store.
		if a := c.Get(entry.key); a != nil && a.Target == target {
			autoscalers = append(autoscalers, a)
		}
	}
	return autoscalers
}
