// Package constraints computes the bounds on a pod's resources from LimitRanges, ResourceQuotas and the capacity of
// eligible nodes. It reads only from caches, and is safe for concurrent use.
package constraints

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// Provider caches LimitRanges, ResourceQuotas and node capacities.
type Provider struct {
	inventory   *inventory.Inventory
	limitRanges cache.SharedIndexInformer
	quotas      cache.SharedIndexInformer
	nodes       atomic.Pointer[nodeSnapshot]
	podUsage    *podUsageIndex
}

// NewProvider returns a Provider. inv must cache the fields of package podinfo, and must not be running yet.
func NewProvider(client kubernetes.Interface, inv *inventory.Inventory, recoverer *controller.Recoverer) *Provider {
	podUsage := newPodUsageIndex()
	inv.AddPodHandler(controller.WrapChangeHandler(recoverer, podUsage.handlePodChange))
	newIndexers := func() cache.Indexers { return cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc} }
	return &Provider{
		inventory:   inv,
		podUsage:    podUsage,
		limitRanges: coreinformers.NewLimitRangeInformer(client, corev1.NamespaceAll, 0, newIndexers()),
		quotas:      coreinformers.NewResourceQuotaInformer(client, corev1.NamespaceAll, 0, newIndexers()),
	}
}

// Run maintains the caches until ctx is canceled, and takes a node snapshot every period. The inventory must be synced.
func (p *Provider) Run(ctx context.Context, period time.Duration, recoverer *controller.Recoverer) {
	var tasks sync.WaitGroup
	tasks.Go(func() { p.limitRanges.RunWithContext(ctx) })
	tasks.Go(func() { p.quotas.RunWithContext(ctx) })
	recoverer.RunPeriodically(ctx, period, func(context.Context) { p.nodes.Store(newNodeSnapshot(p.inventory)) })
	tasks.Wait()
}

// HasSynced reports whether the informers have synced and a node snapshot exists.
func (p *Provider) HasSynced() bool {
	return p.nodes.Load() != nil && p.limitRanges.HasSynced() && p.quotas.HasSynced()
}

// Workload describes the pods that share a part of a ResourceQuota.
type Workload struct {
	// Replicas is the desired number of pods, or zero if it is unknown.
	Replicas int
	// RequiresSurge is set if a rollout has to add a pod before it may remove one.
	RequiresSurge bool
	// OwnerUIDs holds the distinct controllers of the pods.
	OwnerUIDs []types.UID
	// LargestPod holds the highest effective resources of the current and the recently deleted pods.
	LargestPod sizing.Requirements
}

// Namespace holds one namespace's constraints on the pods of one workload.
type Namespace struct {
	provider    *Provider
	workload    Workload
	limitRanges sizing.LimitRanges
	quotas      []quotaUsage
}

// ForNamespace returns the constraints on workload in namespace name. Its cost is independent of the number of pods.
func (p *Provider) ForNamespace(name string, workload Workload) *Namespace {
	n := &Namespace{provider: p, workload: workload}
	// A lister fails only if the namespace index is missing.
	quotas, _ := corelisters.NewResourceQuotaLister(p.quotas.GetIndexer()).ResourceQuotas(name).List(labels.Everything())
	for _, quota := range quotas {
		n.quotas = append(n.quotas, p.podUsage.sumQuotaUsage(quota, workload.OwnerUIDs))
	}
	limitRanges, _ := corelisters.NewLimitRangeLister(p.limitRanges.GetIndexer()).LimitRanges(name).List(labels.Everything())
	for _, limitRange := range limitRanges {
		n.limitRanges.Add(limitRange)
	}
	return n
}

// ForNewPod returns the constraints for a pod that is being created.
func (n *Namespace) ForNewPod(pod *inventory.Pod) sizing.Constraints {
	c := n.buildConstraints(pod, pod.NodeName() != "")
	c.Quota = computeQuotaLimit(n.quotas, podinfo.FromPodRecord(pod).Scope(), n.workload.LargestPod,
		func(b quotaBalance, amount int64) int64 { return b.computeNewPodLimit(&n.workload, amount) })
	return c
}

// ForExistingPod returns the constraints for an existing pod, or for its replacement. hasFixedNode is set if the pod's
// template has a nodeName.
func (n *Namespace) ForExistingPod(pod *inventory.Pod, hasFixedNode bool) sizing.Constraints {
	c := n.buildConstraints(pod, pod.NodeName() != "" && (hasFixedNode || isDaemonSetPod(pod)))
	c.IsExistingPod = true
	scope, effective := podinfo.FromPodRecord(pod).Scope(), sizing.NewPod(pod).ComputeEffectiveResources()
	c.Quota = computeQuotaLimit(n.quotas, scope, effective, func(b quotaBalance, amount int64) int64 { return b.computeExistingPodLimit(&n.workload, amount) })
	if c.Quota != nil {
		c.ReplacementQuota = &sizing.ReplacementQuota{
			Total: *computeQuotaLimit(n.quotas, scope, effective, func(b quotaBalance, amount int64) int64 { return b.remaining + amount }),
			Share: *computeQuotaLimit(n.quotas, scope, effective, func(b quotaBalance, amount int64) int64 {
				return (b.remaining + amount) / int64(b.countMissingPods(&n.workload)+1)
			}),
		}
	}
	return c
}

func (n *Namespace) buildConstraints(pod *inventory.Pod, isBoundToNode bool) sizing.Constraints {
	c := sizing.Constraints{
		LimitRanges:    n.limitRanges,
		IsPinnedToNode: isBoundToNode || isDaemonSetPod(pod),
		GetNodeCapacity: func(desired resources.Amounts) resources.Amounts {
			if !isBoundToNode {
				return n.provider.nodes.Load().findBestFitCapacity(pod, desired)
			}
			if node := n.provider.inventory.Node(pod.NodeName()); node != nil && hasCapacity(podinfo.FromNodeRecord(node).Allocatable) {
				return podinfo.FromNodeRecord(node).Allocatable
			}
			return newUnlimitedAmounts()
		},
	}
	if !c.IsPinnedToNode {
		c.CanSchedule = func(requests resources.Amounts) bool { return n.provider.nodes.Load().canSchedule(pod, requests) }
	}
	return c
}
