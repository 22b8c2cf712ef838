// Package autovpa maintains a recommend-only VerticalPodAutoscaler, a "managed VPA", for each workload in the namespaces
// that have NamespaceLabel. Every other VerticalPodAutoscaler is a "user VPA".
//
// Invariants:
//   - a user VPA is never modified or deleted, and a managed VPA whose spec is edited becomes a user VPA;
//   - a workload whose pods a user VPA may match has no managed VPA;
//   - nothing is deleted on the basis of a cache that has not synced;
//   - without a labeled namespace or a managed VPA, the only request is one watch that selects no object.
package autovpa

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// NamespaceLabel enables managed VPAs in a Namespace on which its value is "true", in any letter case.
const NamespaceLabel = "autoscaling.plimsoll.dev/recommend"

const (
	// workerCount keeps a namespace with a slow admission webhook from blocking the others.
	workerCount = 4
	// debounceDelay coalesces events, such as those of a workload and a user VPA that are applied together.
	debounceDelay = time.Second
	maxBackoff    = 5 * time.Minute
	// writesPerSecond leaves most of the client's rate limit to the statuses and checkpoints of the new VPAs.
	writesPerSecond = 20
)

// Config holds the dependencies of Run.
type Config struct {
	// Client watches Namespaces, and DynamicClient creates and deletes VerticalPodAutoscalers.
	Client        kubernetes.Interface
	DynamicClient dynamic.Interface
	Workloads     *workload.Resolver
	// VPAs must have synced.
	VPAs *vpacache.Cache
	// IncludesNamespace is the server's namespace filter. Nothing is written in a namespace that it excludes.
	IncludesNamespace func(string) bool
	Recoverer         *controller.Recoverer
}

// reconciler reconciles one namespace at a time.
type reconciler struct {
	config       Config
	client       dynamic.NamespaceableResourceInterface
	queue        *controller.Queue[string]
	writeLimiter *rate.Limiter
	// enabledNamespaces is the set of the names of the namespaces that need managed VPAs.
	enabledNamespaces sync.Map
}

// Run creates and deletes managed VPAs until ctx is canceled. Only the leader may call it.
func Run(ctx context.Context, config Config) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &reconciler{
		config: config, client: config.DynamicClient.Resource(vpacache.Resource()),
		queue:        controller.NewQueue[string](ctx, "vertical_namespaces", maxBackoff, config.Recoverer),
		writeLimiter: rate.NewLimiter(writesPerSecond, writesPerSecond),
	}
	namespaces := controller.NewInformer(controller.InformerConfig[*namespaceRecord]{
		Resource:   corev1.Resource("namespaces"),
		ListWatch:  controller.NewListWatch(config.Client, labeledNamespaceClient{config.Client}),
		ObjectType: &corev1.Namespace{},
		Transform:  transformNamespace,
		OnChange:   r.handleNamespaceChange,
		Recoverer:  config.Recoverer,
	})
	tasks.Go(func() { namespaces.Run(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), namespaces.HasSynced) {
		return
	}
	defer config.VPAs.AddHandler(controller.WrapChangeHandler(config.Recoverer, r.handleAutoscalerChange))()
	defer config.Workloads.AddOwnerHandler(controller.WrapHandler(config.Recoverer, r.handleWorkloadChange))()
	for _, a := range config.VPAs.List() { // The label may have been removed while there was no leader.
		r.handleAutoscalerChange(nil, a)
	}
	r.queue.Run(ctx, workerCount, func(namespace string) string { return namespace }, r.reconcile)
}

// labeledNamespaceClient lists and watches only the namespaces that have NamespaceLabel.
type labeledNamespaceClient struct{ client kubernetes.Interface }

func (c labeledNamespaceClient) List(ctx context.Context, options metav1.ListOptions) (*corev1.NamespaceList, error) {
	options.LabelSelector = NamespaceLabel
	return c.client.CoreV1().Namespaces().List(ctx, options)
}

func (c labeledNamespaceClient) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector = NamespaceLabel
	return c.client.CoreV1().Namespaces().Watch(ctx, options)
}

// namespaceRecord is the cached record of a Namespace.
type namespaceRecord struct {
	name, resourceVersion string
	isEnabled             bool
}

func (n *namespaceRecord) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Name: n.name, ResourceVersion: n.resourceVersion}
}

func transformNamespace(object metav1.Object) *namespaceRecord {
	return &namespaceRecord{
		name: object.GetName(), resourceVersion: object.GetResourceVersion(),
		isEnabled: strings.EqualFold(object.GetLabels()[NamespaceLabel], "true") && object.GetDeletionTimestamp() == nil,
	}
}

func (r *reconciler) isEnabled(namespace string) bool {
	_, isEnabled := r.enabledNamespaces.Load(namespace)
	return isEnabled
}

func (r *reconciler) enqueue(namespace string) {
	if r.config.IncludesNamespace(namespace) {
		r.queue.AddAfter(namespace, debounceDelay)
	}
}

func (r *reconciler) handleNamespaceChange(before, after *namespaceRecord) {
	name := cmp.Or(after, before).name
	if after != nil && after.isEnabled {
		r.enabledNamespaces.Store(name, nil)
	} else {
		r.enabledNamespaces.Delete(name)
	}
	r.enqueue(name)
}

func (r *reconciler) handleWorkloadChange(ref workload.Ref) {
	if r.isEnabled(ref.Namespace) {
		r.enqueue(ref.Namespace)
	}
}

func (r *reconciler) handleAutoscalerChange(before, after *vpacache.Autoscaler) {
	isUnchanged := before != nil && after != nil &&
		before.UID == after.UID && before.Generation == after.Generation && before.HasManagedByLabel == after.HasManagedByLabel
	if a := cmp.Or(after, before); !isUnchanged && (a.HasManagedByLabel || r.isEnabled(a.Namespace)) {
		r.enqueue(a.Namespace)
	}
}
