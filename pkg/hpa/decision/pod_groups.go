package decision

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const maxExamples = 3

// podSample is one pod's value of one per-pod metric.
type podSample struct {
	pod            *Pod // Nil for a pod that only a metrics adapter reports.
	value, request int64
	// startTime and endTime delimit the period that value covers, on the local clock.
	startTime, endTime time.Time
	// attributableValue is the part of a missing pod's usage that is measured and is in no other pod's sample.
	attributableValue int64
	// isAttributed is set if the rest of the pod's usage is in other pods' samples.
	isAttributed bool
}

// podGroups partitions a target's pods by whether their samples are usable.
type podGroups struct {
	counted []podSample
	// Unready pods serve no load yet. The load of missing pods is unknown.
	unready, missing []podSample
	// unknownPodCount is the number of entries of counted that only a metrics adapter reports.
	unknownPodCount int64
	// shouldCountCrashedPods makes the sample of a pod with a crashed container usable.
	shouldCountCrashedPods bool

	leftOut                  []v1alpha1.LeftOutPods
	containersWithoutRequest []string
}

// groupPods classifies the target's pods for m. The sample of a pod with a crashed container is a lower bound of its
// demand, so it is counted if the metric is above its target even so. Otherwise the pod counts as missing.
func (e *evaluation) groupPods(m *metric, adapterResult AdapterResult) (*podGroups, error) {
	if len(e.input.Pods) == 0 {
		return nil, errors.New("no pods match the target's selector")
	}
	groups, err := e.classifyPods(m, adapterResult, false)
	if err != nil || groups.findLeftOutGroup(v1alpha1.LeftOutCrashed) == nil {
		return groups, err
	}
	groupsWithCrashedPods, err := e.classifyPods(m, adapterResult, true)
	if err != nil || computeMeanRatio(m, groupsWithCrashedPods.counted) > 1 {
		return groupsWithCrashedPods, err
	}
	return groups, nil
}

func (e *evaluation) classifyPods(m *metric, adapterResult AdapterResult, shouldCountCrashedPods bool) (*podGroups, error) {
	groups := &podGroups{counted: make([]podSample, 0, len(e.input.Pods)), shouldCountCrashedPods: shouldCountCrashedPods}
	for i := range e.input.Pods {
		if err := e.classifyPod(groups, m, &e.input.Pods[i], adapterResult); err != nil {
			return groups, err
		}
	}
	if m.resource != "" {
		groups.excludeNewPods(e.history)
	} else if e.rules.isHPA && !adapterResult.IsStreamed {
		groups.addUnknownPods(e.input.Pods, adapterResult)
	}
	return groups, nil
}

func (e *evaluation) classifyPod(groups *podGroups, m *metric, pod *Pod, adapterResult AdapterResult) error {
	s, reason := podSample{pod: pod}, e.findIgnoreReason(pod)
	var skippedContainers []string
	// The upstream controller requires a request even on pods that it then ignores.
	if m.isUtilization() && (reason == "" || e.rules.isHPA) {
		var err error
		if s.request, skippedContainers, err = e.sumRequests(m, pod); err != nil {
			return err
		}
		for _, name := range skippedContainers {
			if !slices.Contains(groups.containersWithoutRequest, name) {
				groups.containersWithoutRequest = append(groups.containersWithoutRequest, name)
			}
		}
	}
	if reason == "" {
		var hasSample bool
		if m.resource == "" {
			s.value, hasSample = adapterResult.ByPod[pod.Name]
			s.startTime, s.endTime = e.estimateAdapterSampleStart(adapterResult), adapterResult.RequestedAt
		} else {
			s.value, hasSample = sumUsage(m, &pod.Usage, skippedContainers)
			s.startTime, s.endTime = e.computeSamplePeriod(m, &pod.Usage)
		}
		if m.dependsOnCrashedContainer(pod, skippedContainers) && (!hasSample || !groups.shouldCountCrashedPods) {
			reason = v1alpha1.LeftOutCrashed
		} else {
			reason = e.findUnusableReason(m, pod, hasSample)
		}
	}
	groups.addToGroup(s, reason)
	return nil
}

// findIgnoreReason returns the reason to exclude pod from the computation entirely, or "".
func (e *evaluation) findIgnoreReason(pod *Pod) v1alpha1.LeftOutReason {
	switch {
	case pod.HasOtherOwner && !e.rules.isHPA:
		return v1alpha1.LeftOutOtherOwner
	case pod.IsDeleting:
		return v1alpha1.LeftOutTerminating
	case pod.Phase == corev1.PodFailed:
		return v1alpha1.LeftOutFailed
	case pod.Phase == corev1.PodSucceeded:
		return v1alpha1.LeftOutSucceeded
	default:
		return ""
	}
}

// findUnusableReason returns the reason that the sample of pod is unusable, or "".
func (e *evaluation) findUnusableReason(m *metric, pod *Pod, hasSample bool) v1alpha1.LeftOutReason {
	switch {
	case pod.Phase == corev1.PodPending:
		return v1alpha1.LeftOutPending
	case !hasSample:
		return v1alpha1.LeftOutNoReading
	case m.resource != corev1.ResourceCPU:
		return ""
	case e.isStarting(pod):
		return v1alpha1.LeftOutNotReady
	case e.isWarmingUp(m, pod):
		return v1alpha1.LeftOutWarmingUp
	default:
		return ""
	}
}

func (e *evaluation) isStarting(pod *Pod) bool {
	if pod.Ready == "" || pod.StartTime.IsZero() {
		return true
	}
	isUnready := pod.Ready == corev1.ConditionFalse
	wasNeverReady := pod.ReadyTransitionTime.Before(pod.StartTime.Add(e.rules.settings.InitialReadinessDelay))
	switch {
	case isUnready && pod.hasCrashedContainer():
		// The crash makes the pod unready, whether or not its other containers have finished starting.
		return e.isInInitializationPeriod(pod) && wasNeverReady
	case e.isInInitializationPeriod(pod):
		return isUnready || pod.Usage.Timestamp.Before(pod.ReadyTransitionTime.Add(pod.Usage.Window))
	default:
		return isUnready && wasNeverReady
	}
}

func (e *evaluation) isInInitializationPeriod(pod *Pod) bool {
	return pod.StartTime.Add(e.rules.settings.CPUInitializationPeriod).After(e.input.Now)
}

// isWarmingUp compares two times of the node's clock, so clock skew has no effect.
func (e *evaluation) isWarmingUp(m *metric, pod *Pod) bool {
	return e.rules.warmUpPeriod > 0 && pod.Usage.Timestamp.Add(-pod.Usage.Window).Before(m.findLatestStartTime(pod).Add(e.rules.warmUpPeriod))
}

// sumRequests returns the denominator of the pod's utilization, and the names of the containers that are skipped
// because they have no request.
func (e *evaluation) sumRequests(m *metric, pod *Pod) (total int64, skippedContainers []string, err error) {
	containerCount := 0
	for _, container := range pod.Containers {
		if m.container != "" && container.Name != m.container {
			continue
		}
		containerCount++
		amount, isSet := getMilliValue(e.input.ResizePlan.getRequests(&container), m.resource)
		if !isSet {
			skippedContainers = append(skippedContainers, container.Name)
		}
		total = addSaturating(total, amount)
	}
	podRequest, hasPodRequest := getMilliValue(pod.PodRequests, m.resource)
	overhead, hasOverhead := getMilliValue(pod.Overhead, m.resource)
	switch {
	case m.container == "" && hasPodRequest:
		return addSaturating(podRequest, overhead), nil, nil
	case m.container == "" && pod.PodRequests != resources.List{} && (len(skippedContainers) < containerCount || hasOverhead):
		return addSaturating(total, overhead), nil, nil
	case containerCount == 0:
		return 0, nil, fmt.Errorf("pod %s has no container %s", pod.Name, m.container)
	case len(skippedContainers) == containerCount || len(skippedContainers) > 0 && e.rules.isHPA:
		return 0, nil, fmt.Errorf("missing request for %s in container %s of pod %s", m.resource, skippedContainers[0], pod.Name)
	default:
		return total, skippedContainers, nil
	}
}

func sumUsage(m *metric, usage *Usage, skippedContainers []string) (total int64, hasSample bool) {
	for _, container := range usage.Containers {
		if m.container != "" && container.Name != m.container || slices.Contains(skippedContainers, container.Name) {
			continue
		}
		amount, isSet := getMilliValue(container.Used, m.resource)
		if !isSet {
			return 0, false
		}
		total, hasSample = addSaturating(total, amount), true
	}
	return total, hasSample
}

// computeSamplePeriod converts the period of usage to the local clock. A sample is taken at most one sync period
// before it is received. A timestamp outside that range indicates clock skew, and the earliest possible time is
// then the safe assumption.
func (e *evaluation) computeSamplePeriod(m *metric, usage *Usage) (startTime, endTime time.Time) {
	lag := usage.ReceivedAt.Sub(usage.Timestamp)
	if lag < -time.Second || lag > e.rules.settings.SyncPeriod {
		lag = e.rules.settings.SyncPeriod
	}
	endTime = usage.ReceivedAt.Add(-max(lag, 0))
	if m.resource == corev1.ResourceCPU {
		return endTime.Add(-usage.Window), endTime
	}
	return endTime, endTime
}

// estimateAdapterSampleStart assumes that an adapter's value covers the sync period before the request.
func (e *evaluation) estimateAdapterSampleStart(adapterResult AdapterResult) time.Time {
	if adapterResult.IsStreamed {
		return adapterResult.RequestedAt
	}
	return adapterResult.RequestedAt.Add(-e.rules.settings.SyncPeriod)
}

func (g *podGroups) addToGroup(s podSample, reason v1alpha1.LeftOutReason) {
	switch reason {
	case "":
		g.counted = append(g.counted, s)
		return
	case v1alpha1.LeftOutPending, v1alpha1.LeftOutNotReady:
		g.unready = append(g.unready, s)
	case v1alpha1.LeftOutCrashed, v1alpha1.LeftOutNoReading, v1alpha1.LeftOutWarmingUp, v1alpha1.LeftOutAheadOfOthers:
		g.missing = append(g.missing, s)
	}
	group := g.findLeftOutGroup(reason)
	if group == nil {
		g.leftOut = append(g.leftOut, v1alpha1.LeftOutPods{Reason: reason})
		group = &g.leftOut[len(g.leftOut)-1]
	}
	if group.Count++; group.Count <= maxExamples {
		group.Examples = append(group.Examples, s.pod.Name)
	}
}

func (g *podGroups) findLeftOutGroup(reason v1alpha1.LeftOutReason) *v1alpha1.LeftOutPods {
	for i := range g.leftOut {
		if g.leftOut[i].Reason == reason {
			return &g.leftOut[i]
		}
	}
	return nil
}

// addUnknownPods counts the adapter's values for pods that are not in pods, as the upstream controller does.
func (g *podGroups) addUnknownPods(pods []Pod, adapterResult AdapterResult) {
	isKnown := make(map[string]bool, len(pods))
	for i := range pods {
		isKnown[pods[i].Name] = true
	}
	for name, value := range adapterResult.ByPod {
		if !isKnown[name] {
			g.counted, g.unknownPodCount = append(g.counted, podSample{value: value}), g.unknownPodCount+1
		}
	}
}

func (g *podGroups) countPods() int { return len(g.counted) + len(g.unready) + len(g.missing) }

// hasSampleBefore reports whether the sample of any counted pod began before timestamp.
func (g *podGroups) hasSampleBefore(timestamp time.Time) bool {
	return slices.ContainsFunc(g.counted, func(s podSample) bool { return s.startTime.Before(timestamp) })
}
