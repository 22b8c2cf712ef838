package custommetrics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// These limits bound what one pod can cost, however many autoscalers name it.
const (
	maxEndpointsPerPod    = 4
	maxMetricsPerEndpoint = 32
)

// targetRegistry holds one target per endpoint. Its mutex is taken after a podGroup's.
type targetRegistry struct {
	newEndpoint func(namespace, url string) Endpoint
	recoverer   *controller.Recoverer
	metrics     *Metrics

	// mu also guards the targets' fields. It is never held during a scrape.
	mu      sync.Mutex
	targets map[types.UID][]*target
}

// target scrapes one endpoint for all of its members, whenever the first of them is due.
type target struct {
	podUID   types.UID
	url      string
	endpoint Endpoint

	dueTimes map[*member]time.Time
	timer    *time.Timer
	// cancelScrape is non-nil during a scrape.
	cancelScrape context.CancelFunc
	// allowedAt is minScrapeGap after the end of the last scrape.
	allowedAt time.Time
}

func newTargetRegistry(newEndpoint func(namespace, url string) Endpoint, recoverer *controller.Recoverer, metrics *Metrics) *targetRegistry {
	return &targetRegistry{newEndpoint: newEndpoint, recoverer: recoverer, metrics: metrics, targets: map[types.UID][]*target{}}
}

// addMember returns the target of pod's url, and makes m due at once.
func (r *targetRegistry) addMember(m *member, pod *inventory.Pod, url string) (*target, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	targets := r.targets[pod.UID]
	index := slices.IndexFunc(targets, func(t *target) bool { return t.url == url })
	switch {
	case index < 0 && len(targets) == maxEndpointsPerPod:
		return nil, fmt.Errorf("autoscalers name more than %d endpoints of this pod", maxEndpointsPerPod)
	case index < 0:
		t := &target{podUID: pod.UID, url: url, endpoint: r.newEndpoint(pod.Namespace, url), dueTimes: map[*member]time.Time{}}
		t.timer = time.AfterFunc(time.Hour, func() { r.handleTimer(t) })
		index, r.targets[pod.UID] = len(targets), append(targets, t)
		r.metrics.endpoints.Inc()
	case len(targets[index].dueTimes) == maxMetricsPerEndpoint:
		return nil, fmt.Errorf("autoscalers name more than %d metrics of this endpoint", maxMetricsPerEndpoint)
	}
	t := r.targets[pod.UID][index]
	t.dueTimes[m] = time.Now()
	t.resetTimer()
	return t, nil
}

// removeMember keeps a target without members until allowedAt, so that a new member cannot shorten the gap.
func (r *targetRegistry) removeMember(t *target, m *member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(t.dueTimes, m); len(t.dueTimes) == 0 && t.cancelScrape != nil {
		t.cancelScrape()
	}
	t.resetTimer()
}

func (r *targetRegistry) setDueTime(t *target, m *member, dueTime time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.dueTimes[m] = dueTime
	t.resetTimer()
}

// getNextTime returns when the timer has work. t must not be scraping.
func (t *target) getNextTime() time.Time {
	var next time.Time
	for _, dueTime := range t.dueTimes {
		if next.IsZero() || dueTime.Before(next) {
			next = dueTime
		}
	}
	if next.Before(t.allowedAt) {
		return t.allowedAt
	}
	return next
}

func (t *target) resetTimer() {
	if t.cancelScrape == nil {
		t.timer.Reset(max(time.Until(t.getNextTime()), 0))
	}
}

func (r *targetRegistry) handleTimer(t *target) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	dueTimes := r.beginScrape(t, cancel)
	if len(dueTimes) == 0 {
		return
	}
	_ = r.recoverer.Call(func() { r.scrapeTarget(ctx, t, dueTimes) }) // After a panic, the members' samples go stale.
	r.mu.Lock()
	defer r.mu.Unlock()
	t.cancelScrape, t.allowedAt = nil, time.Now().Add(minScrapeGap)
	t.resetTimer()
}

// beginScrape returns the due times of the members to scrape for, if any are due. It removes a target that has none.
func (r *targetRegistry) beginScrape(t *target, cancel context.CancelFunc) map[*member]time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A timer that was reset after it expired fires twice.
	if t.cancelScrape != nil || time.Now().Before(t.getNextTime()) || !slices.Contains(r.targets[t.podUID], t) {
		return nil
	}
	if len(t.dueTimes) > 0 {
		t.cancelScrape = cancel
		return maps.Clone(t.dueTimes)
	}
	if r.targets[t.podUID] = slices.DeleteFunc(r.targets[t.podUID], func(other *target) bool { return other == t }); len(r.targets[t.podUID]) == 0 {
		delete(r.targets, t.podUID)
	}
	t.endpoint.Close()
	r.metrics.endpoints.Dec()
	return nil
}

func (r *targetRegistry) scrapeTarget(ctx context.Context, t *target, dueTimes map[*member]time.Time) {
	startTime, members := time.Now(), slices.Collect(maps.Keys(dueTimes))
	queries := make([]podscraper.Query, len(members))
	for i, m := range members {
		queries[i] = m.group.query
	}
	response, err := t.endpoint.Scrape(ctx, queries)
	if ctx.Err() != nil {
		return
	}
	r.metrics.scrapes.WithLabelValues(formatResult(err)).Inc()
	for i, m := range members {
		o := observation{timestamp: response.Time, Result: podscraper.Result{Err: err}, isUnscheduled: dueTimes[m].After(startTime)}
		if err == nil {
			o.Result = response.Results[i]
		}
		if o.Err == nil && len(o.Series) == 0 {
			o.missingErr = errors.New(t.endpoint.DescribeMissing(queries[i]))
		}
		m.group.recordObservation(m, o)
	}
}
