package decision

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const (
	sampleWindow = 15 * time.Second
	// defaultScaleUp and defaultScaleDown are the API server's defaults for spec.behavior.
	defaultScaleUp   = "scaleUp: {policies: [{type: Pods, value: 4, periodSeconds: 15}, {type: Percent, value: 100, periodSeconds: 15}]}"
	defaultScaleDown = "scaleDown: {policies: [{type: Percent, value: 100, periodSeconds: 15}]}"
	// unlimitedBehavior has no stabilization window and no effective rate limit.
	unlimitedBehavior = "behavior: {scaleUp: {policies: [{type: Pods, value: 1000, periodSeconds: 1}]}, " +
		"scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1000, periodSeconds: 1}]}}"
)

// getStartTime returns noon UTC on a Tuesday.
func getStartTime() time.Time { return time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC) }

func formatCPUMetric(percent int) string {
	return fmt.Sprintf("{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: %d}}}", percent)
}

func formatExternalMetric(target string) string {
	return fmt.Sprintf("{type: External, external: {metric: {name: queue}, target: {%s}}}", target)
}

// fixture is an autoscaler and its target, with a fake clock in input.Now.
type fixture struct {
	input   Input
	rules   *Rules
	history *History
}

// newFixture creates a HorizontalAutoscaler from spec fields in YAML. The defaults are a 50% CPU target and
// maxReplicas 1000. newHPAFixture does the same for an HPA.
func newFixture(t rapid.TB, fields string, replicas int32, pods ...[]Pod) *fixture {
	t.Helper()
	f := &fixture{input: Input{Now: getStartTime(), Replicas: replicas, StatusReplicas: replicas}, history: NewHistory(RescaleTimes{})}
	f.rules = NewHorizontalAutoscalerRules(parseSpec(t, fields), DefaultSettings())
	f.setPods(pods...)
	return f
}

func newHPAFixture(t rapid.TB, fields string, replicas int32, pods ...[]Pod) *fixture {
	t.Helper()
	f := newFixture(t, fields, replicas, pods...)
	f.rules = NewHPARules(&parseSpec(t, fields).HorizontalPodAutoscalerSpec, DefaultSettings())
	return f
}

func parseSpec(t rapid.TB, fields string) *v1alpha1.HorizontalAutoscalerSpec {
	t.Helper()
	var spec, defaults v1alpha1.HorizontalAutoscalerSpec
	for text, destination := range map[string]any{"{" + fields + "}": &spec, "metrics: [" + formatCPUMetric(50) + "]": &defaults} {
		if err := yaml.UnmarshalStrict([]byte(text), destination); err != nil {
			t.Fatal(err)
		}
	}
	if spec.Metrics == nil {
		spec.Metrics = defaults.Metrics
	}
	if spec.MaxReplicas == 0 {
		spec.MaxReplicas = 1000
	}
	return &spec
}

// newPods returns count pods that have been ready for an hour, request 1000m and use milliCPU.
func newPods(count int, milliCPU int64, options ...func(*Pod)) []Pod {
	pods := make([]Pod, count)
	for i := range pods {
		hourAgo := getStartTime().Add(-time.Hour)
		pods[i] = Pod{
			Phase: corev1.PodRunning, Ready: corev1.ConditionTrue, StartTime: hourAgo, ReadyTransitionTime: hourAgo,
			Containers: []Container{{Name: "app", Requests: resources.NewCPUList(1000)}},
			Usage:      Usage{Window: sampleWindow, Containers: []ContainerUsage{{Name: "app", Used: resources.NewCPUList(milliCPU)}}},
		}
		for _, applyOption := range options {
			applyOption(&pods[i])
		}
	}
	return pods
}

func setPending(p *Pod)    { p.Phase, p.Ready, p.Usage = corev1.PodPending, "", Usage{} }
func clearUsage(p *Pod)    { p.Usage = Usage{} }
func setCrashed(p *Pod)    { p.Containers[0].HasCrashed = true }
func setOtherOwner(p *Pod) { p.HasOtherOwner = true }
func setCPULimit(p *Pod)   { p.Containers[0].CPULimit = 1000 }

func withAge(age time.Duration) func(*Pod) {
	return func(p *Pod) {
		p.StartTime = getStartTime().Add(-age)
		p.Containers[0].StartTime, p.ReadyTransitionTime = p.StartTime, p.StartTime
	}
}

func withSidecar(request resources.List, milliCPU int64) func(*Pod) {
	return func(p *Pod) {
		p.Containers = append(p.Containers, Container{Name: "proxy", Requests: request})
		p.Usage.Containers = append(p.Usage.Containers, ContainerUsage{Name: "proxy", Used: resources.NewCPUList(milliCPU)})
	}
}

// withSampleTime sets the time of a pod's sample, which defaults to input.Now.
func withSampleTime(timestamp time.Time) func(*Pod) {
	return func(p *Pod) { p.Usage.Timestamp, p.Usage.ReceivedAt = timestamp, timestamp }
}

func (f *fixture) setPods(groups ...[]Pod) *fixture {
	f.input.Pods = slices.Concat(groups...)
	for i := range f.input.Pods {
		if f.input.Pods[i].Name = fmt.Sprint("pod-", i); f.input.Pods[i].Usage.ReceivedAt.IsZero() {
			withSampleTime(f.input.Now)(&f.input.Pods[i])
		}
	}
	return f
}

// advanceTime advances the clock by d, and replaces the pods if groups is not empty.
func (f *fixture) advanceTime(d time.Duration, groups ...[]Pod) *fixture {
	if f.input.Now = f.input.Now.Add(d); len(groups) > 0 {
		f.setPods(groups...)
	}
	return f
}

// setSeries sets a current adapter response for the last metric. values are in whole units.
func (f *fixture) setSeries(values ...int64) *fixture {
	f.input.AdapterResults = make([]AdapterResult, len(f.rules.metrics))
	last := &f.input.AdapterResults[len(f.input.AdapterResults)-1]
	last.RequestedAt, last.FirstUsedAt = f.input.Now, f.input.Now
	for _, value := range values {
		last.Values = append(last.Values, 1000*value)
	}
	return f
}

// decideAndApply calls Decide, updates the history and applies the desired replicas.
func (f *fixture) decideAndApply() *Result {
	f.history.Observe(&f.input)
	result := Decide(f.rules, &f.input, f.history)
	f.history.Record(result)
	if result.DesiredReplicas != f.input.Replicas {
		f.history.RecordRescale(f.input.Now, result)
		f.input.Replicas, f.input.IsScaledToZero = result.DesiredReplicas, result.DesiredReplicas == 0
	}
	return result
}

func (f *fixture) expectDecision(t rapid.TB, replicas int32, rule v1alpha1.Rule) *Result {
	t.Helper()
	result := f.decideAndApply()
	if result.DesiredReplicas != replicas || result.Rule != rule {
		t.Fatalf("at %v: %d replicas by rule %s (%s), expected %d by rule %s", f.input.Now.Sub(getStartTime()), result.DesiredReplicas, result.Rule, result.Message, replicas, rule)
	}
	return result
}

func listConditionReasons(result *Result) (reasons []string) {
	for _, c := range result.Conditions {
		reasons = append(reasons, c.Reason)
	}
	return reasons
}
