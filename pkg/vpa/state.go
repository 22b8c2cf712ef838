package vpa

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
)

// These limit pendingOOMKills while checkpoints cannot be read. Kills that pods still report are added again later.
const (
	maxPendingOOMKilledPods  = 1000
	maxPendingOOMKillsPerPod = 16
)

// autoscalerState is the leader's in-memory state for one autoscaler and one target.
type autoscalerState struct {
	// source is immutable.
	source checkpoint.Source
	// initialImport is the ImportState of a container without a checkpoint. It is immutable.
	initialImport checkpoint.ImportState
	// generation is the autoscaler's metadata.generation when the state was created, and uid its metadata.uid.
	generation int64
	uid        types.UID
	// lastReconcileMillis is in Unix milliseconds.
	lastReconcileMillis atomic.Int64

	// Only reconcile uses the next four fields, and it never runs concurrently for one autoscaler.
	tracker           updater.Tracker
	lastWrittenStatus *writtenStatus
	// warningReasons holds the reasons of the previous reconcile's warnings.
	warningReasons []string
	// hasRestoredPause is true once restoreEvictionPause has run.
	hasRestoredPause bool

	mu         sync.Mutex
	containers []*containerState
	// pendingOOMKills are counted during reconcile, because deduplicating them requires the loaded checkpoint.
	pendingOOMKills map[recommender.PodKey][]podinfo.OOMKill
	// hasListedCheckpoints is true if restoreAll loaded all of the autoscaler's checkpoints.
	hasListedCheckpoints bool
}

// containerState is the history of the containers of one name.
type containerState struct {
	name string
	checkpoint.Record
	// isLoaded is true once the checkpoint has been merged, or is known not to exist. No checkpoint is written before.
	isLoaded bool
	lastSave savePoint
	// target is the latest uncapped target.
	target            resources.Amounts
	hasUnsavedOOMKill bool
	importProgress    importProgress
}

func newAutoscalerState(now time.Time) *autoscalerState {
	s := &autoscalerState{}
	s.lastReconcileMillis.Store(now.UnixMilli())
	return s
}

func (s *autoscalerState) findContainer(name string) *containerState {
	if i := slices.IndexFunc(s.containers, func(container *containerState) bool { return container.name == name }); i >= 0 {
		return s.containers[i]
	}
	return nil
}

func (s *autoscalerState) getOrCreateContainer(name string) *containerState {
	container := s.findContainer(name)
	if container == nil {
		container = &containerState{
			name: name, isLoaded: s.hasListedCheckpoints,
			Record: checkpoint.Record{History: &recommender.History{}, Import: s.initialImport, Source: s.source},
		}
		s.containers = append(s.containers, container)
	}
	return container
}

func (s *autoscalerState) addPendingOOMKills(pod *inventory.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, oomKill := range podinfo.FromPodRecord(pod).OOMKills() {
		key := recommender.NewPodKey(pod.UID)
		isSameOOMKill := func(k podinfo.OOMKill) bool { return k.Container == oomKill.Container && k.At.Equal(oomKill.At) }
		if s.pendingOOMKills[key] == nil && len(s.pendingOOMKills) >= maxPendingOOMKilledPods {
			return
		}
		if isLongRunning(pod.Container(oomKill.Container)) && !slices.ContainsFunc(s.pendingOOMKills[key], isSameOOMKill) {
			if s.pendingOOMKills == nil {
				s.pendingOOMKills = map[recommender.PodKey][]podinfo.OOMKill{}
			}
			s.getOrCreateContainer(oomKill.Container)
			earlier := s.pendingOOMKills[key]
			s.pendingOOMKills[key] = append(earlier[max(len(earlier)+1-maxPendingOOMKillsPerPod, 0):], oomKill)
		}
	}
}

// applyPendingOOMKills moves pendingOOMKills into the loaded histories, and returns how many were not duplicates.
func (s *autoscalerState) applyPendingOOMKills(vpaPolicy *policy.Policy, now time.Time) (newOOMKillCount int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pod, oomKills := range s.pendingOOMKills {
		s.pendingOOMKills[pod] = slices.DeleteFunc(oomKills, func(oomKill podinfo.OOMKill) bool {
			container := s.getOrCreateContainer(oomKill.Container)
			if containerPolicy := vpaPolicy.ForContainer(oomKill.Container); container.isLoaded && !containerPolicy.IsOff() && container.History.ObserveOOMKill(pod, oomKill.At, now, oomKill.Bytes, containerPolicy) {
				container.hasUnsavedOOMKill = true
				newOOMKillCount++
			}
			return container.isLoaded
		})
	}
	maps.DeleteFunc(s.pendingOOMKills, func(_ recommender.PodKey, oomKills []podinfo.OOMKill) bool { return len(oomKills) == 0 })
	return newOOMKillCount
}

// listUnloadedContainers returns the names of the containers for which isLoaded is false.
func (s *autoscalerState) listUnloadedContainers() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, container := range s.containers {
		if !container.isLoaded {
			names = append(names, container.name)
		}
	}
	return names
}

// loadCheckpoint marks the named container as loaded, and merges stored into its history unless stored is nil or
// belongs to another target.
func (s *autoscalerState) loadCheckpoint(name string, stored *checkpoint.Checkpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	container := s.getOrCreateContainer(name)
	container.isLoaded = true
	if stored != nil && s.source.Matches(stored) {
		container.MergeCheckpoint(stored)
		container.lastSave = savePoint{savedAt: stored.UpdateTime, sampledMinutes: stored.History.SampledMinutes(), isTargetMissing: stored.TargetID == ""}
	}
}

// clearHistory discards the histories. It is called when another recommender is responsible for the autoscaler.
func (s *autoscalerState) clearHistory() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.containers, s.pendingOOMKills, s.hasListedCheckpoints = nil, nil, false
}

// flushDeletedPods closes the memory peaks of all pods other than pods.
func (s *autoscalerState) flushDeletedPods(pods []*inventory.Pod) {
	existingPods := make(map[recommender.PodKey]bool, len(pods))
	for _, pod := range pods {
		existingPods[recommender.NewPodKey(pod.UID)] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, container := range s.containers {
		container.History.FlushDeletedPods(func(pod recommender.PodKey) bool { return existingPods[pod] })
	}
}

// pruneHistory removes and returns the containers that are in no pod and have had no sample for their retention period.
// If pods is empty, as between the runs of a CronJob, no container is removed.
func (s *autoscalerState) pruneHistory(vpaPolicy *policy.Policy, pods []*inventory.Pod, now time.Time) (expired []*containerState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.containers = slices.DeleteFunc(s.containers, func(container *containerState) bool {
		isRemoved := len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *inventory.Pod) bool { return pod.Container(container.name) != nil })
		if isRemoved && container.isLoaded && now.Sub(container.History.LastSeen()) > vpaPolicy.ForContainer(container.name).Retention {
			expired = append(expired, container)
			return true
		}
		return false
	})
	return expired
}
