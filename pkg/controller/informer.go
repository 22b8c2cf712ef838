package controller

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// ListWatchClient is the part of a typed or dynamic resource client that an informer uses. L is its list type.
type ListWatchClient[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// NewListWatch adapts client to an informer. clientset is the client's parent, from which the reflector detects
// whether streaming lists are supported: client-go's fakes do not support them.
func NewListWatch[L runtime.Object](clientset any, client ListWatchClient[L]) cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: client.Watch,
	}, clientset)
}

// InformerConfig configures an Informer.
type InformerConfig[R any] struct {
	// Resource names the resource in log entries.
	Resource  schema.GroupResource
	ListWatch cache.ListerWatcher
	// ObjectType is an empty object of the type that ListWatch returns.
	ObjectType runtime.Object
	// Transform converts an object to the record that is cached instead of it.
	Transform func(metav1.Object) R
	// OnChange is called after each change. before is the zero R for a creation, and after for a deletion.
	OnChange  func(before, after R)
	Recoverer *Recoverer
}

// Informer caches the objects of one resource as records of type R.
type Informer[R metav1.ObjectMetaAccessor] struct {
	informer     cache.SharedIndexInformer
	registration cache.ResourceEventHandlerRegistration
	// failedCh is closed at the first list or watch error, after lastErr is set.
	failedCh chan struct{}
	lastErr  atomic.Pointer[error]

	addNamespaceIndex sync.Once
}

// NewInformer returns an informer that makes no request until Run is called.
func NewInformer[R metav1.ObjectMetaAccessor](config InformerConfig[R]) *Informer[R] {
	i := &Informer[R]{informer: cache.NewSharedIndexInformer(config.ListWatch, config.ObjectType, 0, cache.Indexers{}), failedCh: make(chan struct{})}

	// The three calls below fail only on an informer that has been started.
	_ = i.informer.SetTransform(func(object any) (record any, err error) {
		apiObject, isAPIObject := object.(metav1.Object)
		if !isAPIObject {
			return object, nil
		}
		err = config.Recoverer.Call(func() { record = config.Transform(apiObject) })
		return record, err
	})
	signalFailure := sync.OnceFunc(func() { close(i.failedCh) })
	_ = i.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		defer signalFailure()
		switch previous := i.lastErr.Swap(&err); {
		case ctx.Err() != nil || previous != nil && (*previous).Error() == err.Error():
		case apierrors.IsNotFound(err):
			klog.FromContext(ctx).Info("The CustomResourceDefinition is not installed; waiting for it while other features run", "name", config.Resource.String())
		default:
			klog.FromContext(ctx).Info("Failed to watch a resource; retrying", "resource", config.Resource.String(), "err", err)
		}
	})
	onChange := WrapChangeHandler(config.Recoverer, func(before, after any) { config.OnChange(toRecord[R](before), toRecord[R](after)) })
	i.registration, _ = i.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { onChange(nil, object) },
		UpdateFunc: onChange,
		DeleteFunc: func(object any) { onChange(object, nil) },
	})
	return i
}

// Run lists and watches until ctx is canceled.
func (i *Informer[R]) Run(ctx context.Context) { i.informer.RunWithContext(ctx) }

// HasSynced reports whether the initial list has been cached and delivered to OnChange.
func (i *Informer[R]) HasSynced() bool { return i.registration.HasSynced() }

// LastError returns the latest list or watch error, or nil. A later success does not clear it.
func (i *Informer[R]) LastError() error {
	if err := i.lastErr.Load(); err != nil {
		return *err
	}
	return nil
}

// WaitForSync returns nil once HasSynced is true. Unlike cache.WaitForCacheSync, it returns the list
// error as soon as there is one, so that a missing RBAC permission does not block a worker.
func (i *Informer[R]) WaitForSync(ctx context.Context) error {
	if i.HasSynced() {
		return nil // Before ctx.Done, whose first call allocates a channel.
	}
	select {
	case <-i.registration.HasSyncedChecker().Done():
		return nil
	case <-i.failedCh:
	case <-ctx.Done():
	}
	if i.HasSynced() {
		return nil
	}
	if err := i.LastError(); err != nil {
		return err
	}
	return fmt.Errorf("waiting for the initial list: %w", ctx.Err())
}

// Get returns the record of a namespaced object, or the zero R if there is none.
func (i *Informer[R]) Get(namespace, name string) R {
	object, _, _ := i.informer.GetStore().GetByKey(namespace + "/" + name) // An in-memory store cannot fail.
	return toRecord[R](object)
}

// List returns all records, in no particular order.
func (i *Informer[R]) List() []R { return toRecords[R](i.informer.GetStore().List()) }

// ListInNamespace returns the records of one namespace, in no particular order. Its first call adds an index.
func (i *Informer[R]) ListInNamespace(namespace string) []R {
	// AddIndexers fails only for a duplicate index, and ByIndex only for an unknown one.
	indexer := i.informer.GetIndexer()
	i.addNamespaceIndex.Do(func() { _ = indexer.AddIndexers(cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}) })
	objects, _ := indexer.ByIndex(cache.NamespaceIndex, namespace)
	return toRecords[R](objects)
}

func toRecords[R any](objects []any) []R {
	records := make([]R, len(objects))
	for i, object := range objects {
		records[i] = toRecord[R](object)
	}
	return records
}

// toRecord unwraps a tombstone, and returns the zero R for a nil object.
func toRecord[R any](object any) R {
	if tombstone, isTombstone := object.(cache.DeletedFinalStateUnknown); isTombstone {
		object = tombstone.Obj
	}
	record, _ := object.(R)
	return record
}
