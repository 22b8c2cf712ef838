package recommend

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	vpademand "github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// demandMarginPercent keeps utilization at peak demand below the target. Without it, usage that does not fall as
// replicas are added, as with most memory, would drive the autoscaler to maxReplicas after any growth.
const demandMarginPercent = 25

// utilizationTarget is a metric of a horizontal autoscaler that divides usage by requests.
type utilizationTarget struct {
	autoscaler string
	resource   resources.Kind
	// container is empty if the metric sums all containers.
	container                string
	percent                  int64
	minReplicas, maxReplicas int64
}

// listUtilizationTargets includes autoscalers in Observe mode, because they resume with the same targets.
func listUtilizationTargets(autoscalers []cluster.Autoscaler) (targets []utilizationTarget) {
	for _, a := range autoscalers {
		spec := &a.Horizontal.Spec.HorizontalPodAutoscalerSpec
		minReplicas := int64(max(ptr.Deref(spec.MinReplicas, 1), 1))
		addTarget := func(name corev1.ResourceName, container string, target autoscalingv2.MetricTarget) {
			if k, ok := resources.ParseKind(name); ok && target.AverageUtilization != nil {
				targets = append(targets, utilizationTarget{a.String(), k, container, int64(max(*target.AverageUtilization, 1)), minReplicas, max(int64(spec.MaxReplicas), minReplicas)})
			}
		}
		for _, metric := range v1alpha1.GetMetricsOrDefault(spec) {
			if r := metric.Resource; r != nil {
				addTarget(r.Name, "", r.Target)
			}
			if r := metric.ContainerResource; r != nil {
				addTarget(r.Name, r.Container, r.Target)
			}
		}
	}
	slices.SortStableFunc(targets, func(a, b utilizationTarget) int { return cmp.Compare(a.autoscaler, b.autoscaler) })
	return targets
}

// computeRequest returns the request with which replicas pods serve demand at the target utilization.
func (t *utilizationTarget) computeRequest(demand, replicas, marginPercent int64) int64 {
	return resources.ScaleUp(demand, 100+marginPercent, t.percent*replicas)
}

// minTotal is the sum below which the requests of the containers at indexes would add replicas.
type minTotal struct {
	indexes []int
	amount  int64
}

// adviseUnderUtilizationTargets replaces the advice for each request that a utilization target depends on. Where
// targets overlap, the highest request wins.
func (p *planner) adviseUnderUtilizationTargets(step *plan, k resources.Kind) (minTotals []minTotal) {
	combined := map[int]advice{}
	for _, target := range p.utilizationTargets {
		if target.resource != k {
			continue
		}
		g := p.newDemandGroup(step.pod, target)
		if len(g.adjustable) == 0 {
			continue
		}
		requests, bound := g.adviseRequests(step)
		for _, i := range g.adjustable {
			in, request := g.getInput(i), step.pod.Containers[i].Requests[k]
			a := advice{cmp.Or(requests[i], request), bound}
			if in.isOOMKilled && in.target > a.recommended {
				a = advice{in.target, in.bound}
			} else if clamped := min(max(a.recommended, in.policy.Min[k]), in.maxRequest); requests[i] > 0 && clamped > a.recommended {
				a = advice{clamped, v1alpha1.BoundMinAllowed}
			} else if requests[i] > 0 && clamped < a.recommended {
				a = advice{max(clamped, min(request, a.recommended)), in.maxBound}
			}
			if previous, ok := combined[i]; !ok || a.recommended > previous.recommended {
				combined[i] = a
			}
		}
		if bound != v1alpha1.BoundPreferredReplicas {
			required := target.computeRequest(g.demand+g.injectedDemand, target.minReplicas, 0)
			minTotals = append(minTotals, minTotal{g.indexes, min(g.request, required)})
		}
	}
	for i, a := range combined {
		step.advice[k][i] = a
	}
	return minTotals
}

// demandGroup is the containers whose usage and requests one utilization target sums.
type demandGroup struct {
	planner *planner
	target  utilizationTarget
	pod     sizing.Pod
	// indexes refers to pod.Containers. adjustable is the subset that has a recommendation.
	indexes, adjustable []int
	// request is the sum for one pod, and demand the sum for all pods.
	request, demand int64
	// injectedDemand belongs to containers that are not in the template. Their requests are unknown.
	injectedDemand int64
	// history is that of the container with the shortest demand history.
	history time.Duration
	// unknownContainer is a container whose demand is unknown, if any.
	unknownContainer string
}

func (p *planner) newDemandGroup(pod sizing.Pod, target utilizationTarget) *demandGroup {
	g := &demandGroup{planner: p, target: target, pod: pod, history: math.MaxInt64}
	for _, name := range slices.Sorted(maps.Keys(p.inputs)) {
		in := &p.inputs[name][target.resource]
		i := slices.IndexFunc(pod.Containers, func(c sizing.Container) bool { return c.Name == name })
		switch {
		case target.container != "" && name != target.container, i >= 0 && !pod.Containers[i].IsLongRunning():
			continue
		case i < 0 && in.target == 0 && in.demand == 0:
			continue // The checkpoint of a removed container.
		case i < 0:
			g.injectedDemand += in.demand
		default:
			g.indexes = append(g.indexes, i)
			g.request, g.demand = g.request+pod.Containers[i].Requests[target.resource], g.demand+in.demand
			if in.target > 0 {
				g.adjustable = append(g.adjustable, i)
			}
		}
		if g.history = min(g.history, in.demandHistory); in.demand == 0 {
			g.unknownContainer = name
		}
	}
	return g
}

func (g *demandGroup) getInput(index int) *resourceInput {
	return &g.planner.inputs[g.pod.Containers[index].Name][g.target.resource]
}

// adviseRequests returns the requests to change, by container index. Total demand depends on neither the request nor
// the replica count, so the result is a fixed point: it cuts only while minReplicas binds at peak demand, and raises
// only while maxReplicas does.
func (g *demandGroup) adviseRequests(step *plan) (map[int]int64, Bound) {
	t, k := &g.target, g.target.resource
	prefix := fmt.Sprintf("%s targets %d%% %s", t.autoscaler, t.percent, k.Name())
	if t.container != "" {
		prefix += " of " + t.container
	}
	explainSize := func(demand int64, replicas string) {
		step.addNote("%s. Peak demand is %s over all pods, so the request is sized for %s at that target, plus %d%%.", prefix, formatAmount(k, demand), replicas, demandMarginPercent)
	}
	switch {
	case slices.ContainsFunc(g.adjustable, func(i int) bool { return g.getInput(i).bound == v1alpha1.BoundPreferredReplicas }):
		step.addNote("%s. The server sized the request from total demand, for preferredReplicas.", prefix)
		return g.selectPreferredRequests(step), v1alpha1.BoundPreferredReplicas
	case t.container == "" && cmp.Or(g.pod.PodLevel.Requests[k], g.pod.PodLevel.Limits[k]) > 0:
		step.isBlocked = true
		step.addNote("%s, relative to the pod-level request, so the request stays.", prefix)
		return nil, BoundUtilizationTarget
	case g.unknownContainer != "":
		step.isBlocked = true
		step.addNote("%s. The total demand of %s is not known, so the request stays.", prefix, g.unknownContainer)
		return nil, BoundUtilizationTarget
	case slices.ContainsFunc(g.adjustable, func(i int) bool { return g.pod.Containers[i].Requests[k] == 0 }):
		replicas := min(max(int64(g.planner.replicas), t.minReplicas), t.maxReplicas)
		explainSize(g.demand+g.injectedDemand, fmt.Sprintf("the current replicas (%d)", replicas))
		return g.distributeDemand(g.demand+g.injectedDemand, replicas, true), BoundUtilizationTarget
	case g.request < t.computeRequest(g.demand, t.maxReplicas, 0):
		explainSize(g.demand, fmt.Sprintf("maxReplicas (%d)", t.maxReplicas))
		return g.distributeDemand(g.demand, t.maxReplicas, true), BoundMaxReplicas
	}
	demand := g.demand + g.injectedDemand
	requests, total := g.distributeDemand(demand, t.minReplicas, false), g.request
	for i, request := range requests {
		total += request - g.pod.Containers[i].Requests[k]
	}
	switch {
	case total >= g.request || isWithinDeadBand(k, g.request, total):
		replicas := min(max(resources.ScaleUp(demand, 100, t.percent*g.request), t.minReplicas), t.maxReplicas)
		step.addNote("%s. Peak demand is %s over all pods, which %d of at most %d replicas serve, so the request stays.", prefix, formatAmount(k, demand), replicas, t.maxReplicas)
		return nil, BoundUtilizationTarget
	case !g.canCut(step):
		return nil, BoundUtilizationTarget
	}
	explainSize(demand, fmt.Sprintf("minReplicas (%d)", t.minReplicas))
	return requests, BoundMinReplicas
}

func (g *demandGroup) canCut(step *plan) bool {
	if g.history < g.planner.minHistory {
		g.planner.recordShortHistory(step, "demand history for "+g.target.autoscaler, g.history)
		return false
	}
	if slices.ContainsFunc(g.indexes, func(i int) bool { return g.getInput(i).isOOMKilled }) {
		step.isBlocked = true
		step.addNote("Memory is not lowered under %s after an OOM kill.", g.target.autoscaler)
		return false
	}
	return true
}

func (g *demandGroup) selectPreferredRequests(step *plan) map[int]int64 {
	requests := map[int]int64{}
	for _, i := range g.adjustable {
		if target := g.getInput(i).target; target >= g.pod.Containers[i].Requests[g.target.resource] || g.canCut(step) {
			requests[i] = target
		}
	}
	return requests
}

// computeCutFloor returns the lowest request with which the container at index serves its highest demand at maxReplicas.
// A limit that equals the request follows it, and must still let the pod reach its target beside idle containers.
func (g *demandGroup) computeCutFloor(index int, replicas int64) int64 {
	t, k := &g.target, g.target.resource
	floor := t.computeRequest(g.getInput(index).maxDemand, t.maxReplicas, 0)
	if c := &g.pod.Containers[index]; c.Limits[k] != c.Requests[k] {
		return floor
	}
	var unusedRequest int64
	for _, i := range g.indexes {
		if in, request := g.getInput(i), g.pod.Containers[i].Requests[k]; i != index {
			unusedRequest += max(min(request, resources.LimitOrMax(in.target))*t.percent/100-in.demand/replicas, 0)
		}
	}
	return max(floor, vpademand.ComputeUndilutedRequest(float64(t.percent)/100, unusedRequest))
}

// distributeDemand returns requests with which replicas pods serve demand. Each adjustable container gets its own
// share, and no less than its recommendation unless it has less already. The one with the highest demand also covers
// the containers that cannot change.
func (g *demandGroup) distributeDemand(demand, replicas int64, isRaiseOnly bool) map[int]int64 {
	requests, deficit := map[int]int64{}, g.target.computeRequest(demand, replicas, demandMarginPercent)-g.request
	for _, i := range g.adjustable {
		in, current := g.getInput(i), g.pod.Containers[i].Requests[g.target.resource]
		floor := min(in.target, resources.LimitOrMax(current))
		if isRaiseOnly {
			floor = max(floor, current)
		}
		floor = max(floor, min(current, g.computeCutFloor(i, replicas)))
		requests[i] = max(g.target.computeRequest(in.demand, replicas, demandMarginPercent), floor)
		deficit -= requests[i] - current
	}
	largest := slices.MaxFunc(g.adjustable, func(a, b int) int { return cmp.Compare(g.getInput(a).demand, g.getInput(b).demand) })
	requests[largest] = clampAmount(requests[largest] + max(deficit, 0))
	return requests
}
