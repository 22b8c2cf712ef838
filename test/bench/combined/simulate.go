package combined

import (
	"slices"
	"strconv"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

// Amounts are in millicores. At the trace's 95th percentile, preferredReplicas pods of idealRequest are at the target.
// A pod's limit equals its request.
const (
	step              = 15 * time.Second
	startupTime       = 30 * time.Second
	targetPercent     = 60
	minReplicas       = 3
	preferredReplicas = 10
	maxReplicas       = 100
	idealRequest      = 1000
	convergenceTime   = 72 * time.Hour
)

// verticalRule selects what changes the request.
type verticalRule int

const (
	fixedRequest verticalRule = iota
	// sizedByDemand is spec.preferredReplicas.
	sizedByDemand
	// sizedByUsage is the upstream recommender beside the upstream HPA.
	sizedByUsage
)

type scenario struct {
	rule                      verticalRule
	initialRequest, idleUsage int64
}

// outcome describes a run from convergenceTime onwards.
type outcome struct {
	// requests holds the target at each step.
	requests                      []int64
	coreHours, load, unservedLoad float64
	changeCount                   int
}

type pod struct {
	name      string
	createdAt time.Time
	request   int64
	usage     int64
}

type simulation struct {
	scenario
	now             time.Time
	pods            []pod
	createdPodCount int
	target          int64

	rules           *decision.Rules
	decisions       *decision.History
	usageHistory    recommender.History
	containerPolicy *policy.Container
	input           decision.Input
}

func simulate(t trace, sc scenario) (o outcome) {
	s := newSimulation(sc)
	for i, relativeLoad := range t {
		s.now = s.now.Add(step)
		load, previousTarget := relativeLoad*preferredReplicas*float64(idealRequest*targetPercent/100-sc.idleUsage), s.target
		unservedLoad := s.serveLoad(load)
		if i%2 == 0 && sc.rule != fixedRequest {
			s.scaleVertically()
		}
		s.scaleHorizontally()
		if time.Duration(i)*step < convergenceTime {
			continue
		}
		o.requests, o.load, o.unservedLoad = append(o.requests, s.target), o.load+load, o.unservedLoad+unservedLoad
		for _, p := range s.pods {
			o.coreHours += float64(p.request) / 1000 * step.Hours()
		}
		if s.target != previousTarget {
			o.changeCount++
		}
	}
	return o
}

func newSimulation(sc scenario) *simulation {
	spec := &v1alpha1.HorizontalAutoscalerSpec{HorizontalPodAutoscalerSpec: autoscalingv2.HorizontalPodAutoscalerSpec{
		MinReplicas: new(int32(minReplicas)), MaxReplicas: maxReplicas,
		Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(targetPercent))},
		}}},
	}}
	s := &simulation{
		scenario: sc, now: time.Unix(1_800_000_000, 0), target: sc.initialRequest,
		rules: decision.NewHorizontalAutoscalerRules(spec, decision.DefaultSettings()), decisions: decision.NewHistory(decision.RescaleTimes{}),
		containerPolicy: policy.New(&vpav1.VerticalPodAutoscalerSpec{}).ForContainer("app"),
	}
	if sc.rule == sizedByUsage {
		s.rules = decision.NewBaselineRules(&spec.HorizontalPodAutoscalerSpec, decision.DefaultSettings())
	}
	s.setReplicas(minReplicas)
	s.now = s.now.Add(time.Hour)
	return s
}

func (s *simulation) setReplicas(replicas int) {
	s.pods = s.pods[:min(len(s.pods), replicas)]
	for len(s.pods) < replicas {
		s.createdPodCount++
		s.pods = append(s.pods, pod{name: strconv.Itoa(s.createdPodCount), createdAt: s.now, request: s.target})
	}
}

// listReadyPods returns the pods that were ready throughout the last step.
func (s *simulation) listReadyPods() []pod {
	if i := slices.IndexFunc(s.pods, func(p pod) bool { return s.now.Sub(p.createdAt) <= startupTime }); i >= 0 {
		return s.pods[:i]
	}
	return s.pods
}

// serveLoad divides load equally among the ready pods, and returns the part that exceeds their limits.
func (s *simulation) serveLoad(load float64) (unservedLoad float64) {
	readyPods := s.listReadyPods()
	share := load / float64(len(readyPods))
	for i := range readyPods {
		p := &readyPods[i]
		p.usage = min(s.idleUsage+int64(share+0.5), p.request)
		unservedLoad += max(0, share-float64(max(p.request-s.idleUsage, 0)))
	}
	return unservedLoad
}

func (s *simulation) scaleVertically() {
	readyPods := s.listReadyPods()
	pods := demand.Pods{Count: len(readyPods), MinRequest: resources.Max, IsMeasured: true}
	for i, p := range readyPods {
		pods.Total, pods.MinRequest, pods.MaxRequest = pods.Total+p.usage, min(pods.MinRequest, p.request), max(pods.MaxRequest, p.request)
		s.usageHistory.Observe(recommender.PodKey(i), recommender.Sample{Timestamp: s.now, Window: 2 * step, Usage: resources.Amounts{resources.CPU: p.usage}}, s.containerPolicy)
	}
	s.usageHistory.FlushDeletedPods(func(key recommender.PodKey) bool { return int(key) < len(readyPods) })
	recommended := s.usageHistory.Recommend("app", 1, s.containerPolicy, s.now)
	canProceed := true
	if s.rule == sizedByDemand {
		goal := demand.Goal{Utilization: targetPercent / 100.0, PreferredReplicas: preferredReplicas, MaxReplicas: maxReplicas}
		s.usageHistory.ObservePodDemand(recommender.Sample{Timestamp: s.now, Window: 2 * step, Usage: resources.Amounts{resources.CPU: pods.Total}}, pods.Count)
		s.usageHistory.SizeFromDemand(&recommended, resources.CPU, 1, s.containerPolicy, goal, pods, s.now)
		var transition demand.Transition
		transition.AddContainer(pods, recommended.Target[resources.CPU])
		canProceed = transition.CanProceed(goal)
	}
	s.target = recommended.Target[resources.CPU]
	for i := range s.pods {
		if p := &s.pods[i]; canProceed && s.needsUpdate(p, &recommended) {
			p.request = s.target
		}
	}
}

// needsUpdate is the upstream updater's rule.
func (s *simulation) needsUpdate(p *pod, recommended *recommender.Container) bool {
	limits := &s.containerPolicy.Defaults.UpdateLimits
	hasDrifted := s.now.Sub(p.createdAt) >= limits.MinAgeForDriftUpdate && float64(max(p.request-s.target, s.target-p.request)) >= limits.UpdateThreshold*float64(p.request)
	return hasDrifted || p.request < recommended.LowerBound[resources.CPU] || p.request > recommended.UpperBound[resources.CPU]
}

func (s *simulation) scaleHorizontally() {
	replicas, readyCount, lowestRequest := int32(len(s.pods)), len(s.listReadyPods()), s.target
	s.input = decision.Input{Now: s.now, Replicas: replicas, StatusReplicas: replicas, Pods: s.input.Pods[:0]}
	for i, p := range s.pods {
		lowestRequest = min(lowestRequest, p.request)
		state := decision.Pod{
			Name: p.name, Phase: corev1.PodRunning, StartTime: p.createdAt, Ready: corev1.ConditionFalse, ReadyTransitionTime: p.createdAt,
			Containers: []decision.Container{{Name: "app", Requests: resources.NewCPUList(p.request), CPULimit: p.request}},
		}
		if i < readyCount {
			state.Ready, state.ReadyTransitionTime = corev1.ConditionTrue, p.createdAt.Add(startupTime)
			state.Usage = decision.Usage{Timestamp: s.now, Window: step, ReceivedAt: s.now, Containers: []decision.ContainerUsage{{Name: "app", Used: resources.NewCPUList(p.usage)}}}
		}
		s.input.Pods = append(s.input.Pods, state)
	}
	if s.rule == sizedByDemand {
		s.input.ResizePlan.Requests = map[string]resources.Amounts{"app": {resources.CPU: lowestRequest}}
	}
	s.decisions.Observe(&s.input)
	result := decision.Decide(s.rules, &s.input, s.decisions)
	s.decisions.Record(result)
	if result.DesiredReplicas != replicas {
		s.decisions.RecordRescale(s.now, result)
		s.setReplicas(int(result.DesiredReplicas))
	}
}
