package decision

import (
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

func newResizePlan(milliCPU int64, needsSpareReplica bool) ResizePlan {
	return ResizePlan{Requests: map[string]resources.Amounts{"app": {resources.CPU: milliCPU}}, NeedsSpareReplica: needsSpareReplica}
}

func TestDecideProvidesCapacityForLowestPlannedRequest(t *testing.T) {
	setDoubleRequest := func(p *Pod) { p.Containers[0].Requests = resources.NewCPUList(2000) }
	for name, testCase := range map[string]struct {
		plan     ResizePlan
		pods     []Pod
		replicas int32
		rule     v1alpha1.Rule
	}{
		"no change":                          {newResizePlan(1000, false), newPods(4, 500), 8, v1alpha1.RuleTolerance},
		"a coming decrease":                  {newResizePlan(800, false), newPods(4, 500), 10, v1alpha1.RuleResize},
		"half of the pods have grown":        {newResizePlan(1000, false), newPods(4, 500, setDoubleRequest), 8, v1alpha1.RuleTolerance},
		"evictions":                          {newResizePlan(1000, true), newPods(4, 500), 9, v1alpha1.RuleResize},
		"evictions, with unmeasured pods":    {newResizePlan(1000, true), newPods(4, 500, clearUsage), 8, v1alpha1.RuleTolerance},
		"a plan above the requests is inert": {newResizePlan(2000, false), newPods(4, 500), 8, v1alpha1.RuleTolerance},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "", 8, newPods(4, 500), testCase.pods)
			f.input.ResizePlan = testCase.plan
			f.expectDecision(t, testCase.replicas, testCase.rule)
		})
	}
}

func TestBurstDoesNotMistakeLowerRequestForRisingLoad(t *testing.T) {
	f := newFixture(t, "burst: {}", 8, newPods(8, 500))
	f.input.ResizePlan = newResizePlan(1000, false)
	for range 6 {
		f.advanceTime(10*time.Second, newPods(8, 500)).expectDecision(t, 8, v1alpha1.RuleTolerance)
	}
	f.input.ResizePlan = newResizePlan(667, false)
	f.advanceTime(10*time.Second, newPods(8, 500)).expectDecision(t, 12, v1alpha1.RuleResize)
}
