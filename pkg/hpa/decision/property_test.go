package decision

import (
	"cmp"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// TestMain makes the property tests deterministic. Command-line flags override these values.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func drawInt(t *rapid.T, label string, minValue, maxValue int) int {
	return rapid.IntRange(minValue, maxValue).Draw(t, label)
}

// randomizePods advances the clock and creates input.Replicas pods, plus or minus one, in random states.
func randomizePods(t *rapid.T, f *fixture) {
	states := []func(*Pod){setCPULimit, setCPULimit, setCPULimit, setCPULimit, setCPULimit, setPending, clearUsage, setCrashed}
	baseUsage := drawInt(t, "base usage", 0, 1099)
	var groups [][]Pod
	for range max(1, int(f.input.Replicas)+drawInt(t, "extra pods", -1, 1)) {
		usage := min(1000, baseUsage+drawInt(t, "extra usage", 0, 99))
		groups = append(groups, newPods(1, int64(usage), rapid.SampledFrom(states).Draw(t, "state")))
	}
	f.advanceTime(time.Duration(drawInt(t, "elapsed seconds", 1, 20))*time.Second, groups...)
}

func TestDecideRespectsBoundsAndPoliciesAcrossRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		step, period := int32(drawInt(t, "policy value", 1, 5)), drawInt(t, "policy period", 10, 69)
		policy := fmt.Sprintf("{stabilizationWindowSeconds: 0, policies: [{type: Pods, value: %d, periodSeconds: %d}]}", step, period)
		f := newFixture(t, "burst: {}, minReplicas: 2, maxReplicas: 20, behavior: {scaleUp: "+policy+", scaleDown: "+policy+"}", 10)
		replicasBeforeRescale := map[time.Time]int32{}
		var lastRescales RescaleTimes
		for range 60 {
			randomizePods(t, f)
			if drawInt(t, "restart if 9", 0, 9) == 9 {
				f.history = NewHistory(lastRescales)
			}
			result := f.decideAndApply()
			if f.input.Replicas < 2 || f.input.Replicas > 20 {
				t.Fatalf("replicas = %d, expected 2 to 20", f.input.Replicas)
			}
			if result.DesiredReplicas == result.CurrentReplicas {
				continue
			}
			if result.DesiredReplicas > result.CurrentReplicas {
				lastRescales.Up = f.input.Now
			} else {
				lastRescales.Down = f.input.Now
			}
			replicasBeforeRescale[f.input.Now] = result.CurrentReplicas
			for secondsAgo := period - 1; secondsAgo >= 0; secondsAgo-- {
				if before, ok := replicasBeforeRescale[f.input.Now.Add(-time.Duration(secondsAgo)*time.Second)]; ok {
					if int32(cmp.Compare(f.input.Replicas, result.CurrentReplicas))*(f.input.Replicas-before) > step {
						t.Fatalf("scaled from %d to %d within %d s, expected a change of at most %d", before, f.input.Replicas, period, step)
					}
					break
				}
			}
		}
	})
}

func TestDecideNeverExceedsMeasuredLoad(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newHPAFixture(t, unlimitedBehavior+", maxReplicas: 40", 10)
		for range 40 {
			randomizePods(t, f)
			var total int64
			for _, pod := range f.input.Pods {
				for _, c := range pod.Usage.Containers {
					total += c.Used.Amounts[resources.CPU]
				}
			}
			// The extra replica allows for the formula's floating-point rounding.
			if result := f.decideAndApply(); f.input.Replicas > max(result.CurrentReplicas, int32(total/500+1)) {
				t.Fatalf("scaled from %d to %d for a total usage of %dm: %s", result.CurrentReplicas, f.input.Replicas, total, result.Message)
			}
		}
	})
}

func TestDecideIsPure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, "burst: {}, maxReplicas: 20", 5)
		for range 10 {
			randomizePods(t, f)
			f.history.Observe(&f.input)
			before := fmt.Sprint(f.input, *f.history)
			firstResult := Decide(f.rules, &f.input, f.history)
			if before != fmt.Sprint(f.input, *f.history) || !equality.Semantic.DeepEqual(firstResult.Decision, f.decideAndApply().Decision) {
				t.Fatalf("Decide mutated its arguments or is not deterministic")
			}
		}
	})
}

func TestDecideReportsExactThresholds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		podCount, fields := drawInt(t, "pod count", 2, 31), unlimitedBehavior+", metrics: ["+formatCPUMetric(drawInt(t, "target utilization", 10, 159))+"]"
		decideAtUtilization := func(percent int64) *Result {
			return newFixture(t, fields, int32(podCount), newPods(podCount, 10*percent)).decideAndApply()
		}
		parsePercent := func(text string) int64 {
			value, err := strconv.ParseInt(strings.TrimSuffix(text, "%"), 10, 64)
			if err != nil {
				t.Fatalf("%v", err)
			}
			return value
		}
		entry := decideAtUtilization(int64(drawInt(t, "utilization", 0, 199))).Metrics[0]
		growsAt, shrinksAt := parsePercent(entry.GrowsAt), parsePercent(entry.ShrinksAt)
		computeChange := func(percent int64) int { return int(decideAtUtilization(percent).DesiredReplicas) - podCount }
		if computeChange(growsAt) <= 0 || computeChange(growsAt-1) != 0 || computeChange(shrinksAt) >= 0 || computeChange(shrinksAt+1) != 0 {
			t.Fatalf("with %d pods, the replica count does not change exactly at growsAt and shrinksAt of %+v", podCount, entry)
		}
	})
}
