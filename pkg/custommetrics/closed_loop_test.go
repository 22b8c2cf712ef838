package custommetrics

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

const loopStep = 100 * time.Millisecond

// closedLoop scales the fixture's pods by the real decision function, with the reconciler's debouncing.
type closedLoop struct {
	*fixture
	rules         *decision.Rules
	history       *decision.History
	replicas      int32
	hasChange     atomic.Bool
	lastDecidedAt time.Time
	rescales      []timedRescale
}

type timedRescale struct {
	timestamp time.Time
	from, to  int32
}

// runClosedLoop starts 4 pods under Poisson arrivals that require load replicas, at target requests a second per pod.
func runClosedLoop(t *testing.T, seed uint64, target, load float64, behavior *autoscalingv2.HorizontalPodAutoscalerBehavior, test func(*closedLoop)) {
	runWithFixture(t, func(f *fixture) {
		f.update(func() { f.random = rand.New(rand.NewPCG(seed, 0)) })
		f.setPodCount(4)
		f.setRequestRate(target * load)
		spec := f.applyAutoscaler("web", nil, newPodsMetric("requests", target)).Spec
		spec.Behavior = behavior
		l := &closedLoop{fixture: f, rules: decision.NewHorizontalAutoscalerRules(&spec, decision.DefaultSettings()), history: decision.NewHistory(decision.RescaleTimes{}), replicas: 4}
		f.collector.AddHandler(func(hpacache.Key) { l.hasChange.Store(true) })
		test(l)
	})
}

func (l *closedLoop) runFor(duration time.Duration) {
	for range duration / loopStep {
		if advanceTime(loopStep); time.Since(l.lastDecidedAt) >= time.Second && l.hasChange.Swap(false) {
			l.reconcile()
		}
	}
}

func (l *closedLoop) reconcile() {
	input := &decision.Input{Now: time.Now(), Replicas: l.replicas, StatusReplicas: l.replicas}
	l.update(func() {
		for _, pod := range l.pods {
			input.Pods = append(input.Pods, decision.Pod{Name: pod.object.Name, Phase: corev1.PodRunning, Ready: corev1.ConditionTrue, Containers: []decision.Container{{Name: "app"}}})
		}
	})
	results, isReady := l.tryRead("web")
	if l.lastDecidedAt = input.Now; !isReady {
		return
	}
	input.AdapterResults = []decision.AdapterResult{*results[0]}
	l.history.Observe(input)
	result := decision.Decide(l.rules, input, l.history)
	if l.history.Record(result); result.DesiredReplicas != l.replicas {
		l.history.RecordRescale(input.Now, result)
		l.rescales, l.replicas = append(l.rescales, timedRescale{input.Now, l.replicas, result.DesiredReplicas}), result.DesiredReplicas
		l.setPodCount(int(l.replicas))
	}
}

func newImmediateScaleDown() *autoscalingv2.HorizontalPodAutoscalerBehavior {
	rules := &autoscalingv2.HPAScalingRules{
		StabilizationWindowSeconds: new(int32(0)), SelectPolicy: new(autoscalingv2.MaxChangePolicySelect),
		Policies: []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}},
	}
	return &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: rules, ScaleDown: rules}
}

func TestClosedLoopFollowsDoubledRateWithoutOvershoot(t *testing.T) {
	var firstDelays, lastDelays []time.Duration
	for seed := range uint64(40) {
		runClosedLoop(t, seed, 50, 4, nil, func(l *closedLoop) {
			l.runFor(70*time.Second + time.Duration(seed)*3*loopStep)
			start := time.Now()
			l.setRequestRate(400)
			if l.runFor(90 * time.Second); l.replicas != 8 || l.rescales[0].timestamp.Before(start) {
				l.Fatalf("seed %d: expected rescales up to 8 after %s, actual %v", seed, start, l.rescales)
			}
			firstDelays, lastDelays = append(firstDelays, l.rescales[0].timestamp.Sub(start)), append(lastDelays, l.rescales[len(l.rescales)-1].timestamp.Sub(start))
		})
	}
	slices.Sort(firstDelays)
	slices.Sort(lastDelays)
	t.Logf("virtual time to the first change: %v\nto the right count: %v", firstDelays, lastDelays)
	if firstDelays[len(firstDelays)/2] > 4*time.Second || lastDelays[len(lastDelays)/2] > 12*time.Second {
		t.Error("expected medians of at most 4 s and 12 s")
	}
}

func TestClosedLoopDoesNotOscillateUnderSteadyLoad(t *testing.T) {
	for _, target := range []float64{1, 50} {
		reversalCount := 0
		for seed, load := range []float64{3.2, 3.6, 3.8, 4, 4.2, 4.4, 4.6, 5} {
			runClosedLoop(t, uint64(seed), target, load, nil, func(l *closedLoop) {
				l.runFor(30 * time.Minute)
				for i := 1; i < len(l.rescales); i++ {
					if (l.rescales[i].to > l.rescales[i].from) != (l.rescales[i-1].to > l.rescales[i-1].from) {
						reversalCount++
					}
				}
				if float64(l.replicas) < load/1.2 {
					l.Errorf("at %g requests a second, a load of %g has %d replicas", target, load, l.replicas)
				}
			})
		}
		if t.Logf("%d reversals at %g requests a second", reversalCount, target); reversalCount > 2 {
			t.Error("expected at most 2 reversals in 4 hours")
		}
	}
}

func TestClosedLoopScalesInOnlyAsFarAsTheLoadAllows(t *testing.T) {
	runClosedLoop(t, 1, 50, 3.8, newImmediateScaleDown(), func(l *closedLoop) {
		l.runFor(time.Minute)
		for range 8 { // A rollout with one surge pod.
			l.setPodCount(5)
			l.runFor(3 * time.Second)
			l.setPodCount(4)
			l.runFor(2 * time.Second)
		}
		if l.runFor(time.Minute); len(l.rescales) > 0 {
			l.Errorf("a rollout at constant load caused the rescales %v", l.rescales)
		}

		l.update(func() { l.pods[0].isHanging = true })
		l.runFor(15 * time.Second)
		l.setRequestRate(80)
		if l.runFor(2 * time.Minute); len(l.rescales) > 0 {
			l.Errorf("a failing pod allowed the rescales %v", l.rescales)
		}

		l.update(func() { l.pods[0].isHanging = false })
		if l.runFor(2 * time.Minute); l.replicas != 2 || slices.ContainsFunc(l.rescales, func(r timedRescale) bool { return r.to < 2 }) {
			l.Errorf("expected rescales down to 2, actual %v", l.rescales)
		}
	})
}
