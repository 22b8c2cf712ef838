package simulator

import (
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

// workload is a Deployment whose ready pods share a demand up to their capacity.
type workload struct {
	config          *Config
	container       decision.Container
	replicas        int32
	pods            []*pod // Oldest first.
	createdPodCount int
}

type pod struct {
	state      decision.Pod
	readyAt    time.Time
	isOutdated bool
	// usage is the demand that the pod served during the last step.
	usage   float64
	kubelet kubeletState
}

func (w *workload) addPod(now time.Time) {
	w.createdPodCount++
	p := &pod{
		state: decision.Pod{
			Name: strconv.Itoa(w.createdPodCount), Phase: corev1.PodPending, StartTime: now, Ready: corev1.ConditionFalse, ReadyTransitionTime: now,
			Containers: []decision.Container{w.container},
		},
		readyAt: now.Add(w.config.StartupTime),
	}
	if kubelet := w.config.Kubelet; kubelet != nil {
		p.state.Phase, p.readyAt = corev1.PodRunning, p.readyAt.Add(DrawDuration(kubelet.Rand, 0, kubelet.StartupJitter))
		p.kubelet.scrapePhase = kubelet.Rand.IntN(syncSeconds)
	}
	w.pods = append(w.pods, p)
}

func (w *workload) countPods(isMatch func(*pod) bool) (n int32) {
	for _, p := range w.pods {
		if isMatch(p) {
			n++
		}
	}
	return n
}

func isReady(p *pod) bool   { return p.state.Ready == corev1.ConditionTrue }
func isCurrent(p *pod) bool { return !p.isOutdated }

// reconcile converges to w.replicas, and replaces outdated pods with a Deployment's default maxSurge and
// maxUnavailable of 25%. It reports whether any pod changed.
func (w *workload) reconcile(now time.Time) (hasChanged bool) {
	for _, p := range w.pods {
		if !isReady(p) && !now.Before(p.readyAt) {
			p.state.Phase, p.state.Ready, p.state.ReadyTransitionTime, hasChanged = corev1.PodRunning, corev1.ConditionTrue, p.readyAt, true
		}
	}
	currentCount := w.countPods(isCurrent)
	if currentCount > w.replicas {
		currentCount -= w.removeNewestPods(currentCount-w.replicas, func(p *pod) bool { return isCurrent(p) && !isReady(p) })
		currentCount -= w.removeNewestPods(currentCount-w.replicas, isCurrent)
		hasChanged = true
	}
	for ; currentCount < int32(len(w.pods)) && w.countPods(isReady) > w.replicas-w.replicas/4; hasChanged = true {
		w.removeNewestPods(1, func(p *pod) bool { return p.isOutdated })
	}
	for ; currentCount < w.replicas && int32(len(w.pods)) < w.replicas+(w.replicas+3)/4; currentCount, hasChanged = currentCount+1, true {
		w.addPod(now)
	}
	return hasChanged
}

// removeNewestPods removes the newest pods that match, up to maxCount.
func (w *workload) removeNewestPods(maxCount int32, isMatch func(*pod) bool) (removedCount int32) {
	for i := len(w.pods) - 1; i >= 0 && removedCount < maxCount; i-- {
		if isMatch(w.pods[i]) {
			w.pods[i] = nil
			removedCount++
		}
	}
	w.pods = slices.DeleteFunc(w.pods, func(p *pod) bool { return p == nil })
	return removedCount
}

// serveDemand sets each pod's usage for the step that ends at now, and returns the number of ready pods.
func (w *workload) serveDemand(now time.Time, demand float64) (readyCount int32) {
	readyCount = w.countPods(isReady)
	for _, p := range w.pods {
		if p.usage = 0; isReady(p) {
			p.usage = demand / float64(readyCount)
		}
		if w.config.SlowStartTime > 0 && now.Sub(p.state.StartTime) <= w.config.SlowStartTime {
			p.usage += w.config.SlowStartUsage
		}
		p.usage = min(p.usage, w.config.PodCapacity)
	}
	return readyCount
}

func toMilli(value float64) int64 { return int64(min(math.Round(1000*value), math.MaxInt64/2)) }
