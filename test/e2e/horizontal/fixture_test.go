package horizontal

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

var (
	autoscalerKind = v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.Kind)
	hpaKind        = autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
)

// horizontalFixture manages a target and an autoscaler with the same name. By default, pods request 200m and the
// target utilization is 50%, so each 100m of demand requires one replica.
type horizontalFixture struct {
	fixture.Fixture

	targetKind, autoscalerKind schema.GroupVersionKind
	// server is the replica that assertStable expects to be the leader.
	server *sandbox.Server
}

// newParallelFixture calls t.Parallel and returns a fixture on the shared cluster.
func newParallelFixture(t *testing.T) *horizontalFixture {
	t.Helper()
	t.Parallel()
	f := newFixture(t, shared.cluster)
	f.server = shared.server
	return f
}

func newFixture(t *testing.T, cluster *sandbox.Cluster) *horizontalFixture {
	t.Helper()
	return &horizontalFixture{Fixture: fixture.New(t, cluster), targetKind: deploymentKind, autoscalerKind: autoscalerKind}
}

// withName returns a copy of f for another target and autoscaler in the same namespace.
func (f horizontalFixture) withName(name string) *horizontalFixture {
	f.Name = name
	return &f
}

// withHPAKind returns a copy of f whose autoscaler is a HorizontalPodAutoscaler.
func (f horizontalFixture) withHPAKind() *horizontalFixture {
	f.autoscalerKind = hpaKind
	return &f
}

func (f *horizontalFixture) newDeployment(replicas int32, demand string) *appsv1.Deployment {
	d := sandbox.NewDeployment(f.Namespace, f.Name, replicas, sandbox.NewContainer("app", sandbox.NewResourceList("200m", "100Mi"), nil))
	d.Annotations = map[string]string{fleet.CPUDemand: demand}
	return d
}

func (f *horizontalFixture) createDeployment(replicas int32, demand string, edits ...func(*appsv1.Deployment)) *horizontalFixture {
	f.Helper()
	d := f.newDeployment(replicas, demand)
	for _, edit := range edits {
		edit(d)
	}
	f.Create(deploymentKind, d)
	return f
}

// newAutoscaler returns a manifest in which fields, written in YAML, override the default spec.
func (f *horizontalFixture) newAutoscaler(fields string) map[string]any {
	f.Helper()
	var spec map[string]any
	f.RequireNoError(yaml.Unmarshal(fmt.Appendf(nil, `{scaleTargetRef: {apiVersion: %s, kind: %s, name: %s}, maxReplicas: 10,
		metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}`,
		f.targetKind.GroupVersion(), f.targetKind.Kind, f.Name), &spec))
	f.RequireNoError(yaml.Unmarshal([]byte("{"+fields+"}"), &spec))
	return map[string]any{"spec": spec}
}

func (f *horizontalFixture) createAutoscaler(fields string) *horizontalFixture {
	f.Helper()
	f.Create(f.autoscalerKind, f.newAutoscaler(fields))
	return f
}

func (f *horizontalFixture) annotateTarget(key, value string) {
	f.Helper()
	f.Patch(f.targetKind, fmt.Sprintf("metadata: {annotations: {%q: %q}}", key, value))
}

func (f *horizontalFixture) setCPUDemand(cpu string) {
	f.Helper()
	f.annotateTarget(fleet.CPUDemand, cpu)
}

func (f *horizontalFixture) setReplicas(replicas int) {
	f.Helper()
	f.Patch(f.targetKind, fmt.Sprintf("spec: {replicas: %d}", replicas), "scale")
}

func (f *horizontalFixture) listEvents(reason string) []string {
	f.Helper()
	return f.ListEventMessages(fmt.Sprintf("involvedObject.kind=%s,involvedObject.name=%s,reason=%s", f.autoscalerKind.Kind, f.Name, reason))
}

func (f *horizontalFixture) waitForEvent(reason, substring string) {
	f.Helper()
	f.WaitUntil(func() error {
		return fixture.CheckContains(reason+" events", strings.Join(f.listEvents(reason), "\n"), substring)
	})
}

// observedState is an autoscaler's status and its target's spec.replicas, which is -1 if there is no target.
type observedState struct {
	v1alpha1.HorizontalAutoscalerStatus
	replicas int32
}

type stateCheck func(*observedState) error

func (f *horizontalFixture) checkState(checks []stateCheck) (*observedState, error) {
	var autoscaler v1alpha1.HorizontalAutoscaler
	if err := f.Get(f.autoscalerKind, &autoscaler); err != nil {
		return nil, err
	}
	s := &observedState{HorizontalAutoscalerStatus: autoscaler.Status, replicas: -1}
	var scale autoscalingv1.Scale
	if f.Get(f.targetKind, &scale, "scale") == nil {
		s.replicas = scale.Spec.Replicas
	}
	for _, check := range checks {
		if err := check(s); err != nil {
			status, _ := yaml.Marshal(s.HorizontalAutoscalerStatus)
			return nil, fmt.Errorf("%s/%s: %w; its status is\n%s", f.autoscalerKind.Kind, f.Name, err, status)
		}
	}
	return s, nil
}

func (f *horizontalFixture) waitForState(checks ...stateCheck) (s *observedState) {
	f.Helper()
	f.WaitUntil(func() (err error) {
		s, err = f.checkState(checks)
		return err
	})
	return s
}

// assertStable stops the test if one of checks fails during the next two reconciles.
func (f *horizontalFixture) assertStable(checks ...stateCheck) {
	f.Helper()
	f.AssertHoldsUntil(f.HasReconciled(f.server, reconcileAgeGauge), f.hasState(checks...))
}

func (f *horizontalFixture) hasState(checks ...stateCheck) fixture.Check {
	return func() error {
		_, err := f.checkState(checks)
		return err
	}
}

func hasReplicas(expected int32) stateCheck {
	return func(s *observedState) error { return fixture.CheckEqual("replicas", s.replicas, expected) }
}

func hasDesiredReplicas(expected int32) stateCheck {
	return func(s *observedState) error {
		return fixture.CheckEqual("desiredReplicas", s.DesiredReplicas, expected)
	}
}

func hasTargets(expected string) stateCheck {
	return func(s *observedState) error { return fixture.CheckEqual("targets", s.Targets, expected) }
}

func hasNoConditions(s *observedState) error {
	return fixture.CheckEqual("conditions", len(s.Conditions), 0)
}

// hasCondition checks for a condition with reason whose message contains substring.
func hasCondition(reason, substring string) stateCheck {
	return func(s *observedState) error {
		for _, c := range s.Conditions {
			if c.Reason == reason {
				return fixture.CheckContains(reason, c.Message, substring)
			}
		}
		return fmt.Errorf("no condition has the reason %s", reason)
	}
}

func hasRule(expected v1alpha1.Rule) stateCheck {
	return func(s *observedState) error {
		if s.LastDecision == nil {
			return errors.New("status.lastDecision is not set")
		}
		return fixture.CheckEqual("rule", s.LastDecision.Rule, expected)
	}
}

// hasLeftOutPods checks that the first metric excluded count pods for reason.
func hasLeftOutPods(count int32, reason v1alpha1.LeftOutReason) stateCheck {
	return func(s *observedState) error {
		if s.LastDecision == nil || len(s.LastDecision.Metrics) == 0 || !slices.ContainsFunc(s.LastDecision.Metrics[0].LeftOut,
			func(group v1alpha1.LeftOutPods) bool { return group.Reason == reason && group.Count == count }) {
			return fmt.Errorf("expected %d pods in leftOut with reason %s", count, reason)
		}
		return nil
	}
}
