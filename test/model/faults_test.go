package model

import (
	"time"
)

// injectFaults draws the faults and load steps of one step.
func (c *cluster) injectFaults() {
	// drawFault is true expectedCount times per faultDuration on average.
	drawFault := func(expectedCount float64) bool {
		return c.random.drawBool(expectedCount * float64(c.stepInterval) / float64(c.faultDuration))
	}
	if drawFault(2) {
		c.failOver(c.random.drawBool(0.5))
	}
	for _, a := range c.apps {
		if drawFault(3) && !a.hasConstantLoad {
			a.demand = amounts{a.initialDemand[cpu] * c.random.drawInt(25, 300) / 100, a.initialDemand[memory] * c.random.drawInt(70, 150) / 100}
			c.recordFault(a, seenLoadStep, a.demand)
		}
		if drawFault(1) && a.previous == nil && len(a.pods) > 0 {
			a.previous, a.current = a.current, c.newReplicaSet()
			c.recordFault(a, seenRollout, a.current.name)
		}
		if drawFault(1) {
			c.crashRandomPod(a, "Error")
		}
		if drawFault(0.5) {
			c.crashRandomPod(a, oomKilledReason)
		}
		for i, until := range []*time.Time{&a.scrapeFailsUntil, &a.adapterFailsUntil, &a.adapterHangsUntil} {
			if drawFault(0.5) {
				duration := c.random.drawSeconds(20, 300)
				*until = time.Now().Add(duration)
				c.logEvent(a.namespace, "%s for %s", []string{"scrapes fail", "the adapter fails", "the adapter hangs"}[i], duration)
			}
		}
	}
}

func (c *cluster) recordFault(a *app, fault situation, detail any) {
	c.counters[fault]++
	c.logEvent(a.namespace, "%s: %v", fault, detail)
	a.disturbedAt = time.Now()
}

func (c *cluster) crashRandomPod(a *app, reason string) {
	index, backoff := c.random.Int(), c.random.drawSeconds(10, 160)
	if len(a.pods) == 0 {
		return
	}
	if p := a.pods[index%len(a.pods)]; p.isRunning() && !p.isTerminating() {
		c.terminateContainer(a, p, reason, backoff)
	}
}

// failOver ends the leadership. After a crash, the leader writes nothing more, and its Lease has to expire.
func (c *cluster) failOver(isCrash bool) {
	fault, leaderlessDuration := seenGracefulFailover, time.Duration(0)
	if isCrash {
		fault, leaderlessDuration = seenCrashFailover, 15*time.Second
	}
	c.counters[fault]++
	c.logEvent(clusterScope, "%s", fault)
	c.server.rejectsWrites.Store(isCrash)
	c.server.stopLeader()
	c.server.rejectsWrites.Store(false)
	c.server.nextElectionAt = time.Now().Add(leaderlessDuration)
	for _, a := range c.apps {
		a.disturbedAt = time.Now()
	}
}
