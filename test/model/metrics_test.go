package model

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// usageLifetimeInScrapes is how many scrape intervals a usage is served without a new sample.
	usageLifetimeInScrapes = 2
	adapterTimeout         = 30 * time.Second
	// idleMillicores is the CPU usage of a container that receives no load.
	idleMillicores = 1
)

var errAdapterUnavailable = errors.New("the metrics adapter is unavailable")

// usageStore holds the latest usage by pod name.
type usageStore struct {
	usages   sync.Map
	handlers listeners.List[func([]store.Change)]
}

func (s *usageStore) Pod(p *inventory.Pod) *store.Usage {
	value, _ := s.usages.Load(p.Name)
	usage, _ := value.(*store.Usage)
	return usage
}

func (s *usageStore) Subscribe(handler func([]store.Change)) func() { return s.handlers.Add(handler) }

// No extra scrape is granted, as when the rate limits are exhausted.
func (*usageStore) RequestMidpointScrapes(string) {}
func (*usageStore) RequestFrequentScrapes(string) {}

// usageCounter accumulates a container's CPU time since its last sample.
type usageCounter struct {
	baselineAt       time.Time
	millicoreSeconds float64
	// sample is the last published usage, or zero if that has expired.
	sample    amounts
	sampledAt time.Time
}

// accumulateUsage divides the last step's CPU demand equally among the serving pods.
func (c *cluster) accumulateUsage(a *app) {
	servingCount := a.countPods((*pod).isServing)
	for _, p := range a.pods {
		millicores := float64(idleMillicores)
		if p.isServing() {
			millicores = float64(a.demand[cpu]) / float64(servingCount)
		}
		p.millicoreSeconds += millicores * c.stepInterval.Seconds()
	}
	a.recordLoad(c.syncPeriod)
}

// scrapePods publishes the usage of the pods whose node is due. Each node has its own offset within syncPeriod.
func (c *cluster) scrapePods(a *app, elapsed time.Duration) {
	var changes []store.Change
	now, stepsPerScrape := time.Now(), int(c.syncPeriod/c.stepInterval)
	for _, p := range a.pods {
		if p.startedAt.IsZero() || (int(elapsed/c.stepInterval)+int(p.node.name[len(p.node.name)-1]))%stepsPerScrape != 0 {
			continue
		}
		record := c.server.inventory.Pod(a.namespace, p.name)
		before, isFailing := c.server.usage.Pod(record), now.Before(a.scrapeFailsUntil)
		if isFailing {
			c.counters[seenScrapeFailure]++
			a.disturbedAt = now
		}
		if isFailing || !p.isRunning() {
			if before != nil && now.Sub(p.sampledAt) >= usageLifetimeInScrapes*c.syncPeriod {
				p.sample = amounts{}
				c.server.usage.usages.Delete(p.name)
				changes = append(changes, store.Change{Before: before})
			}
			if now.Sub(p.baselineAt) >= usageLifetimeInScrapes*c.syncPeriod {
				p.baselineAt, p.millicoreSeconds = now, 0
			}
			continue
		}
		window := now.Sub(p.baselineAt)
		nanocores := int64(p.millicoreSeconds / window.Seconds() * 1e6)
		p.sample = amounts{nanocores / 1e6, min(a.demand[memory], cmp.Or(p.actual.limits[memory], math.MaxInt64))}
		p.sampledAt, p.baselineAt, p.millicoreSeconds = now, now, 0
		a.recordSample(p.sample)
		after := &store.Usage{
			Object: &record.Meta, Timestamp: inventory.NewTime(now), Window: window, LastNewSampleAt: now,
			Containers: []store.ContainerUsage{{Name: appName, CPU: nanocores, Memory: p.sample[memory]}},
		}
		c.server.usage.usages.Store(p.name, after)
		changes = append(changes, store.Change{Before: before, After: after})
	}
	if len(changes) > 0 {
		for handler := range c.server.usage.handlers.All() {
			handler(changes)
		}
		synctest.Wait()
	}
}

// Fetch implements hpa.AdapterClient. A hanging adapter either responds late with the value at the time of the
// request, or times out.
func (c *cluster) Fetch(ctx context.Context, _ []autoscalingv2.MetricSpec, target *workload.Workload) []decision.AdapterResult {
	result, delay := c.readExternalMetric(target.Namespace)
	if delay > 0 {
		select {
		case <-ctx.Done():
			result.Values, result.Err = nil, ctx.Err()
		case <-time.After(delay):
		}
	}
	return []decision.AdapterResult{result}
}

func (c *cluster) readExternalMetric(namespace string) (result decision.AdapterResult, delay time.Duration) {
	c.requestMu.Lock()
	defer c.requestMu.Unlock()
	a, now := c.findApp(namespace), time.Now()
	value := a.demand[cpu]
	if a.horizontal.metric == externalValue {
		value /= int64(max(a.countPods((*pod).isServing), 1))
	}
	if delay = min(a.adapterHangsUntil.Sub(now), adapterTimeout); delay > 0 {
		c.counters[seenAdapterHang]++
		a.disturbedAt = now
	}
	if delay == adapterTimeout || now.Before(a.adapterFailsUntil) {
		c.counters[seenAdapterFailure]++
		a.disturbedAt = now
		return decision.AdapterResult{RequestedAt: now, Err: errAdapterUnavailable}, delay
	}
	return decision.AdapterResult{RequestedAt: now, Values: []int64{value}}, delay
}
