package vpa

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
)

// minMeasuredFraction is the fraction of ready pods that must have a sample. The others are assumed to have their mean.
const minMeasuredFraction = 0.75

// containerDemand describes the containers of one name in the ready pods, by resource.
type containerDemand [resources.KindCount]demand.Pods

func isServing(pod *inventory.Pod) bool {
	return pod.Ready() == corev1.ConditionTrue && pod.Phase() == corev1.PodRunning && !pod.IsDeleting
}

// getRequestRange returns the lower and the higher of a container's requests in the spec and on the node, which differ
// during a resize.
func getRequestRange(pod *inventory.Pod, c *inventory.Container, k resources.Kind) (low, high int64) {
	request := c.Requests().Amounts[k]
	actual := cmp.Or(podinfo.FromPodRecord(pod).Resize().Actual[c.Name()].Requests[k], request)
	return min(request, actual), max(request, actual)
}

// measureDemand sums the usage of the ready pods by container name.
func measureDemand(pods []updater.Pod) map[string]*containerDemand {
	byName, measuredCounts := map[string]*containerDemand{}, map[string]int{}
	for _, pod := range pods {
		for i := range pod.Record.Containers {
			c := &pod.Record.Containers[i]
			if !isServing(pod.Record) || !isLongRunning(c) {
				continue
			}
			if byName[c.Name()] == nil {
				byName[c.Name()] = &containerDemand{}
			}
			if byName[c.Name()].addContainer(pod, c) {
				measuredCounts[c.Name()]++
			}
		}
	}
	for name, d := range byName {
		for k := range d {
			if d[k].IsMeasured = float64(measuredCounts[name]) >= minMeasuredFraction*float64(d[k].Count); d[k].IsMeasured {
				d[k].Total = resources.Scale(d[k].Total, int64(d[k].Count), int64(measuredCounts[name]))
			}
		}
	}
	return byName
}

// hasServingSample reports whether the pod has a sample during all of which it was ready and not boosted. The pod's
// ready time is truncated to seconds.
func hasServingSample(pod updater.Pod) bool {
	return pod.Usage != nil && !podinfo.IsBoosted(pod.Record) &&
		pod.Usage.Timestamp.Time().Add(-pod.Usage.Window).After(pod.Record.ReadyTransitionTime.Time().Add(time.Second))
}

func (d *containerDemand) addContainer(pod updater.Pod, c *inventory.Container) (isMeasured bool) {
	var usage resources.Amounts
	if hasServingSample(pod) {
		containerUsage, hasSample := pod.Usage.Container(c.Name())
		usage, isMeasured = toAmounts(containerUsage), hasSample
	}
	for k := range resources.KindCount {
		d[k].Count++
		d[k].Total = min(d[k].Total+usage[k], resources.Max)
		if low, high := getRequestRange(pod.Record, c, k); low > 0 && !podinfo.IsBoosted(pod.Record) {
			d[k].MinRequest, d[k].MaxRequest = min(cmp.Or(d[k].MinRequest, low), low), max(d[k].MaxRequest, high)
		}
	}
	return isMeasured
}

// recordDemand adds the measured totals to the loaded histories. Each covers the time since the previous one, up to
// maxWindow.
func (s *autoscalerState) recordDemand(byName map[string]*containerDemand, now time.Time, maxWindow time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, container := range s.containers {
		if d := byName[container.name]; d != nil && d[resources.CPU].IsMeasured && container.isLoaded {
			sample := recommender.Sample{Timestamp: now, Window: maxWindow, Usage: resources.Amounts{d[resources.CPU].Total, d[resources.Memory].Total}}
			container.History.ObservePodDemand(sample, d[resources.CPU].Count)
		}
	}
}
