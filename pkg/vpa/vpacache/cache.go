// Package vpacache caches VerticalPodAutoscalers as compact records, and matches them to pods.
//
// Finding a pod's autoscalers never blocks on or calls the API server. All methods are safe for concurrent use.
package vpacache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/dynamic"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// Resource returns the resource of VerticalPodAutoscalers.
func Resource() schema.GroupVersionResource {
	return vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalers")
}

// Cache holds the records, indexed by name and by target.
type Cache struct {
	inventory *inventory.Inventory
	resolver  *workload.Resolver
	hpas      *hpacache.Cache
	filter    NamespaceFilter
	owners    *ownerIndex
	informer  *controller.Informer[*Autoscaler]
	handlers  listeners.List[func(before, after *Autoscaler)]

	mu         sync.RWMutex
	namespaces map[string]*namespaceIndex
}

type namespaceIndex struct {
	byName   map[string]*Autoscaler
	byTarget map[workload.Ref][]*Autoscaler
	// selectors holds the selectors of the targets that are of a custom kind and in no selected pod's owner chain.
	selectors map[workload.Ref]labels.Selector
}

// Config holds the dependencies and settings of a Cache.
type Config struct {
	Client    dynamic.Interface
	Inventory *inventory.Inventory
	Resolver  *workload.Resolver
	HPAs      *hpacache.Cache
	Recoverer *controller.Recoverer
	Defaults  policy.Defaults
	// Namespaces selects the autoscalers that the Cache returns and reports to its handlers.
	Namespaces NamespaceFilter
}

// New returns an empty Cache.
func New(config Config) *Cache {
	c := &Cache{inventory: config.Inventory, resolver: config.Resolver, hpas: config.HPAs, filter: config.Namespaces, namespaces: map[string]*namespaceIndex{}}
	c.owners = &ownerIndex{inventory: config.Inventory, resolver: config.Resolver, namespaces: map[string]*namespacePods{}}
	c.informer = controller.NewInformer(controller.InformerConfig[*Autoscaler]{
		Resource:   Resource().GroupResource(),
		ListWatch:  controller.NewListWatch(config.Client, config.Client.Resource(Resource()).Namespace(config.Namespaces.Only)),
		ObjectType: &unstructured.Unstructured{},
		Transform: func(object metav1.Object) *Autoscaler {
			return newAutoscaler(object.(*unstructured.Unstructured), &config.Defaults)
		},
		OnChange:  c.handleChange,
		Recoverer: config.Recoverer,
	})
	return c
}

// Run lists and watches until ctx is canceled.
func (c *Cache) Run(ctx context.Context) { c.informer.Run(ctx) }

// HasSynced reports whether all autoscalers have been listed once.
func (c *Cache) HasSynced() bool { return c.informer.HasSynced() }

// AddHandler calls handler after each later change. before is nil for a creation, and after for a deletion.
func (c *Cache) AddHandler(handler func(before, after *Autoscaler)) (stop func()) {
	return c.handlers.Add(handler)
}

// Get returns the autoscaler with key, or nil.
func (c *Cache) Get(key types.NamespacedName) *Autoscaler {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[key.Namespace]; n != nil {
		return n.byName[key.Name]
	}
	return nil
}

// List returns every autoscaler.
func (c *Cache) List() []*Autoscaler {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var autoscalers []*Autoscaler
	for _, n := range c.namespaces {
		autoscalers = slices.AppendSeq(autoscalers, maps.Values(n.byName))
	}
	return autoscalers
}

// HasVPAInNamespace reports whether the namespace called name has any autoscaler.
func (c *Cache) HasVPAInNamespace(name string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.namespaces[name] != nil
}

func (c *Cache) handleChange(before, after *Autoscaler) {
	key := cmp.Or(after, before).NamespacedName
	if !c.filter.Includes(key.Namespace) {
		return
	}
	after = hideRecommendationAfterRetarget(c.Get(key), after)
	before = c.updateIndexes(key, after)
	for handler := range c.handlers.All() {
		handler(before, after)
	}
	if !c.HasVPAInNamespace(key.Namespace) {
		c.owners.dropNamespace(key.Namespace)
	}
}

// updateIndexes stores after under key, or deletes key if after is nil. It returns the previous record.
func (c *Cache) updateIndexes(key types.NamespacedName, after *Autoscaler) *Autoscaler {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.namespaces[key.Namespace]
	if n == nil {
		n = &namespaceIndex{map[string]*Autoscaler{}, map[workload.Ref][]*Autoscaler{}, map[workload.Ref]labels.Selector{}}
		c.namespaces[key.Namespace] = n
	}
	before := n.byName[key.Name]
	if after != nil {
		n.byName[key.Name] = after
		n.byTarget[after.Target] = append(n.byTarget[after.Target], after)
	} else {
		delete(n.byName, key.Name)
	}
	if before != nil {
		n.removeFromTargetIndex(before)
	}
	if len(n.byName) == 0 {
		delete(c.namespaces, key.Namespace)
	}
	return before
}

func (n *namespaceIndex) removeFromTargetIndex(a *Autoscaler) {
	n.byTarget[a.Target] = slices.DeleteFunc(n.byTarget[a.Target], func(other *Autoscaler) bool { return other == a })
	if len(n.byTarget[a.Target]) == 0 {
		delete(n.byTarget, a.Target)
		delete(n.selectors, a.Target)
	}
}
