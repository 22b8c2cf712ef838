package vpa

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// stateStore holds each autoscaler's state during one leadership. It is safe for concurrent use.
type stateStore struct {
	// initialImport is the ImportState of a container without a checkpoint.
	initialImport checkpoint.ImportState

	mu    sync.RWMutex
	byKey map[types.NamespacedName]*autoscalerState
}

// get returns the state of key, or nil.
func (s *stateStore) get(key types.NamespacedName) *autoscalerState {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKey[key]
}

// getOrCreate returns the state of a, and replaces one that belongs to a previous target.
func (s *stateStore) getOrCreate(a *vpacache.Autoscaler) *autoscalerState {
	targetID := a.TargetID()
	isCurrent := func(state *autoscalerState) bool {
		return state != nil && (!a.IsUsable || state.source.TargetID == targetID)
	}
	if state := s.get(a.NamespacedName); isCurrent(state) {
		return state
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.byKey[a.NamespacedName]
	if isCurrent(previous) {
		return previous
	}
	state := newAutoscalerState(time.Now())
	state.uid, state.generation, state.initialImport = a.UID, a.Generation, s.initialImport
	state.source = checkpoint.Source{TargetID: targetID, IsRetargeted: a.IsRetargeted || previous != nil && previous.source.TargetID != ""}
	// A caller with an outdated record gets a state that is not stored.
	if previous == nil || previous.uid != a.UID || previous.generation <= a.Generation {
		s.byKey[a.NamespacedName] = state
	}
	return state
}

// copyStates returns a copy of the map of states.
func (s *stateStore) copyStates() map[types.NamespacedName]*autoscalerState {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.byKey)
}

func (s *stateStore) delete(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, key)
}

// computeOldestReconcileAge returns the longest time since any autoscaler's last successful reconcile.
func (s *stateStore) computeOldestReconcileAge() time.Duration {
	nowMillis := time.Now().UnixMilli()
	oldestMillis := nowMillis
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, state := range s.byKey {
		oldestMillis = min(oldestMillis, state.lastReconcileMillis.Load())
	}
	return time.Duration(nowMillis-oldestMillis) * time.Millisecond
}
