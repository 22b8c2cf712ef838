package vpa

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/constraints"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// peakRetention is how long a peak outlasts lower values, so that an evicted pod still counts when its replacement is
// admitted.
const peakRetention = 5 * time.Minute

// recentPeak is the highest recent amount of each resource.
type recentPeak struct {
	amounts    resources.Amounts
	observedAt [resources.KindCount]time.Time
}

func (p *recentPeak) observe(amounts resources.Amounts, now time.Time) {
	for k, amount := range amounts {
		if amount >= p.amounts[k] || now.Sub(p.observedAt[k]) > peakRetention {
			p.amounts[k], p.observedAt[k] = amount, now
		}
	}
}

// workloadSummary holds what sizing one pod needs to know about the workload's other pods. It keeps its values while
// the workload has no pods, and is immutable once published.
type workloadSummary struct {
	autoscalerUID types.UID
	target        workload.Ref

	ownerUIDs                      []types.UID
	largestRequests, largestLimits recentPeak
	containers                     map[string]containerSummary
}

// containerSummary describes the containers of one name.
type containerSummary struct {
	usage recentPeak
	// runningRequests holds the most common requests among the running pods, and revision is that of a pod that has them.
	runningRequests resources.Amounts
	revision        string
	// templateRequests holds the requests in that pod's template when revision was first seen, if hasTemplate is set.
	templateRequests resources.Amounts
	hasTemplate      bool
}

// getTemplate returns the template of the pod's controller, or nil if it is unknown.
func getTemplate(workloads *workload.Resolver, pod *inventory.Pod) *workload.Template {
	if owner := workloads.GetCached(workload.GetPodOwner(pod)); owner != nil {
		return owner.Template
	}
	return nil
}

// getTemplateRequests prefers template to the pod's own requests, which an earlier webhook call may have set.
func getTemplateRequests(c *sizing.Container, template *workload.Template) resources.Amounts {
	if requests, isKnown := template.GetRequests(c.Name); isKnown {
		return requests
	}
	return c.Requests
}

// withPods returns a copy of s that is updated from pods.
func (s workloadSummary) withPods(pods []*inventory.Pod, vpaPolicy *policy.Policy, usageStore UsageStore, workloads *workload.Resolver, now time.Time) *workloadSummary {
	previous := s.containers
	s.ownerUIDs, s.containers = nil, map[string]containerSummary{}
	var runningPods []*inventory.Pod
	for _, pod := range pods {
		if podinfo.IsFinished(pod) {
			continue
		}
		s.ownerUIDs = append(s.ownerUIDs, pod.Owner().UID)
		size := getUnboostedResources(pod, nil)
		effective := size.ComputeEffectiveResources()
		s.largestRequests.observe(effective.Requests, now)
		s.largestLimits.observe(effective.Limits, now)
		for _, c := range size.Containers {
			if _, isAdded := s.containers[c.Name]; !isAdded {
				s.containers[c.Name] = previous[c.Name]
			}
		}
		s.observeUsage(omitStartupCPU(pod, usageStore.Pod(pod), vpaPolicy), now)
		if pod.IsRunning && !pod.IsDeleting {
			runningPods = append(runningPods, pod)
		}
	}
	if len(s.containers) == 0 {
		maps.Copy(s.containers, previous)
	}
	slices.Sort(s.ownerUIDs)
	s.ownerUIDs = slices.Clone(slices.Compact(s.ownerUIDs))
	for name, c := range s.containers {
		c.observeRequests(name, runningPods, workloads)
		s.containers[name] = c
	}
	return &s
}

func (s *workloadSummary) observeUsage(usage *inventory.Usage, now time.Time) {
	if usage == nil {
		return
	}
	for _, containerUsage := range usage.Containers {
		if c, isKnown := s.containers[containerUsage.Name]; isKnown {
			c.usage.observe(toAmounts(containerUsage), now)
			s.containers[containerUsage.Name] = c
		}
	}
}

// withRaisedUsage returns a copy of s whose peaks include usage, or s if they already do. It lowers no expired peak,
// because that requires the usage of all pods.
func (s *workloadSummary) withRaisedUsage(usage *store.Usage, now time.Time) *workloadSummary {
	raised := s
	for _, containerUsage := range usage.Containers {
		c := s.containers[containerUsage.Name]
		for k, amount := range toAmounts(containerUsage) {
			if amount <= c.usage.amounts[k] {
				continue
			}
			if raised == s {
				raised = new(*s)
				raised.containers = maps.Clone(s.containers)
			}
			c.usage.amounts[k], c.usage.observedAt[k] = amount, now
			raised.containers[containerUsage.Name] = c
		}
	}
	return raised
}

func toAmounts(usage store.ContainerUsage) resources.Amounts {
	return resources.Amounts{usage.CPU / 1e6, usage.Memory}
}

// observeRequests records the most common requests of the named container in runningPods, other than boosted ones. A
// tie goes to the higher ones.
func (c *containerSummary) observeRequests(name string, runningPods []*inventory.Pod, workloads *workload.Resolver) {
	podsByRequests := map[resources.Amounts][]*inventory.Pod{}
	var commonRequests resources.Amounts
	for _, pod := range runningPods {
		if container := pod.Container(name); container != nil && podinfo.FromPodRecord(pod).FindActiveBoost(name) == nil {
			requests := container.Requests().Amounts
			podsByRequests[requests] = append(podsByRequests[requests], pod)
			if lead := len(podsByRequests[requests]) - len(podsByRequests[commonRequests]); lead > 0 || lead == 0 && slices.Compare(requests[:], commonRequests[:]) > 0 {
				commonRequests = requests
			}
		}
	}
	pods := podsByRequests[commonRequests]
	if len(pods) == 0 {
		return
	}
	c.runningRequests = commonRequests
	// A StatefulSet's template changes in place, so it is read only once for a revision.
	if !c.hasTemplate || !slices.ContainsFunc(pods, func(pod *inventory.Pod) bool { return getRevision(pod) == c.revision }) {
		c.revision = getRevision(pods[0])
		c.templateRequests, c.hasTemplate = getTemplate(workloads, pods[0]).GetRequests(name)
	}
}

// getRevision returns a value that two pods share only if they were created from the same template.
func getRevision(pod *inventory.Pod) string {
	return cmp.Or(pod.Labels.Get(appsv1.ControllerRevisionHashLabelKey), string(pod.UID))
}

// getRunningRequests returns the running pods' requests for the containers of newPod. It omits a request that the user
// has changed in template, so that the change takes effect.
func (s *workloadSummary) getRunningRequests(newPod *inventory.Pod, template *workload.Template) map[string]resources.Amounts {
	requestsByName := map[string]resources.Amounts{}
	for _, container := range getUnboostedResources(newPod, template).Containers {
		c := s.containers[container.Name]
		for k, request := range getTemplateRequests(&container, template) {
			if c.hasTemplate && request != c.templateRequests[k] {
				c.runningRequests[k] = 0
			}
		}
		requestsByName[container.Name] = c.runningRequests
	}
	return requestsByName
}

// buildFloors returns the floors of the pod's containers. template may be nil.
func (s *workloadSummary) buildFloors(pod *inventory.Pod, template *workload.Template) []sizing.Floor {
	containers := getUnboostedResources(pod, template).Containers
	floors := make([]sizing.Floor, len(containers))
	for i := range containers {
		floors[i] = sizing.Floor{Template: getTemplateRequests(&containers[i], template), Usage: s.containers[containers[i].Name].usage.amounts}
	}
	return floors
}

// describeWorkload returns the input of the quota computation. target and newPod may be nil.
func (s *workloadSummary) describeWorkload(target *workload.Workload, newPod *inventory.Pod) constraints.Workload {
	w := constraints.Workload{OwnerUIDs: s.ownerUIDs, LargestPod: sizing.Requirements{Requests: s.largestRequests.amounts, Limits: s.largestLimits.amounts}}
	if target != nil {
		w.Replicas, w.RequiresSurge = int(target.Replicas), target.RequiresSurge
	}
	if newPod != nil && !slices.Contains(w.OwnerUIDs, newPod.Owner().UID) {
		w.OwnerUIDs = append(slices.Clone(w.OwnerUIDs), newPod.Owner().UID)
	}
	return w
}
