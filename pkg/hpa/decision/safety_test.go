package decision

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const (
	podsMetric         = "{type: Pods, pods: {metric: {name: requests}, target: {averageValue: 500m}}}"
	appContainerMetric = "{type: ContainerResource, containerResource: {name: cpu, container: app, target: {averageUtilization: 50}}}"
)

type fixtureConstructor func(t rapid.TB, fields string, replicas int32, pods ...[]Pod) *fixture

func runForBothKinds(t *testing.T, test func(*testing.T, fixtureConstructor)) {
	t.Run("HorizontalAutoscaler", func(t *testing.T) { test(t, newFixture) })
	t.Run("HorizontalPodAutoscaler", func(t *testing.T) { test(t, newHPAFixture) })
}

func formatUnlimitedSpec(metric string) string {
	return unlimitedBehavior + ", metrics: [" + metric + "]"
}

func setUnready(p *Pod)     { p.Ready = corev1.ConditionFalse }
func setTerminating(p *Pod) { p.IsDeleting = true }
func setSucceeded(p *Pod) {
	p.Phase, p.Ready, p.Usage = corev1.PodSucceeded, corev1.ConditionFalse, Usage{}
}

// addCrashedContainer adds a second main container, whose crash made the pod unready just now.
func addCrashedContainer(p *Pod) {
	p.Containers = append(p.Containers, Container{Name: "logger", Requests: resources.NewCPUList(250), HasCrashed: true})
	p.Ready, p.ReadyTransitionTime = corev1.ConditionFalse, getStartTime()
}

// setAdapterResponse reports total for an Object or External metric, and each pod's CPU usage for a Pods metric.
func (f *fixture) setAdapterResponse(total int64) *fixture {
	result := &f.setSeries(total).input.AdapterResults[0]
	result.ByPod = map[string]int64{}
	for _, pod := range f.input.Pods {
		if len(pod.Usage.Containers) > 0 {
			result.ByPod[pod.Name] = pod.Usage.Containers[0].Used.Amounts[resources.CPU]
		}
	}
	return f
}

func TestDecideNeverScalesDownAboveTarget(t *testing.T) {
	const objectMetric = "{type: Object, object: {describedObject: {kind: Service, name: web}, metric: {name: requests}, target: {%s}}}"
	metrics := []string{
		formatCPUMetric(50), "{type: Resource, resource: {name: cpu, target: {averageValue: 500m}}}", appContainerMetric, podsMetric,
		formatExternalMetric("value: 10"), formatExternalMetric("averageValue: 10"),
		fmt.Sprintf(objectMetric, "type: Value, value: 10"), fmt.Sprintf(objectMetric, "type: AverageValue, averageValue: 10"),
	}
	states := []func(*Pod){setCPULimit, setUnready, setPending, setTerminating, setSucceeded, clearUsage, addCrashedContainer}
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		rapid.Check(t, func(t *rapid.T) {
			f := create(t, formatUnlimitedSpec(rapid.SampledFrom(metrics).Draw(t, "metric"))+", maxReplicas: 20, burst: {}", int32(drawInt(t, "replicas", 1, 20)))
			for range 5 {
				var groups [][]Pod
				for range drawInt(t, "pod count", 1, 8) {
					groups = append(groups, newPods(1, int64(drawInt(t, "usage", 640, 1000)), rapid.SampledFrom(states).Draw(t, "state")))
				}
				f.input.StatusReplicas = int32(len(groups))
				f.advanceTime(time.Duration(drawInt(t, "elapsed seconds", 1, 30))*time.Second, groups...)
				if result := f.setAdapterResponse(int64(10*len(groups) + drawInt(t, "excess", 1, 50))).decideAndApply(); result.DesiredReplicas < result.CurrentReplicas {
					t.Fatalf("scaled from %d to %d: %s", result.CurrentReplicas, result.DesiredReplicas, result.Message)
				}
			}
		})
	})
}

func TestValueTargetScalesUpOnceWithoutReadyPods(t *testing.T) {
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		f := create(t, formatUnlimitedSpec(formatExternalMetric("value: 10")), 4, newPods(4, 0, setUnready))
		f.setSeries(30).expectDecision(t, 12, "Metric")
		f.advanceTime(time.Minute, newPods(12, 0, setUnready)).setSeries(30).expectDecision(t, 12, "Metric")
		f.advanceTime(time.Minute, newPods(1, 0), newPods(11, 0, setUnready)).setSeries(30).expectDecision(t, 12, "UncertainPods")
	})
}

func TestDecideIgnoresSucceededPods(t *testing.T) {
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		create(t, formatUnlimitedSpec(formatCPUMetric(50)), 2, newPods(2, 1500), newPods(6, 0, setSucceeded)).expectDecision(t, 6, "Metric")
		create(t, formatUnlimitedSpec(formatCPUMetric(50)), 2, newPods(2, 100), newPods(6, 0, setSucceeded)).expectDecision(t, 1, "Metric")
	})
}

func TestDecideCountsLoadOfFirstPodOnce(t *testing.T) {
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		// The first pod's readiness is observed one second after its first sample begins.
		f := create(t, formatUnlimitedSpec(formatCPUMetric(50)), 1, newPods(1, 0, setPending))
		f.expectDecision(t, 1, "NoMetrics")
		f.advanceTime(time.Second, newPods(1, 0, clearUsage)).expectDecision(t, 1, "NoMetrics")
		firstPod := newPods(1, 1900, withSampleTime(getStartTime().Add(sampleWindow)))
		f.advanceTime(sampleWindow-time.Second, firstPod).expectDecision(t, 4, "Metric")
		f.advanceTime(time.Second, firstPod, newPods(3, 0, clearUsage)).decideAndApply()
		f.advanceTime(sampleWindow, firstPod, newPods(3, 475)).expectDecision(t, 4, "UncertainPods")
		f.advanceTime(time.Second, newPods(4, 475)).expectDecision(t, 4, "Tolerance")
	})
}

func TestDecideConsidersOnlyRelevantCrashes(t *testing.T) {
	restartLogger := func(p *Pod) {
		p.Containers = append(p.Containers, Container{Name: "logger", StartTime: getStartTime()})
	}
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		for _, tc := range []struct {
			name, metric string
			pods         []Pod
			expected     int32
		}{
			{"ContainerResource scales up", appContainerMetric, newPods(4, 1000, addCrashedContainer), 8},
			{"ContainerResource scales up in the initialization period", appContainerMetric, newPods(4, 1000, withAge(time.Minute), addCrashedContainer), 8},
			{"startup CPU of a pod that was never ready is ignored", appContainerMetric, newPods(4, 1000, withAge(20*time.Second), addCrashedContainer), 4},
			{"ContainerResource scales down", appContainerMetric, newPods(4, 250, addCrashedContainer), 2},
			{"ContainerResource holds if its container crashed", appContainerMetric, newPods(4, 0, setCrashed), 4},
			{"a restart of another container starts no warm-up", appContainerMetric, newPods(4, 1000, restartLogger), 8},
			{"Pods scales up", podsMetric, newPods(4, 1000, addCrashedContainer), 8},
			{"Pods scales down", podsMetric, newPods(4, 250, addCrashedContainer), 2},
			{"Pods holds if every main container crashed", podsMetric, newPods(4, 0, setCrashed), 4},
			{"Resource scales up on partial usage", formatCPUMetric(50), newPods(4, 1250, addCrashedContainer), 8},
			{"Resource does not scale down on partial usage", formatCPUMetric(50), newPods(4, 100, addCrashedContainer), 4},
		} {
			t.Run(tc.name, func(t *testing.T) {
				result := create(t, formatUnlimitedSpec(tc.metric)+", warmUpSeconds: 10", 4, tc.pods).setAdapterResponse(0).decideAndApply()
				if result.DesiredReplicas != tc.expected {
					t.Errorf("%d replicas (%s), expected %d", result.DesiredReplicas, result.Message, tc.expected)
				}
			})
		}
	})
}

func TestDecideHoldsReplicasDuringRollout(t *testing.T) {
	// Four pods at 425m are below the tolerance, and still require four replicas.
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		for name, steps := range map[string][][][]Pod{
			"new pods are pending":                {{newPods(1, 425), newPods(3, 425, setTerminating), newPods(3, 0, setPending)}},
			"new pods' samples predate readiness": {{newPods(1, 425), newPods(3, 50, withAge(0))}},
			"no new pod is ready":                 {{newPods(4, 0, withAge(0), setUnready)}},
			"samples predate the end of a surge":  {{newPods(5, 340)}, {newPods(4, 340)}},
		} {
			for _, metric := range []string{formatCPUMetric(50), podsMetric} {
				f := create(t, formatUnlimitedSpec(metric), 4, newPods(4, 425))
				f.setAdapterResponse(0).expectDecision(t, 4, "Metric")
				for _, pods := range steps {
					f.advanceTime(time.Second, pods...)
					for i := range f.input.Pods {
						f.input.Pods[i].Name += f.input.Pods[i].StartTime.Format("-1504") // A replacement has a new name.
					}
					if result := f.setAdapterResponse(0).decideAndApply(); result.DesiredReplicas != 4 {
						t.Errorf("%s: %d replicas (%s), expected 4", name, result.DesiredReplicas, result.Message)
					}
				}
				f.advanceTime(time.Second, newPods(4, 425)).setAdapterResponse(0).decideAndApply() // All pods become ready.
				f.advanceTime(time.Minute, newPods(4, 250)).setAdapterResponse(0).expectDecision(t, 2, "Metric")
			}
		}
	})
}

func TestDecideAppliesMinReplicasAtZeroWithoutMetrics(t *testing.T) {
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		for _, metric := range []string{formatExternalMetric("value: 10"), formatCPUMetric(50)} {
			f := create(t, "minReplicas: 1, metrics: ["+metric+"]", 0)
			f.input.AdapterResults = []AdapterResult{{Err: errors.New("adapter unavailable")}}
			f.expectDecision(t, 0, "Paused")
			f.input.IsScaledToZero = true
			f.expectDecision(t, 1, "Bound")
		}
	})
}
