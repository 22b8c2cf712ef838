package availability

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	// warmUpTimeout is how long readiness waits for nodes and pods that have no usage.
	warmUpTimeout = 30 * time.Second
	// probeDelay is how long a replica is degraded before it probes. An outage that affects all replicas
	// has reached the peers by then.
	probeDelay = 10 * time.Second
	// maxProbeMisses is how many consecutive probes must find no better peer to conclude that there is none.
	// The Service picks a replica at random, so a single probe is inconclusive.
	maxProbeMisses = 20
)

// state is a replica's availability. Its methods take the time as an argument and do no I/O.
type state struct {
	reachableNodes, totalNodes int
	// degradedSince is zero unless the replica is degraded.
	degradedSince time.Time
	// warmUpStart is zero until the replica reaches a node and has no better peer.
	warmUpStart    time.Time
	probeMissCount int
	// missingPodCount is the number of pods without usage at the last update of the warm-up.
	missingPodCount int

	isReady, wasReady bool
	// hasReachedMajority is set once the replica has been synced and not degraded.
	hasReachedMajority bool
	hasBetterPeer      bool
	// shouldDeferLease is set if the last better peer was a candidate for this replica's Lease.
	shouldDeferLease bool
}

func (s state) isDegraded() bool { return 2*s.reachableNodes < s.totalNodes }

// isRejecting reports whether the replica has become unready in favor of a peer, but may still receive requests.
func (s state) isRejecting() bool { return s.wasReady && !s.isReady }

func (s state) isWarmingUp() bool {
	return !s.isReady && !s.hasBetterPeer && (s.reachableNodes > 0 || s.totalNodes == 0)
}

func (s state) canLead() bool { return (s.hasReachedMajority || s.wasReady) && !s.shouldDeferLease }

func (s state) shouldProbe(now time.Time) bool {
	return s.isRejecting() || s.isDegraded() && now.Sub(s.degradedSince) >= probeDelay
}

func (s state) reachableFraction() float64 {
	return float64(s.reachableNodes) / float64(max(1, s.totalNodes))
}

// isWorseThan requires a peer that is not degraded, unless this replica reaches no node. Such a peer cannot
// probe for probeDelay, which exceeds probeTimeout, so two concurrent probes never both find a better peer.
func (s state) isWorseThan(peer replicaStatus) bool {
	return peer.reachableFraction > 2*s.reachableFraction() && (s.reachableNodes == 0 || peer.reachableFraction >= 0.5)
}

func (s *state) recordNodeCounts(reachable, total int, now time.Time) {
	s.reachableNodes, s.totalNodes = reachable, total
	switch {
	case !s.isDegraded():
		s.degradedSince, s.probeMissCount, s.hasBetterPeer, s.hasReachedMajority = time.Time{}, 0, false, true
	case s.degradedSince.IsZero():
		s.degradedSince = now
	}
}

func (s *state) recordProbe(result probeResult, lease string) {
	switch {
	case result.outcome == apiUnavailable && s.wasReady:
		// A new replica needs maxProbeMisses instead, since its readiness lets a rollout delete the old one.
		s.setReady()
	case result.outcome == probeInconclusive || !s.isDegraded():
	case s.isWorseThan(result.peer):
		s.isReady, s.hasBetterPeer, s.probeMissCount, s.warmUpStart = false, true, 0, time.Time{}
		s.shouldDeferLease = result.peer.lease == lease
	default:
		if s.probeMissCount++; s.probeMissCount >= maxProbeMisses {
			s.setReady()
		}
	}
}

// recordCoverage ends the warm-up once 99% of nodes and 99% of pods have usage, or after warmUpTimeout.
func (s *state) recordCoverage(stats store.Stats, now time.Time) {
	if s.warmUpStart.IsZero() {
		s.warmUpStart = now
	}
	s.missingPodCount = stats.PodsMissing
	isCovered := 99*stats.PodsMissing <= stats.PodsServed && 99*(stats.Nodes-stats.NodesServed) <= stats.NodesServed
	if isCovered || now.Sub(s.warmUpStart) >= warmUpTimeout {
		s.setReady()
	}
}

func (s *state) setReady() {
	s.isReady, s.wasReady, s.hasBetterPeer, s.shouldDeferLease = true, true, false, false
}
