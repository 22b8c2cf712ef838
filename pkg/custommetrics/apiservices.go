package custommetrics

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
)

// The names of the APIServices of both groups.
const (
	CustomV1beta1APIService = "v1beta1.custom.metrics.k8s.io"
	CustomV1beta2APIService = "v1beta2.custom.metrics.k8s.io"
	ExternalAPIService      = "v1beta1.external.metrics.k8s.io"
)

// ForeignAPIs says of which groups another server holds an APIService.
type ForeignAPIs struct{ HasCustom, HasExternal bool }

// APIServiceWatcher finds the ForeignAPIs. Its watches start at the first DetectForeignAPIs.
type APIServiceWatcher struct {
	ownService     types.NamespacedName
	informers      map[string]*controller.Informer[*apiService]
	startInformers func()
	handlers       listeners.List[func()]
}

// apiService is the cached record of an APIService.
type apiService struct {
	name    string
	service types.NamespacedName
}

// GetObjectMeta lets an informer cache the record.
func (s *apiService) GetObjectMeta() metav1.Object { return &metav1.ObjectMeta{Name: s.name} }

// NewAPIServiceWatcher returns a watcher that takes an APIService for another server's unless it points at ownService.
// Its watches stop when ctx is canceled.
func NewAPIServiceWatcher(ctx context.Context, client dynamic.Interface, ownService types.NamespacedName, recoverer *controller.Recoverer) *APIServiceWatcher {
	resource := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	w := &APIServiceWatcher{ownService: ownService, informers: map[string]*controller.Informer[*apiService]{}}
	for _, name := range []string{CustomV1beta1APIService, CustomV1beta2APIService, ExternalAPIService} {
		w.informers[name] = controller.NewInformer(controller.InformerConfig[*apiService]{
			Resource: resource.GroupResource(), ListWatch: newListWatchByName(client.Resource(resource), name), ObjectType: &unstructured.Unstructured{},
			Transform: transformAPIService, OnChange: w.notifyHandlers, Recoverer: recoverer,
		})
	}
	w.startInformers = sync.OnceFunc(func() {
		for _, informer := range w.informers {
			go informer.Run(ctx)
		}
	})
	return w
}

// newListWatchByName selects one object, because the RBAC permissions allow no more.
func newListWatchByName(client dynamic.ResourceInterface, name string) cache.ListerWatcher {
	selectByName := func(options metav1.ListOptions) metav1.ListOptions {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
		return options
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, selectByName(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, selectByName(options))
		},
	}
}

func transformAPIService(object metav1.Object) *apiService {
	record, content := &apiService{name: object.GetName()}, object.(*unstructured.Unstructured).Object
	record.service.Namespace, _, _ = unstructured.NestedString(content, "spec", "service", "namespace")
	record.service.Name, _, _ = unstructured.NestedString(content, "spec", "service", "name")
	return record
}

func (w *APIServiceWatcher) notifyHandlers(before, after *apiService) {
	if before == nil || after == nil || *before != *after {
		for handler := range w.handlers.All() {
			handler()
		}
	}
}

// AddHandler calls handler after an APIService is created, deleted or pointed at another Service. handler must not block.
func (w *APIServiceWatcher) AddHandler(handler func()) (remove func()) {
	return w.handlers.Add(handler)
}

// DetectForeignAPIs waits for the first lists. An APIService that cannot be read counts as another server's.
func (w *APIServiceWatcher) DetectForeignAPIs(ctx context.Context) ForeignAPIs {
	w.startInformers()
	isForeign := func(name string) bool {
		err := w.informers[name].WaitForSync(ctx)
		records := w.informers[name].List()
		return err != nil || len(records) > 0 && records[0].service != w.ownService
	}
	return ForeignAPIs{HasCustom: isForeign(CustomV1beta1APIService) || isForeign(CustomV1beta2APIService), HasExternal: isForeign(ExternalAPIService)}
}
