package recommend

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// drawAmount returns an amount from 1 to 4096 rounding units, or zero if isOptional.
func drawAmount(t *rapid.T, k resources.Kind, isOptional bool) int64 {
	if isOptional && rapid.IntRange(0, 3).Draw(t, "presence") == 3 {
		return 0
	}
	return rapid.Int64Range(roundingUnit[k], 4096*roundingUnit[k]).Draw(t, "amount")
}

func drawPlanner(t *rapid.T) (*planner, sizing.Pod) {
	p := &planner{inputs: map[string]*containerInput{}, minHistory: time.Hour, replicas: 3, isHorizontalUnknown: rapid.IntRange(0, 7).Draw(t, "horizontal") == 7}
	var pod sizing.Pod
	isGuaranteed := rapid.Bool().Draw(t, "isGuaranteed")
	for _, name := range []string{"a", "b", "c"}[:rapid.IntRange(1, 3).Draw(t, "containerCount")] {
		c, input := sizing.Container{Name: name}, &containerInput{}
		for k := range resources.KindCount {
			if c.Requests[k] = drawAmount(t, k, !isGuaranteed); isGuaranteed || rapid.Bool().Draw(t, "hasLimit") {
				c.Limits[k] = c.Requests[k]
			}
			if !isGuaranteed {
				c.Limits[k] *= rapid.Int64Range(1, 3).Draw(t, "ratio")
			}
			history := rapid.SampledFrom([]time.Duration{time.Hour, time.Hour, time.Minute}).Draw(t, "history")
			input[k] = resourceInput{
				target: drawAmount(t, k, true), demand: drawAmount(t, k, true), history: history, demandHistory: history,
				isOOMKilled: k == resources.Memory && rapid.IntRange(0, 3).Draw(t, "oom") == 3,
				policy:      &policy.Container{IsRequestsOnly: rapid.Bool().Draw(t, "isRequestsOnly")},
			}
			input[k].maxRequest = max(input[k].target, resources.LimitOrMax(drawAmount(t, k, true)))
		}
		pod.Containers, p.inputs[name] = append(pod.Containers, c), input
	}
	for range rapid.IntRange(0, 2).Draw(t, "targetCount") {
		minReplicas := rapid.Int64Range(1, 4).Draw(t, "minReplicas")
		p.utilizationTargets = append(p.utilizationTargets, utilizationTarget{
			resource: resources.Kind(rapid.IntRange(0, 1).Draw(t, "resource")), container: rapid.SampledFrom([]string{"", "a"}).Draw(t, "container"),
			percent: rapid.Int64Range(20, 150).Draw(t, "percent"), minReplicas: minReplicas, maxReplicas: minReplicas + rapid.Int64Range(0, 8).Draw(t, "range"),
		})
	}
	for k := range resources.KindCount {
		if rapid.Bool().Draw(t, "hasLimitRange") {
			p.limitRanges.Container.Max[k] = drawAmount(t, k, false)
			for _, c := range pod.Containers {
				p.limitRanges.Container.Max[k] = max(p.limitRanges.Container.Max[k], c.Requests[k], c.Limits[k])
			}
		}
	}
	return p, pod
}

func TestComputePlanKeepsInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, before := drawPlanner(t)
		after := p.computePlan(before).pod
		if second := p.computePlan(after).pod; !second.HasSameResources(after) {
			t.Fatalf("a second plan proposes %s", second.DescribeChanges(after))
		}
		isGuaranteed := computeQOSClass(before) == corev1.PodQOSGuaranteed
		if isGuaranteed && computeQOSClass(after) != corev1.PodQOSGuaranteed {
			t.Fatalf("the pod is no longer Guaranteed: %v", after)
		}
		for i, c := range after.Containers {
			for k := range resources.KindCount {
				in, old := p.inputs[c.Name][k], before.Containers[i]
				switch isCut := c.Requests[k] < old.Requests[k]; {
				case c.Requests[k] > resources.LimitOrMax(c.Limits[k]), max(c.Requests[k], c.Limits[k]) > resources.LimitOrMax(p.limitRanges.Container.Max[k]):
					t.Fatalf("the API server would reject %v", c)
				case isCut && (in.history < p.minHistory || in.isOOMKilled || p.isHorizontalUnknown || c.Requests[k] < in.target):
					t.Fatalf("unsafe cut: %s", after.DescribeChanges(before))
				case in.target == 0 && c.Requests[k] != old.Requests[k]:
					t.Fatalf("change without a recommendation: %s", after.DescribeChanges(before))
				case c.Limits[k] != old.Limits[k] && in.policy.IsRequestsOnly, c.Limits[k] < old.Limits[k] && !isGuaranteed:
					t.Fatalf("unexpected change of a limit: %v to %v", old, c)
				}
			}
		}
		for _, target := range p.utilizationTargets {
			var demand, oldRequest, newRequest int64
			isDemandKnown := true
			for i, c := range after.Containers {
				if k := target.resource; target.container == "" || target.container == c.Name {
					isDemandKnown = isDemandKnown && p.inputs[c.Name][k].demand > 0
					demand, oldRequest, newRequest = demand+p.inputs[c.Name][k].demand, oldRequest+before.Containers[i].Requests[k], newRequest+c.Requests[k]
				}
			}
			if newRequest < oldRequest && (!isDemandKnown || demand*100 > newRequest*target.percent*target.minReplicas) {
				t.Fatalf("%+v adds replicas after %s", target, after.DescribeChanges(before))
			}
		}
	})
}
