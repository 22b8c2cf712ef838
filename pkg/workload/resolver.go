package workload

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
)

// Config holds the dependencies of a Resolver.
type Config struct {
	Client kubernetes.Interface
	Scales scale.ScalesGetter
	Mapper meta.ResettableRESTMapper
	// ScaleTTL is how long a /scale response is cached, and the minimum interval between resets of Mapper.
	ScaleTTL  time.Duration
	Recoverer *controller.Recoverer
}

// Resolver looks up workloads and the owners of pods.
type Resolver struct {
	builtInKinds map[schema.GroupKind]*builtInKind
	scales       *scaleCache

	handlers, ownerHandlers listeners.List[func(Ref)]
}

type builtInKind struct {
	resource schema.GroupResource
	// getInformer starts the informer on its first call.
	getInformer func() *controller.Informer[*Workload]
}

// NewResolver returns a Resolver whose watches stop when ctx is canceled. It makes no request until it is used.
func NewResolver(ctx context.Context, config Config) *Resolver {
	r := &Resolver{builtInKinds: map[schema.GroupKind]*builtInKind{}, scales: newScaleCache(config)}
	addKind := func(group, kind, resource string, objectType runtime.Object, listWatch cache.ListerWatcher) {
		groupKind, groupResource := schema.GroupKind{Group: group, Kind: kind}, schema.GroupResource{Group: group, Resource: resource}
		r.builtInKinds[groupKind] = &builtInKind{resource: groupResource, getInformer: sync.OnceValue(func() *controller.Informer[*Workload] {
			informer := controller.NewInformer(controller.InformerConfig[*Workload]{
				Resource: groupResource, ListWatch: listWatch, ObjectType: objectType, OnChange: r.notifyHandlers, Recoverer: config.Recoverer,
				Transform: func(object metav1.Object) *Workload { return transformWorkload(groupKind, object) },
			})
			go informer.Run(ctx)
			return informer
		})}
	}
	const all = metav1.NamespaceAll
	client := config.Client
	apps, batch, core := client.AppsV1(), client.BatchV1(), client.CoreV1()
	addKind("apps", "Deployment", "deployments", &appsv1.Deployment{}, controller.NewListWatch(client, apps.Deployments(all)))
	addKind("apps", "ReplicaSet", "replicasets", &appsv1.ReplicaSet{}, controller.NewListWatch(client, apps.ReplicaSets(all)))
	addKind("apps", "StatefulSet", "statefulsets", &appsv1.StatefulSet{}, controller.NewListWatch(client, apps.StatefulSets(all)))
	addKind("apps", "DaemonSet", "daemonsets", &appsv1.DaemonSet{}, controller.NewListWatch(client, apps.DaemonSets(all)))
	addKind("batch", "Job", "jobs", &batchv1.Job{}, controller.NewListWatch(client, batch.Jobs(all)))
	addKind("batch", "CronJob", "cronjobs", &batchv1.CronJob{}, controller.NewListWatch(client, batch.CronJobs(all)))
	addKind("", "ReplicationController", "replicationcontrollers", &corev1.ReplicationController{}, controller.NewListWatch(client, core.ReplicationControllers(all)))
	return r
}

// AddHandler calls handler when a watched workload is created or deleted, or its Replicas or StatusReplicas
// change. handler must not block.
func (r *Resolver) AddHandler(handler func(Ref)) (remove func()) { return r.handlers.Add(handler) }

// AddOwnerHandler calls handler when a watched workload is created or deleted, or its Owner changes. handler must
// not block.
func (r *Resolver) AddOwnerHandler(handler func(Ref)) (remove func()) {
	return r.ownerHandlers.Add(handler)
}

func (r *Resolver) notifyHandlers(before, after *Workload) {
	ref, isCreatedOrDeleted := cmp.Or(after, before).Ref, before == nil || after == nil
	if isCreatedOrDeleted || before.Replicas != after.Replicas || before.StatusReplicas != after.StatusReplicas {
		for handler := range r.handlers.All() {
			handler(ref)
		}
	}
	if isCreatedOrDeleted || before.Owner != after.Owner {
		for handler := range r.ownerHandlers.All() {
			handler(ref)
		}
	}
}

// IsBuiltIn reports whether ref is of a kind that is served from a watch rather than from /scale.
func (r *Resolver) IsBuiltIn(ref Ref) bool { return r.builtInKinds[ref.GroupKind()] != nil }

// WatchAllKinds starts the watch of every built-in kind, and returns when each has synced or failed.
// Only vertical autoscaling has the RBAC permissions for all of them.
func (r *Resolver) WatchAllKinds(ctx context.Context) {
	for _, kind := range r.builtInKinds {
		_, _ = kind.waitForSync(ctx) // The informer logs a failure, and retries.
	}
}

func (k *builtInKind) waitForSync(ctx context.Context) (*controller.Informer[*Workload], error) {
	informer := k.getInformer()
	if err := informer.WaitForSync(ctx); err != nil {
		return nil, fmt.Errorf("watching %s: %w", k.resource, err)
	}
	return informer, nil
}

// ListInNamespace returns the workloads of every built-in kind in namespace. It returns an error instead of a partial
// list if a kind has not synced.
func (r *Resolver) ListInNamespace(ctx context.Context, namespace string) ([]*Workload, error) {
	var workloads []*Workload
	for _, kind := range r.builtInKinds {
		informer, err := kind.waitForSync(ctx)
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, informer.ListInNamespace(namespace)...)
	}
	return workloads, nil
}

// Resolve returns a workload. The error satisfies apierrors.IsNotFound if the workload does not exist,
// and meta.IsNoMatchError if its kind does not.
func (r *Resolver) Resolve(ctx context.Context, ref Ref) (*Workload, error) {
	kind, cached := r.builtInKinds[ref.GroupKind()], r.scales.getCachedResult(ref)
	if kind == nil {
		if cached.workload == nil && cached.err == nil {
			return r.ReadScale(ctx, ref)
		}
		return cached.workload, cached.err
	}
	informer, err := kind.waitForSync(ctx)
	if err != nil {
		return nil, err
	}
	watched := informer.Get(ref.Namespace, ref.Name)
	if watched == nil {
		return nil, apierrors.NewNotFound(kind.resource, ref.Name)
	}
	if cached.workload.isNewerThan(watched) {
		merged := *cached.workload
		merged.Owner, merged.OwnerAPIVersion = watched.Owner, watched.OwnerAPIVersion
		return &merged, nil
	}
	return watched, nil
}

// ResolveScalable is Resolve, but rejects a built-in kind that has no /scale without watching it.
func (r *Resolver) ResolveScalable(ctx context.Context, ref Ref) (*Workload, error) {
	if r.isUnscalable(ref) {
		return nil, fmt.Errorf("a %s has no scale subresource, and so no replica count to scale", ref.Kind)
	}
	return r.Resolve(ctx, ref)
}

// isUnscalable is true for the built-in kinds without /scale, which horizontal autoscaling has no RBAC permission to watch.
func (r *Resolver) isUnscalable(ref Ref) bool {
	return r.IsBuiltIn(ref) && (ref.Group == batchv1.GroupName || ref.Kind == "DaemonSet")
}

// GetCached returns a workload of a built-in kind from its informer, or nil. It starts the informer, but never blocks.
func (r *Resolver) GetCached(ref Ref) *Workload {
	if kind := r.builtInKinds[ref.GroupKind()]; kind != nil {
		return kind.getInformer().Get(ref.Namespace, ref.Name)
	}
	return nil
}
