package model

import (
	"cmp"
	"math"
	"slices"
	"time"
)

var (
	invariantMinAllowed     = newSituation("invariant: no request is set below minAllowed")
	invariantMaxAllowed     = newSituation("invariant: no request is raised above maxAllowed")
	invariantUsageFloor     = newSituation("invariant: no cap sets a request below usage")
	invariantConstantMemory = newSituation("invariant: no memory request is set below a constant usage")
	invariantMemoryInUse    = newSituation("invariant: no resize lowers memory below what the pod uses")
	invariantTarget         = newSituation("invariant: without a cap, a new pod gets the target")
	invariantGrowth         = newSituation("invariant: an eviction to grow a pod yields no smaller one")
	invariantProtectedCPU   = newSituation("invariant: the CPU request is kept under an autoscaler on CPU utilization")
	invariantUpdateMode     = newSituation("invariant: updateMode permits the update")
	invariantNoRepetition   = newSituation("invariant: no replica is evicted twice in a row to no effect")
	invariantSettledPod     = newSituation("invariant: under constant load, a healthy pod that was sized is not disrupted")
	invariantTolerance      = newSituation("invariant: a disruption leaves half of the replicas ready")
	invariantMinReplicas    = newSituation("invariant: a disruption needs updatePolicy.minReplicas pods")
	invariantEvictionRate   = newSituation("invariant: evictions obey the cluster-wide rate limit")
)

// verticalHistory is what the vertical invariants remember of an app.
type verticalHistory struct {
	// irregularSampleCount counts the samples whose CPU differs from an equal share of the initial demand.
	sampleCount, irregularSampleCount int
}

// podHistory is what the vertical invariants remember of a pod.
type podHistory struct {
	wasOOMKilled bool
	// wasSizedInSteadyState is set if the pod was admitted with the whole target while isInSteadyState held.
	wasSizedInSteadyState bool
	// isUnchangedReplacement is set if the pod has the size of the evicted pod that it replaced.
	isUnchangedReplacement bool
	targetAtEviction       amounts
	replicasAtEviction     int32
}

func (a *app) recordSample(sample amounts) {
	a.sampleCount++
	if share := a.initialDemand[cpu] / int64(a.initialReplicas); sample[cpu] > share+1 {
		a.irregularSampleCount++
	}
}

// isInSteadyState reports whether the 90th percentile of usage is that of the initial demand. Pods use more CPU while
// their siblings are down, so that must have been rare.
func (a *app) isInSteadyState() bool {
	return a.hasConstantLoad && a.horizontal == nil && a.sampleCount >= 100 && a.irregularSampleCount*25 < a.sampleCount
}

func (a *app) isProtected(kind int) bool {
	return kind == cpu && a.autoscaler != nil && a.horizontal.metric == cpuUtilization
}

// checkRequest checks a request that the webhook or a resize has set. The target is a percentile of history, so it may
// be below the usage after a load step; a cap may not lower a request further.
func (c *cluster) checkRequest(a *app, kind int, request, target int64) {
	v, name := a.vertical, resourceNames[kind]
	if v.minAllowed[kind] > 0 {
		c.checkInvariant(a, invariantMinAllowed, request >= v.minAllowed[kind], "%s request %d", name, request)
	}
	if request < target {
		c.counters[seenCappedRequest]++
		var usage int64
		for _, p := range a.pods {
			if p.isLive() {
				usage = max(usage, p.sample[kind])
			}
		}
		c.checkInvariant(a, invariantUsageFloor, request >= min(usage, target), "%s request %d, usage %d, target %d", name, request, usage, target)
	}
	if kind == memory && a.hasConstantLoad {
		expected := min(a.demand[memory], cmp.Or(v.maxAllowed[memory], math.MaxInt64))
		c.checkInvariant(a, invariantConstantMemory, request >= expected, "request %d, expected at least %d", request, expected)
	}
}

// checkAdmission checks a new pod. replaced is the evicted pod that it replaces, or nil.
func (c *cluster) checkAdmission(a *app, p, replaced *pod) {
	if a.vertical == nil || a.vertical.mode == modeOff {
		c.checkInvariant(a, invariantUpdateMode, p.desired == a.template, "%s was sized", p.name)
		return
	}
	target, requests := c.readTarget(a), p.desired.requests
	if target == (amounts{}) {
		return
	}
	for kind, request := range requests {
		if a.isProtected(kind) {
			c.checkProtectedRequest(a, request)
			continue
		}
		c.checkRequest(a, kind, request, target[kind])
		if maxAllowed := a.vertical.maxAllowed[kind]; maxAllowed > 0 {
			c.checkInvariant(a, invariantMaxAllowed, request <= maxAllowed, "%s request %d", resourceNames[kind], request)
		}
		if a.memoryQuota == 0 && target.fitsIn(c.nodeCapacity) && requests.fitsIn(c.nodeCapacity) {
			c.checkInvariant(a, invariantTarget, request >= target[kind], "requests %s, target %s", requests, target)
		}
		if replaced != nil && replaced.targetAtEviction[kind] > replaced.actual.requests[kind] && !a.isQuotaExhaustedByScaleOut(kind, replaced) {
			c.checkInvariant(a, invariantGrowth, request >= min(replaced.actual.requests[kind], target[kind]),
				"%s with %s replaces %s with %s, target %s", p.name, requests, replaced.name, replaced.actual.requests, target)
		}
	}
	p.wasSizedInSteadyState = a.isInSteadyState() && target.fitsIn(requests)
	if replaced != nil {
		p.isUnchangedReplacement = p.desired == replaced.actual
		c.checkInvariant(a, invariantNoRepetition, !p.isUnchangedReplacement || !replaced.isUnchangedReplacement, "%s replaces %s", p.name, replaced.name)
	}
}

// isQuotaExhaustedByScaleOut is the only exception to invariantGrowth: spec.replicas rose after the eviction of replaced,
// which the updater could not know, and the quota cannot hold all replicas at the request of replaced. The webhook cannot
// distinguish the replacement from the added replicas, so they share the quota. invariantUsageFloor still applies.
func (a *app) isQuotaExhaustedByScaleOut(kind int, replaced *pod) bool {
	if kind != memory || a.memoryQuota == 0 || a.replicas <= replaced.replicasAtEviction {
		return false
	}
	requiredBytes := int64(max(a.replicas-a.countPods((*pod).isLive), 1)) * replaced.actual.requests[memory]
	for _, p := range a.pods {
		if p.isLive() {
			requiredBytes += p.desired.requests[memory]
		}
	}
	return requiredBytes > a.memoryQuota
}

func (c *cluster) checkProtectedRequest(a *app, request int64) {
	if a.countPods(func(p *pod) bool { return p.isLive() && p.isRunning() }) > 0 {
		isInUse := slices.ContainsFunc(a.pods, func(p *pod) bool { return p.desired.requests[cpu] == request || p.actual.requests[cpu] == request })
		c.checkInvariant(a, invariantProtectedCPU, isInUse, "no existing pod requests %dm", request)
	}
}

// checkResize checks an accepted resize of p to size, before it is applied.
func (c *cluster) checkResize(a *app, p *pod, size containerSize) {
	v, target := a.vertical, c.readTarget(a)
	c.checkInvariant(a, invariantUpdateMode, v.mode == modeInPlace || v.mode == modeInPlaceOrRecreate, "%s was resized", p.name)
	c.countOldPodUpdate(p)
	for kind, request := range size.requests {
		// A request that returns to what the container has only cancels a pending resize.
		isChanged := request != p.desired.requests[kind] && request != p.actual.requests[kind]
		if a.isProtected(kind) {
			c.checkInvariant(a, invariantProtectedCPU, !isChanged, "%s was resized to %dm", p.name, request)
		} else if isChanged {
			c.checkRequest(a, kind, request, target[kind])
		}
	}
	if request := size.requests[memory]; request < p.actual.requests[memory] && !a.requiresRestart(p, size) {
		c.checkInvariant(a, invariantMemoryInUse, request >= p.sample[memory], "%s uses %s", p.name, p.sample)
	}
	if a.requiresRestart(p, size) && !a.requiresRestart(p, p.desired) {
		c.checkDisruption(a, p)
	}
}

// checkEviction checks an accepted eviction of p, before it is applied.
func (c *cluster) checkEviction(a *app, p *pod) {
	c.checkInvariant(a, invariantUpdateMode, a.vertical.mode == modeRecreate || a.vertical.mode == modeInPlaceOrRecreate, "%s was evicted", p.name)
	c.countOldPodUpdate(p)
	c.checkDisruption(a, p)
	p.targetAtEviction, p.replicasAtEviction = c.readTarget(a), a.replicas
	c.evictionTimes = append(c.evictionTimes, time.Now())
	excess := math.Inf(-1)
	for i, evictedAt := range c.evictionTimes {
		excess = max(excess, float64(len(c.evictionTimes)-i-c.evictionBurst)-c.evictionsPerSecond*time.Since(evictedAt).Seconds())
	}
	c.checkInvariant(a, invariantEvictionRate, excess < 1e-6, "%.2f evictions above a burst of %d and %g per second", excess, c.evictionBurst, c.evictionsPerSecond)
}

// checkDisruption checks an eviction, or a resize that restarts the container. A pod that has not started is exempt.
func (c *cluster) checkDisruption(a *app, p *pod) {
	if p.startedAt.IsZero() {
		return
	}
	rs := p.owner
	liveCount := a.countPods(func(other *pod) bool { return other.owner == rs && other.isLive() })
	c.checkInvariant(a, invariantMinReplicas, liveCount >= a.vertical.minReplicas, "%s has %d pods", rs.name, liveCount)
	if p.isReady {
		readyCount := a.countPods(func(other *pod) bool {
			isAboutToRestart := other.resizePendingReason == "" && a.requiresRestart(other, other.desired)
			return other != p && other.owner == rs && other.isServing() && !isAboutToRestart
		})
		c.checkInvariant(a, invariantTolerance, readyCount >= rs.replicas-max(rs.replicas/2, 1), "%d of %d replicas remain ready", readyCount, rs.replicas)
	}
	if a.isSettledPod(p) {
		c.checkInvariant(a, invariantSettledPod, false, "%s was disrupted", p.name)
	}
}

func (a *app) isSettledPod(p *pod) bool {
	return p.wasSizedInSteadyState && !p.wasOOMKilled && a.isInSteadyState()
}

// checkSettledPods counts the steps in which invariantSettledPod protects a pod that could be evicted.
func (c *cluster) checkSettledPods(a *app) {
	if a.vertical == nil || a.vertical.mode != modeRecreate && a.vertical.mode != modeInPlaceOrRecreate {
		return
	}
	c.counters[invariantSettledPod] += int(a.countPods(a.isSettledPod))
	if !a.lastOOMKillAt.IsZero() && time.Since(a.lastOOMKillAt) > 24*time.Hour {
		c.counters[seenOOMExpiry]++
		a.lastOOMKillAt = time.Time{}
	}
}

func (c *cluster) countOldPodUpdate(p *pod) {
	if !p.startedAt.IsZero() && time.Since(p.startedAt) >= 12*time.Hour {
		c.counters[seenOldPodUpdate]++
	}
}
