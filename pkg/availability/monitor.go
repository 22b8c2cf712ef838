// Package availability decides whether this replica is ready, serves the Metrics API and may hold the Lease.
//
// A replica that reaches fewer than half of the kubelets is degraded. It requests the API's discovery document
// through kube-apiserver, and reads the status of the responding replica from the headers. That needs no RBAC
// permission and no route between replicas, and finds exactly the peers that kube-apiserver can use.
//
// Invariants:
//   - a ready replica becomes unready only after a ready peer has reported over twice its fraction of reachable
//     nodes, so the best replica stays ready, and two replicas never depend on each other;
//   - a replica that has never been ready and reaches no node becomes ready only if no working peer responds;
//   - the Lease is released only to a peer that is a candidate for it, and is not reclaimed from it.
//
// All methods are safe for concurrent use.
package availability

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	updateInterval = time.Second
	// minUpdateInterval applies until the replica is ready or probes for peers.
	minUpdateInterval = 250 * time.Millisecond
	// updateDelayPerMissingPod lengthens that interval while many pods have no usage. Readiness is not imminent
	// then, and each update iterates over all pods.
	updateDelayPerMissingPod = 200 * time.Microsecond
	// leaseAccessTTL is how long one successful request for the Lease makes this replica a candidate.
	leaseAccessTTL = 15 * time.Second
)

// Store is the part of store.Store that a Monitor reads.
type Store interface {
	CountReachableNodes() (reachable, total int)
	CollectStats() store.Stats
}

// Config holds a Monitor's dependencies.
type Config struct {
	Store Store
	// HasSynced reports whether all nodes and pods have been listed.
	HasSynced func() bool
	Prober    *Prober
	// Lease is the NAMESPACE/NAME of the Lease.
	Lease string
	// OnReadinessChange is called from Run.
	OnReadinessChange func(isReady bool)
}

// Monitor tracks the availability of one replica.
type Monitor struct {
	config Config

	mu              sync.Mutex
	state           state
	lastLeaseAccess time.Time
	// servingCtx is canceled when the replica starts to reject requests, which ends its watches.
	servingCtx  context.Context
	stopServing context.CancelFunc
}

// NewMonitor returns the monitor of a replica that is not ready yet.
func NewMonitor(config Config) *Monitor {
	m := &Monitor{config: config}
	m.servingCtx, m.stopServing = context.WithCancel(context.Background())
	return m
}

// CanLead reports whether the replica may acquire or keep the Lease.
func (m *Monitor) CanLead() bool { return m.loadState().canLead() }

// RecordLeaseAccess records a successful request for the Lease.
func (m *Monitor) RecordLeaseAccess() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastLeaseAccess = time.Now()
}

// Run updates the state until ctx is canceled. Call it once.
func (m *Monitor) Run(ctx context.Context) {
	for {
		if m.config.HasSynced() {
			m.updateState(ctx)
		}
		interval := updateInterval
		if s := m.loadState(); !s.wasReady && !s.shouldProbe(time.Now()) {
			interval = min(max(time.Duration(s.missingPodCount)*updateDelayPerMissingPod, minUpdateInterval), updateInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

func (m *Monitor) updateState(ctx context.Context) {
	previous := m.loadState()
	next := previous
	reachable, total := m.config.Store.CountReachableNodes()
	next.recordNodeCounts(reachable, total, time.Now())
	if next.shouldProbe(time.Now()) {
		// The probe may reach this replica, which must report the counts that it is compared with.
		m.storeState(next)
		next.recordProbe(m.config.Prober.probe(ctx), m.config.Lease)
	}
	if next.isWarmingUp() {
		next.recordCoverage(m.config.Store.CollectStats(), time.Now())
	}
	m.storeState(next)

	log := klog.FromContext(ctx).WithValues("reachableNodes", reachable, "nodes", total)
	if next.hasBetterPeer && !previous.hasBetterPeer {
		log.Info("This replica is not ready while another one reaches more kubelets")
	}
	if next.isReady != previous.isReady {
		m.config.OnReadinessChange(next.isReady)
		if next.isReady {
			log.Info("This replica is ready")
		}
	}
}

func (m *Monitor) loadState() state {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

func (m *Monitor) storeState(next state) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if next.isRejecting() {
		m.stopServing()
	} else if m.state.isRejecting() {
		m.servingCtx, m.stopServing = context.WithCancel(context.Background())
	}
	m.state = next
}
