package vpa

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// eventBuffer queues usage updates and OOM-killed pods for the collector. handlePodChange runs under the
// inventory's lock, so it must not block or call the inventory.
type eventBuffer struct {
	mu            sync.Mutex
	usages        []*store.Usage
	oomKilledPods []*inventory.Pod
	wakeCh        chan struct{}
}

func (buffer *eventBuffer) addAndSignal(add func()) {
	buffer.mu.Lock()
	defer buffer.mu.Unlock()
	add()
	select {
	case buffer.wakeCh <- struct{}{}:
	default:
	}
}

func (buffer *eventBuffer) handleUsageChanges(changes []store.Change) {
	buffer.addAndSignal(func() {
		for _, change := range changes {
			if change.After != nil && change.After.Object.Namespace != "" {
				buffer.usages = append(buffer.usages, change.After)
			}
		}
	})
}

// handlePodChange buffers the record, not its key, since the pod may be deleted before the collector runs.
func (buffer *eventBuffer) handlePodChange(_, after *inventory.Pod) {
	if after != nil && len(podinfo.FromPodRecord(after).OOMKills()) > 0 {
		buffer.addAndSignal(func() { buffer.oomKilledPods = append(buffer.oomKilledPods, after) })
	}
}

func (buffer *eventBuffer) drainEvents() (usages []*store.Usage, oomKilledPods []*inventory.Pod) {
	buffer.mu.Lock()
	defer buffer.mu.Unlock()
	usages, oomKilledPods, buffer.usages, buffer.oomKilledPods = buffer.usages, buffer.oomKilledPods, nil, nil
	return usages, oomKilledPods
}

// collector records usage samples and OOM kills in the states of each pod's autoscalers.
type collector struct {
	usage     UsageStore
	inventory *inventory.Inventory
	vpas      *vpacache.Cache
	upstream  *upstreamDetector
	states    *stateStore
	enqueue   func(types.NamespacedName)
	recoverer *controller.Recoverer
}

// run collects until ctx is canceled. A panic drops only the sample or the pod that caused it.
func (c *collector) run(ctx context.Context) {
	buffer := &eventBuffer{wakeCh: make(chan struct{}, 1)}
	defer c.usage.Subscribe(controller.WrapHandler(c.recoverer, buffer.handleUsageChanges))()
	defer c.inventory.AddPodHandler(controller.WrapChangeHandler(c.recoverer, buffer.handlePodChange))()
	for {
		select {
		case <-ctx.Done():
			return
		case <-buffer.wakeCh:
		}
		usages, oomKilledPods := buffer.drainEvents()
		now := time.Now()
		for _, pod := range oomKilledPods {
			_ = c.recoverer.Call(func() { c.recordOOMKills(pod, c.upstream.detectComponents(now, pod.Namespace)) })
		}
		for _, usage := range usages {
			_ = c.recoverer.Call(func() { c.recordUsage(usage, c.upstream.detectComponents(now, usage.Object.Namespace)) })
		}
	}
}

func (c *collector) recordOOMKills(pod *inventory.Pod, upstream upstreamComponents) {
	for _, a := range c.vpas.FindMatchingVPAs(pod) {
		if isRecommenderFor(a, upstream) {
			c.states.getOrCreate(a).addPendingOOMKills(pod)
		}
		c.enqueue(a.NamespacedName)
	}
}

func (c *collector) recordUsage(usage *store.Usage, upstream upstreamComponents) {
	pod, autoscalers := findUsageAutoscalers(c.inventory, c.vpas, usage)
	for _, a := range autoscalers {
		if isRecommenderFor(a, upstream) && c.states.getOrCreate(a).recordUsage(pod, usage, a.Policy) {
			c.enqueue(a.NamespacedName)
		}
	}
}

// findUsageAutoscalers returns the pod of usage and the autoscalers that match it. It returns none if the pod is gone.
func findUsageAutoscalers(pods *inventory.Inventory, vpas *vpacache.Cache, usage *store.Usage) (*inventory.Pod, []*vpacache.Autoscaler) {
	if !vpas.HasVPAInNamespace(usage.Object.Namespace) {
		return nil, nil
	}
	pod := pods.Pod(usage.Object.Namespace, usage.Object.Name)
	if pod == nil || pod.CreatedAt != usage.Object.CreatedAt {
		return nil, nil
	}
	return pod, vpas.FindMatchingVPAs(pod)
}
