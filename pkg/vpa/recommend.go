package vpa

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// recordUsage adds usage to the histories. It reports whether an immediate reconcile is needed: after a container's
// first sample, or a memory peak above target. It includes every native sidecar, so that its history is current if it
// is autoscaled later.
func (s *autoscalerState) recordUsage(pod *inventory.Pod, usage *store.Usage, vpaPolicy *policy.Policy) (needsImmediateReconcile bool) {
	key := recommender.NewPodKey(pod.UID)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, containerUsage := range usage.Containers {
		if containerPolicy := vpaPolicy.ForContainer(containerUsage.Name); !containerPolicy.IsOff() && isLongRunning(pod.Container(containerUsage.Name)) {
			container := s.getOrCreateContainer(containerUsage.Name)
			isStartup := isStartupSample(pod, containerUsage.Name, usage, vpaPolicy)
			isFirstSample := !isStartup && container.History.SampledMinutes() == 0
			// Sample weight grows exponentially with time, so use this server's clock, not the node's.
			isNewPeak := container.History.Observe(key, recommender.Sample{
				Timestamp: usage.LastNewSampleAt.Round(0), Window: usage.Window, Usage: resources.Amounts{containerUsage.CPU / 1e6, containerUsage.Memory},
				IsStartup: isStartup,
			}, containerPolicy)
			memoryTarget := container.target[resources.Memory]
			needsImmediateReconcile = needsImmediateReconcile || isFirstSample || isNewPeak && memoryTarget > 0 && containerUsage.Memory > memoryTarget
		}
	}
	return needsImmediateReconcile
}

func isLongRunning(c *inventory.Container) bool {
	return c != nil && (c.Kind() == inventory.Regular || c.Kind() == inventory.Sidecar)
}

func (r *reconciliation) computeRecommendation() recommender.Recommendation {
	combined := r.measureCombinedScaling()
	recommendation := r.state.recommendContainers(r.autoscaler, r.pods, r.config.Options.IncludesAllSidecars, combined, r.now)
	r.applyCombinedScaling(combined, recommendation)
	return recommendation
}

// recommendContainers covers the containers of pods or, if pods is empty, those in the current status. A container
// without history keeps its current recommendation.
func (s *autoscalerState) recommendContainers(a *vpacache.Autoscaler, pods []*inventory.Pod, includesAllSidecars bool, combined combinedScaling, now time.Time) recommender.Recommendation {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.DeleteFunc(s.listContainerNames(a, pods, includesAllSidecars), func(name string) bool { return a.Policy.ForContainer(name).IsOff() })
	var recommendation recommender.Recommendation
	for _, name := range names {
		var c recommender.Container
		if container := s.findContainer(name); container != nil && container.isLoaded {
			c = container.History.Recommend(name, len(names), a.Policy.ForContainer(name), now)
			if c.Target != (resources.Amounts{}) {
				combined.sizeContainer(&c, container.History, names, a, now)
			}
			container.target = c.UncappedTarget
		}
		if previous := a.Status.Recommendation.ForContainer(name); c.Target == (resources.Amounts{}) && previous != nil {
			c, c.HistoryLength = *previous, 0
			combined.sizeContainer(&c, nil, names, a, now)
		}
		if c.Target != (resources.Amounts{}) {
			recommendation = append(recommendation, c)
		}
	}
	return recommendation
}

func (s *autoscalerState) listContainerNames(a *vpacache.Autoscaler, pods []*inventory.Pod, includesAllSidecars bool) []string {
	names := map[string]bool{}
	for _, pod := range pods {
		for i := range pod.Containers {
			if c := &pod.Containers[i]; c.Kind() == inventory.Regular || c.Kind() == inventory.Sidecar && (includesAllSidecars || a.Policy.HasNamedPolicy(c.Name())) {
				names[c.Name()] = true
			}
		}
	}
	if len(pods) == 0 {
		for _, c := range a.Status.Recommendation {
			names[c.Name] = true
		}
	}
	if len(names) == 0 {
		for _, container := range s.containers {
			names[container.name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}
