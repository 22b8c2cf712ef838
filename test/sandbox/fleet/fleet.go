// Package fleet simulates the nodes of a cluster and its scheduler.
//
// A pod's status in the API is its only lifecycle state. Workers write that status as a kubelet would. Each node
// keeps counters for the containers that are running according to the status, and serves them over TLS. No container
// is executed: annotations define the usage, and the application metrics that pods export.
// All methods are safe for concurrent use.
package fleet

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

const workerCount = 16

// Options configures all kubelets of a fleet.
type Options struct {
	// HousekeepingInterval is the interval between samples. By default, each request takes a new sample.
	HousekeepingInterval HousekeepingInterval
	// ReadyAfter is the default for pods without the ReadyAfter annotation.
	ReadyAfter time.Duration
	// HasSharedPort serves all kubelets on one port, each at its own path, which halves the number of file descriptors.
	// Stopping one node then stops all.
	HasSharedPort bool
}

// Fleet is a set of simulated nodes.
type Fleet struct {
	options   Options
	client    kubernetes.Interface
	authority *pki.Authority
	clientCAs *x509.CertPool
	authCache *authCache
	encoder   metricsEncoder
	balancer  *balancer
	podLister corelisters.PodLister
	queue     workqueue.TypedDelayingInterface[cache.ObjectName]
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	// tokenRequestCounts maps each bearer token to an *atomic.Int64.
	tokenRequestCounts sync.Map

	mu            sync.Mutex
	nodes         map[string]*Node
	orderedNodes  []*Node
	lastNodeIndex int
	// sharedListener is nil until the first node starts with Options.HasSharedPort.
	sharedListener *kubeletListener
}

// New starts a kubelet for each spec. The API server need not run yet: the caller stores each
// Node.BuildObject, and then calls Start.
func New(client kubernetes.Interface, authority *pki.Authority, options Options, specs []NodeSpec) (*Fleet, error) {
	f := &Fleet{
		options:   options,
		client:    client,
		authority: authority,
		clientCAs: authority.Pool(),
		authCache: &authCache{client: client, statusCodes: utilcache.NewExpiring()},
		queue:     workqueue.NewTypedDelayingQueue[cache.ObjectName](),
		cancel:    func() {},
		nodes:     map[string]*Node{},
	}
	f.balancer = newBalancer(f.Node, f.logInvalidObject)
	for _, spec := range specs {
		if _, err := f.addKubelet(spec); err != nil {
			f.Close()
			return nil, err
		}
	}
	return f, nil
}

// Start starts the informers and workers, which run until Close. It returns once the kubelets report all existing
// pods.
func (f *Fleet) Start(ctx context.Context) error {
	factory := informers.NewSharedInformerFactoryWithOptions(f.client, 0, informers.WithTransform(newObjectTrimmer().trimObject))
	f.podLister = factory.Core().V1().Pods().Lister()
	var syncChecks []cache.InformerSynced
	for _, informer := range []cache.SharedIndexInformer{
		factory.Core().V1().Pods().Informer(),
		factory.Core().V1().ReplicationControllers().Informer(),
		factory.Apps().V1().Deployments().Informer(),
		factory.Apps().V1().ReplicaSets().Informer(),
		factory.Apps().V1().StatefulSets().Informer(),
		factory.Apps().V1().DaemonSets().Informer(),
	} {
		registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: f.handleAdd, UpdateFunc: f.handleUpdate, DeleteFunc: f.handleDelete,
		})
		if err != nil {
			return err
		}
		syncChecks = append(syncChecks, registration.HasSynced)
	}

	// Discard the informers' logs, because tests cause API server outages deliberately.
	runCtx, cancel := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), klog.Logger{}))
	f.cancel = cancel
	factory.StartWithContext(runCtx)
	for range workerCount {
		f.workers.Go(func() { f.runWorker(runCtx) })
	}
	if !cache.WaitForCacheSync(ctx.Done(), syncChecks...) {
		return fmt.Errorf("syncing the informers of the simulated nodes: %w", ctx.Err())
	}
	return nil
}

// Close stops all nodes.
func (f *Fleet) Close() {
	f.cancel()
	f.queue.ShutDown()
	f.workers.Wait()
	f.balancer.exporters.close()
	for _, node := range f.Nodes() {
		node.Stop()
	}
}

// Node returns the named node, or nil.
func (f *Fleet) Node(name string) *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes[name]
}

// Nodes returns all nodes, in the order in which they were added.
func (f *Fleet) Nodes() []*Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.orderedNodes)
}

// RequestCount returns the total request count of the current nodes.
func (f *Fleet) RequestCount() (total int64) {
	for _, node := range f.Nodes() {
		total += node.RequestCount()
	}
	return total
}

// CountRequestsWithToken returns the number of requests with that bearer token that any node has received.
func (f *Fleet) CountRequestsWithToken(token string) int64 { return f.getTokenCounter(token).Load() }

func (f *Fleet) getTokenCounter(token string) *atomic.Int64 {
	counter, _ := f.tokenRequestCounts.LoadOrStore(token, new(atomic.Int64))
	return counter.(*atomic.Int64)
}

// AddNode starts a kubelet and registers its node. Call it before creating a pod that is bound to the node.
func (f *Fleet) AddNode(ctx context.Context, spec NodeSpec) (*Node, error) {
	node, err := f.addKubelet(spec)
	if err != nil {
		return nil, err
	}
	if _, err := f.client.CoreV1().Nodes().Create(ctx, node.BuildObject(), metav1.CreateOptions{}); err != nil {
		f.removeKubelet(spec.Name)
		return nil, fmt.Errorf("registering node %s: %w", spec.Name, err)
	}
	return node, nil
}

// RemoveNode deletes a node, stops its kubelet and, like the pod garbage collector, deletes its pods.
func (f *Fleet) RemoveNode(ctx context.Context, name string) error {
	if err := f.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	f.removeKubelet(name)
	listOptions := metav1.ListOptions{FieldSelector: "spec.nodeName=" + name}
	pods, err := f.client.CoreV1().Pods("").List(ctx, listOptions)
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := f.forceDeletePod(ctx, &pod); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) addKubelet(spec NodeSpec) (*Node, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.nodes[spec.Name] != nil {
		return nil, fmt.Errorf("node %s already exists", spec.Name)
	}
	node, err := f.startNode(spec)
	if err != nil {
		return nil, err
	}
	f.nodes[spec.Name], f.orderedNodes = node, append(f.orderedNodes, node)
	return node, nil
}

func (f *Fleet) removeKubelet(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if node := f.nodes[name]; node != nil {
		node.Stop()
		delete(f.nodes, name)
		f.orderedNodes = slices.DeleteFunc(f.orderedNodes, func(other *Node) bool { return other == node })
	}
}

func (f *Fleet) handleAdd(object any) {
	f.balancer.updateObject(object.(metav1.Object))
	if pod, ok := object.(*corev1.Pod); ok {
		f.queue.Add(cache.MetaObjectToName(pod))
	}
}

func (f *Fleet) handleUpdate(oldObject, newObject any) {
	if oldObject.(metav1.Object).GetUID() != newObject.(metav1.Object).GetUID() {
		f.handleDelete(oldObject)
	}
	f.handleAdd(newObject)
}

func (f *Fleet) handleDelete(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	f.balancer.removeObject(object.(metav1.Object))
}

// logInvalidObject logs err for object, unless err is nil.
func (f *Fleet) logInvalidObject(object metav1.Object, err error) {
	if err != nil {
		klog.ErrorS(err, "Invalid object in the node simulator", "object", klog.KObj(object))
	}
}
