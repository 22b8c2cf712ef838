package scraper

import (
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// findNextExtraScrape returns the next extra scrape of t, aligned to batchInterval, or the zero value.
func (s *Scraper) findNextExtraScrape(t *target) scrapeRequest {
	if s.config.ExtraScrapes == 0 || t.lastStartedAt.IsZero() {
		return scrapeRequest{}
	}
	request := t.extraRequest
	if now := time.Now(); t.failureCount == 0 && (request.at.IsZero() || now.Before(request.at)) {
		request = request.pickEarlier(s.findAutoscalerScrape(t, now))
	}
	if !request.at.IsZero() {
		request.at = alignTime(request.at, batchInterval, 0)
	}
	return request
}

// findAutoscalerScrape returns the next scrape of t that autoscalers have requested, or the zero value.
func (s *Scraper) findAutoscalerScrape(t *target, now time.Time) scrapeRequest {
	// Space the scrapes evenly between scheduled ones. Subtract half a batchInterval, because the last scrape started just
	// after its batch time.
	at := t.lastStartedAt.Add(max(batchInterval, s.config.Resolution/time.Duration(s.config.ExtraScrapes+1)) - batchInterval/2)
	if at.Before(t.frequentUntil) {
		return scrapeRequest{at, causeAutoscaler}
	}
	// A midpoint scrape is dropped if another scrape was recent, or the rate limits have delayed it.
	at = t.nextScheduledAt.Add(-s.config.Resolution/2 - batchInterval/2)
	if at.Before(t.midpointUntil) && at.Sub(t.lastStartedAt) > s.config.Resolution/4 && now.Sub(at) < 2*batchInterval {
		return scrapeRequest{at, causeMidpoint}
	}
	return scrapeRequest{}
}

func (s *Scraper) scheduleWakeForTarget(t *target) {
	if !t.isInFlight {
		at := s.findNextExtraScrape(t).pickEarlier(scrapeRequest{at: t.nextScheduledAt}).at
		// An overdue scrape, such as a rate-limited one, waits for the next batch.
		if now := time.Now(); !at.After(now) {
			at = alignTime(now.Add(time.Nanosecond), batchInterval, 0)
		}
		s.scheduleWake(at)
	}
}

func (s *Scraper) scheduleWake(at time.Time) {
	if at.Before(s.wakeAt) {
		s.wakeAt = at
		select {
		case s.wakeCh <- struct{}{}:
		default:
		}
	}
}

// scrapeJob is a scrape that has been selected to run.
type scrapeJob struct {
	target *target
	node   *inventory.Node
	cause  cause
}

// planBatch returns the scrapes that are due at now, and sets s.wakeAt.
func (s *Scraper) planBatch(now time.Time) []scrapeJob {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Times within one batch differ by the jitter between the wall clock and the monotonic one.
	dueBy := now.Add(5 * time.Millisecond)
	var jobs, extraJobs []scrapeJob
	s.wakeAt = now.Add(s.config.Resolution)
	for _, t := range s.targets {
		switch {
		case t.isInFlight:
		case !t.nextScheduledAt.After(dueBy) && t.lastStartedAt.IsZero():
			jobs = append(jobs, scrapeJob{t, t.node, causeInitial})
		case !t.nextScheduledAt.After(dueBy):
			jobs = append(jobs, scrapeJob{t, t.node, causeScheduled})
		default:
			if request := s.findNextExtraScrape(t); !request.at.IsZero() && !request.at.After(dueBy) {
				extraJobs = append(extraJobs, scrapeJob{t, t.node, request.cause})
			} else {
				s.scheduleWake(request.pickEarlier(scrapeRequest{at: t.nextScheduledAt}).at)
			}
		}
	}
	jobs = append(jobs, s.applyRateLimits(extraJobs, now)...)
	for _, j := range jobs {
		j.target.isInFlight, j.target.lastStartedAt, j.target.extraRequest = true, now, scrapeRequest{}
	}
	return jobs
}

// applyRateLimits returns the extraJobs that the rate limits allow. Missing usage has priority over autoscaler demand,
// and then the least recently scraped nodes.
func (s *Scraper) applyRateLimits(extraJobs []scrapeJob, now time.Time) []scrapeJob {
	slices.SortFunc(extraJobs, func(a, b scrapeJob) int {
		switch {
		case a.cause.isForAutoscaler() == b.cause.isForAutoscaler():
			return a.target.lastStartedAt.Compare(b.target.lastStartedAt)
		case a.cause.isForAutoscaler():
			return 1
		}
		return -1
	})
	s.clusterLimiter = resizeClusterLimiter(s.clusterLimiter, len(s.targets), s.config.Resolution, now)
	allowed, throttledCount := extraJobs[:0], 0
	for _, j := range extraJobs {
		switch {
		case j.cause == causeSecondSample && !s.config.HasSynced():
			s.scheduleWakeForTarget(j.target)
		case j.cause == causeMidpoint && !s.midpointLimiter.AllowN(now, 1):
			s.scheduleWakeForTarget(j.target)
		case hasToken(s.clusterLimiter, j.cause, now) && hasToken(j.target.limiter, j.cause, now):
			s.clusterLimiter.ReserveN(now, 1)
			j.target.limiter.ReserveN(now, 1)
			allowed = append(allowed, j)
		default:
			throttledCount++
			s.scheduleWakeForTarget(j.target)
		}
	}
	s.metrics.throttledNodes.Set(float64(throttledCount))
	return allowed
}
