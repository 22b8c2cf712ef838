package inventory

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// pageSize bounds the number of full objects in memory when the API server cannot stream a list.
const pageSize = 500

// reflectorPodFields lists the fields that the reflector reads. An annotation marks the end of a streamed list.
var reflectorPodFields = PodFields{"ObjectMeta.Name,Namespace,ResourceVersion,Annotations=initial-events-end"}

// Run lists and watches nodes and pods until ctx is canceled. It retries during API server outages, and relists if it
// has missed changes.
func (inv *Inventory) Run(ctx context.Context, client kubernetes.Interface) {
	var tasks sync.WaitGroup
	tasks.Go(func() {
		nodes := reflectorStore[*corev1.Node, *Node]{&inv.nodes, inv.transformNode}
		runReflector(ctx, client, client.CoreV1().Nodes(), inv.options.NodeSelector, &corev1.Node{}, nodes)
	})
	tasks.Go(func() {
		pods := reflectorStore[*corev1.Pod, *Pod]{&inv.pods, inv.transformPod}
		runReflector(ctx, client, client.CoreV1().Pods(metav1.NamespaceAll), "", &corev1.Pod{}, pods)
	})
	tasks.Wait()
}

type objectList interface {
	runtime.Object
	metav1.ListInterface
}

type listerWatcher[L objectList] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func runReflector[L objectList, O metav1.Object, T record[T]](
	ctx context.Context, client kubernetes.Interface, lister listerWatcher[L], selector string, expectedType O, store reflectorStore[O, T],
) {
	listWatch := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			store.table.lastProgressAt.Store(nil)
			// With a resourceVersion the API server ignores the limit and returns all objects in one response.
			page, err := lister.List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: pageSize, Continue: options.Continue})
			if apierrors.IsResourceExpired(err) {
				// On a 410 the pager would retry with a full list, and treat the single page returned here as complete.
				return nil, errors.New("the list's continue token expired, so the list will be restarted")
			} else if err != nil {
				return nil, err
			}
			return store.transformPage(page)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil && *options.SendInitialEvents {
				store.table.lastProgressAt.Store(nil)
			}
			options.LabelSelector = selector
			return lister.Watch(ctx, options)
		},
	}
	cache.NewReflector(cache.ToListWatcherWithWatchListSemantics(listWatch, client), expectedType, store, 0).RunWithContext(ctx)
}

// reflectorStore is the store that a reflector writes to. It turns objects of type O into records of type T.
type reflectorStore[O metav1.Object, T record[T]] struct {
	table     *table[T]
	transform func(O) T
}

func (s reflectorStore[O, T]) Add(object any) error { return s.Update(object) }

func (s reflectorStore[O, T]) Update(object any) error {
	s.table.put(s.toRecord(object))
	return nil
}

func (s reflectorStore[O, T]) Delete(object any) error {
	o := object.(O)
	s.table.remove(Key{o.GetNamespace(), o.GetName()})
	return nil
}

func (s reflectorStore[O, T]) Replace(objects []any, _ string) error {
	records := make([]T, len(objects))
	for i, object := range objects {
		records[i] = s.toRecord(object)
	}
	s.table.replace(records)
	return nil
}

func (reflectorStore[O, T]) Resync() error { return nil }

// UpdateResourceVersion is called for each event and bookmark that follows a list.
func (s reflectorStore[O, T]) UpdateResourceVersion(string) {
	s.table.lastProgressAt.Store(new(time.Now()))
}

// Transformer lets the reflector transform the objects of a streamed list as they arrive.
func (s reflectorStore[O, T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return transformedObject[T]{s.toRecord(object)}, nil }
}

func (s reflectorStore[O, T]) toRecord(object any) T {
	if r, ok := object.(transformedObject[T]); ok {
		return r.record
	}
	return s.transform(object.(O))
}

func (s reflectorStore[O, T]) transformPage(page objectList) (runtime.Object, error) {
	out := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
	return out, meta.EachListItem(page, func(object runtime.Object) error {
		out.Items = append(out.Items, transformedObject[T]{s.toRecord(object)})
		return nil
	})
}

// transformedObject wraps a record as a runtime.Object for the reflector, which reads only its namespace and name.
type transformedObject[T record[T]] struct{ record T }

func (r transformedObject[T]) GetObjectMeta() metav1.Object {
	m := r.record.meta()
	return &metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name}
}

func (transformedObject[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (r transformedObject[T]) DeepCopyObject() runtime.Object { return r }
