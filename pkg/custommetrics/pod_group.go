package custommetrics

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// Changes are batched for batchDelay plus batchDelayPerPod for each pod, so that a large group costs no more per pod.
const (
	batchDelay       = 20 * time.Millisecond
	batchDelayPerPod = 500 * time.Microsecond
)

// podGroup keeps the value of a Pods or Object metric current. It has a member for each running pod of the object.
type podGroup struct {
	subscription *subscription
	query        podscraper.Query
	config       *Config
	targets      *targetRegistry
	index        *groupIndex
	wakeCh       chan struct{}

	podSelector               atomic.Pointer[labels.Selector]
	hasPodChange              atomic.Bool
	podCount, slowdownPercent atomic.Int32

	mu sync.Mutex
	// members is sorted by pod name. formerMembers holds those whose load is still in the rate's window.
	members, formerMembers []*member
	hasListedPods          bool
	lastDepartureAt        time.Time
	// loadUnknownUntil is when a pod whose scrapes failed last restarted or left.
	loadUnknownUntil time.Time
	interval         time.Duration
	fastUntil        time.Time
	fastPeriods      *rate.Limiter
	dispersion       float64
}

func newPodGroup(s *subscription, config *Config, targets *targetRegistry, index *groupIndex) *podGroup {
	return &podGroup{
		subscription: s, query: podscraper.Query{Name: s.name, Selector: s.seriesSelector}, config: config, targets: targets, index: index,
		wakeCh: make(chan struct{}, 1), fastPeriods: rate.NewLimiter(rate.Every(fastPeriodInterval), fastPeriodBurst),
	}
}

// run publishes a snapshot after each batch of changes, until ctx is canceled.
func (g *podGroup) run(ctx context.Context) {
	defer g.setPods(nil)
	defer g.index.setSelector(g, nil)
	resync := time.NewTicker(resyncPeriod)
	defer resync.Stop()
	err := g.resolveSelector(ctx)
	for {
		if g.hasPodChange.Swap(false) {
			g.setPods(g.listPods(ctx))
		}
		if err != nil {
			g.subscription.publishSnapshot(&snapshot{err: err})
		} else {
			g.subscription.publishSnapshot(g.computeSnapshot())
		}
		select {
		case <-ctx.Done():
			return
		case <-resync.C:
			err = g.resolveSelector(ctx)
		case <-g.wakeCh:
			select {
			case <-ctx.Done():
			case <-time.After(batchDelay + time.Duration(g.podCount.Load())*batchDelayPerPod):
			}
		}
	}
}

func (g *podGroup) wake() {
	select {
	case g.wakeCh <- struct{}{}:
	default:
	}
}

func (g *podGroup) isSelected(pod *inventory.Pod) bool {
	selector := g.podSelector.Load()
	return selector != nil && (*selector).Matches(pod.Labels)
}

// resolveSelector keeps the previous selector, if there is one, while the API server cannot be reached.
func (g *podGroup) resolveSelector(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer func() {
		g.index.setSelector(g, g.podSelector.Load())
		g.hasPodChange.Store(true)
	}()
	selector, err := g.fetchSelector(ctx)
	if err == nil {
		g.podSelector.Store(&selector)
	} else if g.podSelector.Load() == nil || apierrors.IsNotFound(err) {
		g.podSelector.Store(nil)
		return fmt.Errorf("finding the pods of %s, which must be a Service or a workload: %w", g.subscription.object, err)
	}
	return nil
}

func (g *podGroup) fetchSelector(ctx context.Context) (labels.Selector, error) {
	object := g.subscription.object
	if object.GroupKind() != (schema.GroupKind{Kind: "Service"}) {
		target, err := g.config.Workloads.Resolve(ctx, object)
		if err != nil {
			return nil, err
		}
		return target.Selector, target.SelectorErr
	}
	// Version 0 lets kube-apiserver respond from its cache.
	service, err := g.config.Services.Services(object.Namespace).Get(ctx, object.Name, metav1.GetOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	if len(service.Spec.Selector) == 0 {
		return labels.Nothing(), nil
	}
	return labels.SelectorFromValidatedSet(service.Spec.Selector), nil
}

// listPods returns the running pods that match the selector, except those of another built-in workload.
func (g *podGroup) listPods(ctx context.Context) []*inventory.Pod {
	selector, object := g.podSelector.Load(), g.subscription.object
	if selector == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	isForeignOwner := map[inventory.Owner]bool{}
	return slices.DeleteFunc(g.config.Inventory.SelectPods(object.Namespace, *selector), func(pod *inventory.Pod) bool {
		if _, isKnown := isForeignOwner[pod.Owner()]; !isKnown && g.config.Workloads.IsBuiltIn(object) {
			isOwner, err := g.config.Workloads.IsOwner(ctx, object, pod)
			isForeignOwner[pod.Owner()] = !isOwner && err == nil
		}
		return isForeignOwner[pod.Owner()] || !isScrapable(pod)
	})
}

// setPods updates the members, and spreads their scrapes evenly over the interval.
func (g *podGroup) setPods(pods []*inventory.Pod) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, previous := time.Now(), make(map[types.UID]*member, len(g.members))
	for _, m := range g.members {
		previous[m.pod.UID] = m
	}
	g.interval = computeScrapeInterval(len(pods), float64(max(g.slowdownPercent.Load(), 100))/100)
	g.members = make([]*member, len(pods))
	hash := fnv.New32a()
	hash.Write([]byte(g.subscription.object.Namespace + g.subscription.object.Name))
	for i, pod := range pods {
		m := previous[pod.UID]
		if delete(previous, pod.UID); m == nil {
			m = &member{group: g, pod: pod}
			if g.hasListedPods {
				m.history.StartedAt = now
			}
		}
		m.offset = time.Duration(hash.Sum32())*time.Millisecond + g.interval*time.Duration(i)/time.Duration(len(pods))
		g.members[i] = m
		g.updateMember(m, pod)
	}
	for _, m := range previous {
		g.detachTarget(m)
		if m.history.EndedAt, g.lastDepartureAt = now, now; m.last.Err != nil && !m.isStarting() {
			g.loadUnknownUntil = now
		} else if m.history.HasRate() {
			m.series, g.formerMembers = nil, append(g.formerMembers, m)
		}
	}
	if !slices.ContainsFunc(g.members, func(m *member) bool { return !m.isStarting() }) {
		g.formerMembers = nil // Otherwise the window would include the outage, as a period without load.
	}
	g.hasListedPods = g.podSelector.Load() != nil
	g.podCount.Store(int32(len(pods)))
}

// updateMember connects m to the endpoint of pod. A pod that has just become ready is scraped at once.
func (g *podGroup) updateMember(m *member, pod *inventory.Pod) {
	hasBecomeReady := m.pod.Ready() != corev1.ConditionTrue && pod.Ready() == corev1.ConditionTrue
	if hasBecomeReady && !m.hasAnswered {
		m.last, m.history.StartedAt = observation{}, time.Now()
	}
	m.pod = pod
	url, err := podscraper.BuildURL(pod, g.subscription.override)
	if url == m.url && m.target != nil {
		if hasBecomeReady {
			g.targets.setDueTime(m.target, m, time.Now())
		}
		return
	}
	g.detachTarget(m)
	m.url, m.series, m.hasAnswered = url, nil, false
	m.history.Clear()
	if err == nil {
		m.target, err = g.targets.addMember(m, pod, url)
	}
	m.last = observation{Result: podscraper.Result{Err: err}}
}

func (g *podGroup) detachTarget(m *member) {
	if m.target != nil {
		g.targets.removeMember(m.target, m)
		m.target = nil
	}
}

// recordObservation applies the result of a scrape of m, and schedules the next.
func (g *podGroup) recordObservation(m *member, o observation) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m.target == nil {
		return
	}
	now := time.Now()
	if m.applyObservation(o, g.dispersion) && now.After(g.fastUntil) && g.fastPeriods.Allow() {
		g.fastUntil = now.Add(fastPeriod)
		for _, other := range g.members {
			if other.target != nil && other.last.Err == nil {
				g.targets.setDueTime(other.target, other, now)
			}
		}
	}
	dueTime := now // The target adds minScrapeGap.
	if o.Err != nil || now.After(g.fastUntil) && !m.needsSample() {
		dueTime = findNextScheduledTime(now.Add(minScrapeGap), g.interval, m.offset)
		if o.isUnscheduled {
			// Groups have different offsets, so m follows the other group's schedule for as long as that suffices.
			dueTime = now.Add(g.interval + scheduleGranularity)
		}
	}
	g.targets.setDueTime(m.target, m, dueTime)
	g.wake()
}
