package model

import (
	"fmt"
	"math/rand/v2"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
)

// random draws the choices of a scenario.
type random struct{ *rand.Rand }

func (r random) drawBool(probability float64) bool { return r.Float64() < probability }
func (r random) drawInt(low, high int64) int64     { return low + r.Int64N(high-low+1) }
func (r random) drawSeconds(low, high int64) time.Duration {
	return time.Duration(r.drawInt(low, high)) * time.Second
}

func drawElement[T any](r random, elements ...T) T { return elements[r.IntN(len(elements))] }

// Every longSeedInterval-th seed runs for more than a day.
const longSeedInterval = 5

// clusterSpec holds the settings that all workloads of a scenario share.
type clusterSpec struct {
	duration, stepInterval time.Duration
	// syncPeriod is also the scrape interval.
	syncPeriod, verticalInterval time.Duration
	// Faults and load steps occur in the first faultDuration of each cycleDuration.
	cycleDuration, faultDuration time.Duration
	nodeCapacity                 amounts
	evictionsPerSecond           float64
	evictionBurst                int
}

func generateClusterSpec(r random, isLong bool) clusterSpec {
	spec := clusterSpec{
		duration: 150 * time.Minute, stepInterval: 5 * time.Second, syncPeriod: 15 * time.Second, verticalInterval: 30 * time.Second,
		cycleDuration: 75 * time.Minute, faultDuration: 25 * time.Minute,
		nodeCapacity:       amounts{drawElement[int64](r, 2000, 4000), drawElement[int64](r, 2048, 4096, 8192) * mebibyte},
		evictionsPerSecond: drawElement(r, 1, 1, 0.02), evictionBurst: drawElement(r, 10, 2),
	}
	if isLong {
		spec.duration, spec.stepInterval, spec.syncPeriod, spec.verticalInterval = 30*time.Hour, time.Minute, time.Minute, 3*time.Minute
		spec.cycleDuration, spec.faultDuration = drawElement(r, 14*time.Hour, 30*time.Hour), 2*time.Hour
	}
	return spec
}

// appSpec describes a namespace with one Deployment and its autoscalers.
type appSpec struct {
	namespace       string
	initialReplicas int32
	template        containerSize
	// initialDemand is the CPU that the ready pods share, and the memory of each pod.
	initialDemand          amounts
	hasConstantLoad        bool
	startupDelay           time.Duration
	usesSurge              bool
	restartsOnMemoryResize bool
	memoryQuota            int64
	budgetMaxUnavailable   *int
	horizontal             *horizontalSpec
	vertical               *verticalSpec
}

type metricKind string

const (
	cpuUtilization  metricKind = "CPU utilization"
	cpuAverage      metricKind = "CPU average"
	externalAverage metricKind = "external average"
	// externalValue is the load per ready pod, like a latency.
	externalValue metricKind = "external value"
)

type horizontalSpec struct {
	isHPA  bool
	metric metricKind
	// target is a percentage for cpuUtilization, and otherwise millicores per pod.
	target                   int64
	minReplicas, maxReplicas int32
	behavior                 *autoscalingv2.HorizontalPodAutoscalerBehavior
	creationDelay            time.Duration
}

type verticalSpec struct {
	mode                   vpav1.UpdateMode
	minReplicas            int32
	minAllowed, maxAllowed amounts
}

func generateAppSpec(r random, namespace string) appSpec {
	replicas, usage := r.drawInt(1, 7), amounts{r.drawInt(100, 900), drawElement(r, r.drawInt(150, 900), r.drawInt(900, 2600)) * mebibyte}
	spec := appSpec{
		namespace: namespace, initialReplicas: int32(replicas), initialDemand: amounts{usage[cpu] * replicas, usage[memory]},
		template:        containerSize{requests: amounts{usage[cpu] * r.drawInt(40, 200) / 100, usage[memory] / mebibyte * r.drawInt(60, 160) / 100 * mebibyte}},
		hasConstantLoad: r.drawBool(0.5), startupDelay: drawElement(r, 0, r.drawSeconds(5, 90)),
		usesSurge: r.drawBool(0.6), restartsOnMemoryResize: r.drawBool(0.25),
	}
	if r.drawBool(0.5) {
		spec.template.limits[memory] = 2 * spec.template.requests[memory]
	}
	if r.drawBool(0.4) {
		// A quota caps a request only if a pod's share is between the usage and the target, about 20% above it.
		spec.template.requests[memory] = min(spec.template.requests[memory], usage[memory])
		spec.memoryQuota = usage[memory] * (replicas + drawElement[int64](r, 0, 1)) * r.drawInt(101, 130) / 100
	}
	if r.drawBool(0.3) {
		spec.budgetMaxUnavailable = new(drawElement(r, 0, 1, 1, 2))
	}
	if r.drawBool(0.55) {
		spec.horizontal = generateHorizontalSpec(r, spec.initialReplicas, usage[cpu])
	}
	if spec.horizontal == nil || r.drawBool(0.5) {
		spec.vertical = generateVerticalSpec(r, usage)
	}
	return spec
}

func generateHorizontalSpec(r random, replicas int32, millicores int64) *horizontalSpec {
	spec := &horizontalSpec{
		isHPA: r.drawBool(0.5), metric: drawElement(r, cpuUtilization, cpuUtilization, cpuAverage, externalAverage, externalValue),
		target: millicores * r.drawInt(60, 150) / 100, minReplicas: min(replicas, int32(r.drawInt(1, 2))), maxReplicas: int32(r.drawInt(8, 12)),
		creationDelay: drawElement(r, 0, r.drawSeconds(60, 1200)),
	}
	if spec.metric == cpuUtilization {
		spec.target = r.drawInt(50, 90)
	}
	if r.drawBool(0.7) {
		spec.behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: generateScalingRules(r, 0, 0, 60), ScaleDown: generateScalingRules(r, 0, 30, 300)}
	}
	return spec
}

func generateScalingRules(r random, windowSeconds ...int32) *autoscalingv2.HPAScalingRules {
	policies := []autoscalingv2.HPAScalingPolicy{
		{Type: autoscalingv2.PodsScalingPolicy, Value: int32(r.drawInt(1, 4)), PeriodSeconds: drawElement[int32](r, 15, 60, 120)},
		{Type: autoscalingv2.PercentScalingPolicy, Value: drawElement[int32](r, 25, 50, 100), PeriodSeconds: drawElement[int32](r, 15, 60, 120)},
	}
	selectPolicy := drawElement(r, autoscalingv2.MaxChangePolicySelect, autoscalingv2.MinChangePolicySelect)
	if r.drawBool(0.05) {
		selectPolicy = autoscalingv2.DisabledPolicySelect
	}
	return &autoscalingv2.HPAScalingRules{
		StabilizationWindowSeconds: new(drawElement(r, windowSeconds...)), SelectPolicy: &selectPolicy,
		Policies: drawElement(r, policies, policies[:1], policies[1:]),
	}
}

const (
	modeOff               vpav1.UpdateMode = "Off"
	modeInitial           vpav1.UpdateMode = "Initial"
	modeRecreate          vpav1.UpdateMode = "Recreate"
	modeInPlaceOrRecreate vpav1.UpdateMode = "InPlaceOrRecreate"
	modeInPlace           vpav1.UpdateMode = "InPlace"
)

func generateVerticalSpec(r random, usage amounts) *verticalSpec {
	spec := &verticalSpec{
		mode:        drawElement(r, modeOff, modeInitial, modeRecreate, modeRecreate, modeRecreate, modeInPlaceOrRecreate, modeInPlaceOrRecreate, modeInPlace),
		minReplicas: drawElement[int32](r, 1, 2, 2, 3),
	}
	for k, unit := range (amounts{1, mebibyte}) {
		if r.drawBool(0.3) {
			spec.minAllowed[k] = usage[k] / unit * r.drawInt(50, 160) / 100 * unit
		}
		if r.drawBool(0.2) {
			spec.maxAllowed[k] = max(spec.minAllowed[k], usage[k]/unit*r.drawInt(90, 250)/100*unit)
		}
	}
	return spec
}

func (s appSpec) String() string {
	text := fmt.Sprintf("%s: %d replicas of %s, demand %s, constant %t, startup %s, surge %t, restart on resize %t, quota %dMi", s.namespace,
		s.initialReplicas, s.template, s.initialDemand, s.hasConstantLoad, s.startupDelay, s.usesSurge, s.restartsOnMemoryResize, s.memoryQuota/mebibyte)
	if h := s.horizontal; h != nil {
		text += fmt.Sprintf("\n  horizontal: HPA %t, %s at %d, %d to %d replicas, behavior %s", h.isHPA, h.metric, h.target, h.minReplicas, h.maxReplicas, encodeJSON(h.behavior))
	}
	if v := s.vertical; v != nil {
		text += fmt.Sprintf("\n  vertical: %s, minReplicas %d, minAllowed %s, maxAllowed %s", v.mode, v.minReplicas, v.minAllowed, v.maxAllowed)
	}
	return text
}
