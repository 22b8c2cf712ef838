package model

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxFailedSeeds      = 20
	timelineExcerptSize = 25
)

// situation names something that the seeds must reach, so that no invariant holds vacuously.
type situation string

var allSituations []situation

func newSituation(name situation) situation {
	allSituations = append(allSituations, name)
	return name
}

var (
	seenLoadStep         = newSituation("load step")
	seenRollout          = newSituation("rollout")
	seenCrash            = newSituation("container crash")
	seenOOMKill          = newSituation("OOM kill")
	seenOOMExpiry        = newSituation("24 hours since a workload's last OOM kill")
	seenScrapeFailure    = newSituation("failed scrape")
	seenAdapterFailure   = newSituation("failed adapter request")
	seenAdapterHang      = newSituation("hanging adapter request")
	seenGracefulFailover = newSituation("graceful failover")
	seenCrashFailover    = newSituation("failover after a crash")
	seenQuotaRejection   = newSituation("request rejected by a quota")
	seenStaleQuota       = newSituation("admission with a stale status.used")
	seenBudgetRejection  = newSituation("eviction rejected by a PodDisruptionBudget")
	seenNodeAdded        = newSituation("node added")
	seenNodeRemoved      = newSituation("node removed")
	seenDeferredResize   = newSituation("deferred resize")
	seenInfeasibleResize = newSituation("infeasible resize")
	seenCappedRequest    = newSituation("request capped below the target")
	seenOldPodUpdate     = newSituation("update of a pod older than 12 hours")
)

type counters map[situation]int

func (c *counters) add(other counters) {
	if *c == nil {
		*c = counters{}
	}
	for name, count := range other {
		(*c)[name] += count
	}
}

func (c counters) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(slices.Values(allSituations)) {
		fmt.Fprintf(&text, "%10d  %s\n", c[name], name)
	}
	return text.String()
}

// report holds the outcome of one seed.
type report struct {
	startTime time.Time
	counters  counters
	timeline  []string
	// violation describes the first violated invariant, or is empty.
	violation string
}

const clusterScope = "cluster"

// logEvent appends to the timeline. scope is a namespace or clusterScope.
func (r *report) logEvent(scope, format string, args ...any) {
	r.timeline = append(r.timeline, fmt.Sprintf("%10s [%s] %s", time.Since(r.startTime).Round(time.Second), scope, fmt.Sprintf(format, args...)))
}

// checkInvariant counts that the precondition of invariant occurred, and records a violation unless isSatisfied.
func (r *report) checkInvariant(a *app, invariant situation, isSatisfied bool, format string, args ...any) {
	r.counters[invariant]++
	if isSatisfied || r.violation != "" {
		return
	}
	r.logEvent(a.namespace, "VIOLATION")
	excerpt := slices.DeleteFunc(slices.Clone(r.timeline), func(line string) bool {
		return !strings.Contains(line, "["+a.namespace+"]") && !strings.Contains(line, "["+clusterScope+"]")
	})
	r.violation = fmt.Sprintf("%s: %s\n%s\n%s", invariant, fmt.Sprintf(format, args...), a.appSpec,
		strings.Join(excerpt[max(len(excerpt)-timelineExcerptSize, 0):], "\n"))
}
