package horizontal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	metrics "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const testCaseCount = 500

// Each controller has its own Deployment per test case. Both select the same pods, which no controller replaces.
const plimsollSuffix, upstreamSuffix = "-plimsoll", "-upstream"

// knownDifference is a difference from upstream that docs/horizontal-autoscaling.md lists.
type knownDifference struct {
	name string
	// isMatch reports whether the difference applies to tc and can explain the two outcomes.
	isMatch func(tc *testCase, actual, upstream outcome) bool
}

func listKnownDifferences() []knownDifference {
	isReady := func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
	}
	hasSucceeded := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }
	return []knownDifference{
		{"a new autoscaler with minReplicas 0 is not paused at zero replicas", func(tc *testCase, actual, upstream outcome) bool {
			return tc.hasZeroMinReplicas() && strings.Contains(upstream.conditions, "/ScalingDisabled") && !strings.Contains(actual.conditions, "/ScalingDisabled")
		}},
		{"a Value target multiplies the replicas if no pod is ready", func(tc *testCase, actual, upstream outcome) bool {
			return tc.hasMetric("type: Value") && !slices.ContainsFunc(tc.pods, isReady) &&
				actual.currentMetrics == upstream.currentMetrics && actual.resultingReplicas >= upstream.resultingReplicas
		}},
		{"Succeeded pods are ignored", func(tc *testCase, actual, upstream outcome) bool {
			// An adapter may still report a value for such a pod, which upstream includes in the mean.
			return slices.ContainsFunc(tc.pods, hasSucceeded) && (actual.currentMetrics == upstream.currentMetrics || tc.hasMetric("type: Pods"))
		}},
		{"unready, absent, terminating and surge pods cause no scale-down", func(tc *testCase, actual, upstream outcome) bool {
			return (tc.hasPodFault || len(tc.pods) != int(actual.currentReplicas)) && actual.currentMetrics == upstream.currentMetrics &&
				upstream.resultingReplicas <= actual.resultingReplicas && actual.resultingReplicas <= actual.currentReplicas
		}},
	}
}

func TestDecisionsMatchUpstreamController(t *testing.T) {
	t.Parallel()
	testCases := make([]*testCase, testCaseCount)
	for seed := range testCases {
		testCases[seed] = newTestCase(uint64(seed))
	}
	f := startSeededCluster(t, testCases)
	// Each autoscaler is reconciled once, and that reconcile may scale down.
	flags := []string{
		"--horizontal-pod-autoscaler-sync-period=1h",
		"--horizontal-pod-autoscaler-downscale-stabilization=0s",
		"--horizontal-pod-autoscaler-cpu-initialization-period=" + initializationPeriod.String(),
	}

	server := sandboxtest.StartServer(t, f.Cluster, buildServerOptions("all", append(flags, "--metric-resolution=5s")...))
	waitForUsage(f, testCases)
	actual := collectFirstOutcomes(f, testCases, plimsollSuffix)
	server.Kill()

	f.RequireNoError(f.NewResourceClient(hpaKind).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	sandboxtest.StartServer(t, f.Cluster, sandbox.ServerOptions{Flags: []string{"--metric-resolution=5s"}})
	waitForUsage(f, testCases)
	f.RequireNoError(f.Cluster.StartControllerManager(t.Context(), []string{sandbox.HPAController}, flags...))
	expected := collectFirstOutcomes(f, testCases, upstreamSuffix)

	var allOutcomes strings.Builder
	differences, countByDifference := listKnownDifferences(), map[string]int{}
	for _, tc := range testCases {
		name := tc.deployment.Name
		if allOutcomes.WriteString(expected[name].conditions); actual[name] == expected[name] {
			continue
		}
		if index := slices.IndexFunc(differences, func(d knownDifference) bool { return d.isMatch(tc, actual[name], expected[name]) }); index >= 0 {
			countByDifference[differences[index].name]++
		} else {
			t.Errorf("test case %s, %s:\nactual:   %+v\nupstream: %+v", name, tc.spec, actual[name], expected[name])
		}
	}
	for _, difference := range differences {
		if count := countByDifference[difference.name]; count == 0 {
			t.Errorf("no test case differs because %s", difference.name)
		} else {
			t.Logf("%d test cases differ because %s", count, difference.name)
		}
	}
	for reason := range strings.FieldsSeq(`SucceededRescale ReadyForNewScale ScaleUpStabilized ScaleDownStabilized ScalingDisabled
		FailedGetResourceMetric FailedGetContainerResourceMetric FailedGetPodsMetric FailedGetObjectMetric FailedGetExternalMetric
		DesiredWithinRange TooFewReplicas TooManyReplicas ScaleUpLimit ScaleDownLimit ScaledToZero NotScaledToZero`) {
		if count := strings.Count(allOutcomes.String(), "/"+reason); count == 0 {
			t.Errorf("no test case results in %s", reason)
		} else {
			t.Logf("%d test cases result in %s", count, reason)
		}
	}
}

// startSeededCluster starts a cluster that contains the objects of testCases and runs no controller.
func startSeededCluster(t *testing.T, testCases []*testCase) *horizontalFixture {
	t.Helper()
	var objects []runtime.Object
	for _, tc := range testCases {
		for _, suffix := range []string{plimsollSuffix, upstreamSuffix} {
			clone := tc.deployment.DeepCopy()
			clone.Name += suffix
			// Seeded objects are not validated, but a write of /scale is.
			clone.Spec.Template.Spec = corev1.PodSpec{Containers: clone.Spec.Template.Spec.Containers}
			objects = append(objects, clone)
		}
		for _, pod := range tc.pods {
			objects = append(objects, pod)
		}
	}
	cluster := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(testCaseNodeCount), RBAC: newModeAllRBAC("base/crds.yaml"), Seed: slices.Values(objects)})
	adapter, err := startAdapter(t.Context(), cluster)
	sandboxtest.RequireNoError(t, err)
	for _, tc := range testCases {
		for metric, samples := range tc.adapterSamples {
			adapter.setSamples(metav1.NamespaceDefault, metric, samples...)
		}
	}
	return &horizontalFixture{Fixture: fixture.NewInNamespace(t, cluster, metav1.NamespaceDefault), targetKind: deploymentKind, autoscalerKind: hpaKind}
}

func waitForUsage(f *horizontalFixture, testCases []*testCase) {
	f.Helper()
	runningPodCount := 0
	for _, tc := range testCases {
		for _, pod := range tc.pods {
			if pod.Status.Phase == corev1.PodRunning && f.Cluster.Fleet.Node(pod.Spec.NodeName) != nil {
				runningPodCount++
			}
		}
	}
	client := metrics.NewForConfigOrDie(f.Cluster.Config).PodMetricses(f.Namespace)
	f.WaitUntil(func() error {
		list, err := client.List(f.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		return fixture.CheckEqual("pods with usage", len(list.Items), runningPodCount)
	})
}

// collectFirstOutcomes creates an HPA for each Deployment whose name ends in suffix. It returns the outcomes by test
// case name.
func collectFirstOutcomes(f *horizontalFixture, testCases []*testCase, suffix string) map[string]outcome {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), 3*sandboxtest.WaitTimeout)
	defer cancel()
	autoscalers := f.Cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(f.Namespace)
	before, err := autoscalers.List(ctx, metav1.ListOptions{})
	f.RequireNoError(err)
	watchOptions := metav1.ListOptions{ResourceVersion: before.ResourceVersion}
	statusChanges, err := autoscalers.Watch(ctx, watchOptions)
	f.RequireNoError(err)
	replicaChanges, err := f.Cluster.Client.AppsV1().Deployments(f.Namespace).Watch(ctx, watchOptions)
	f.RequireNoError(err)

	var creators errgroup.Group
	creators.Go(func() error {
		for _, tc := range testCases {
			clone := f.withName(tc.deployment.Name + suffix)
			if _, err := clone.TryCreate(hpaKind, clone.newAutoscaler(tc.spec), metav1.CreateOptions{}); err != nil {
				cancel()
				return err
			}
		}
		return nil
	})

	statuses, replicaCounts, outcomes := map[string]*autoscalingv2.HorizontalPodAutoscalerStatus{}, map[string]int32{}, map[string]outcome{}
	for len(outcomes) < len(testCases) {
		var event watch.Event
		select {
		case event = <-statusChanges.ResultChan():
		case event = <-replicaChanges.ResultChan():
		}
		var name string
		switch object := event.Object.(type) {
		case *autoscalingv2.HorizontalPodAutoscaler:
			// ScaledToZero is written alone, before the scale and the decision's status.
			isDecision := slices.ContainsFunc(object.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
				return c.Type != autoscalingv2.ScaledToZero
			})
			if name = object.Name; statuses[name] == nil && isDecision {
				statuses[name] = &object.Status
			}
		case *appsv1.Deployment:
			name = object.Name
			if _, isRecorded := replicaCounts[name]; !isRecorded {
				replicaCounts[name] = *object.Spec.Replicas
			}
		default:
			f.Fatalf("a watch closed after %d outcomes: %v, %v", len(outcomes), event.Object, creators.Wait())
		}
		name, hasSuffix := strings.CutSuffix(name, suffix)
		replicas, isScaled := replicaCounts[name+suffix]
		if status := statuses[name+suffix]; hasSuffix && status != nil && outcomes[name] == (outcome{}) && (isScaled || status.LastScaleTime == nil) {
			outcomes[name] = newOutcome(status, replicas, isScaled)
		}
	}
	f.RequireNoError(creators.Wait())
	return outcomes
}

// outcome is an HPA's first status and first scale write.
type outcome struct {
	currentReplicas, desiredReplicas, resultingReplicas int32
	conditions, currentMetrics                          string
}

// newOutcome omits the conditions ScaledUp and ScaledDown, which upstream does not have.
func newOutcome(status *autoscalingv2.HorizontalPodAutoscalerStatus, replicas int32, isScaled bool) outcome {
	if !isScaled {
		replicas = status.CurrentReplicas
	}
	var conditions []string
	for _, c := range status.Conditions {
		if c.Type != v1alpha1.ScaledUp && c.Type != v1alpha1.ScaledDown {
			conditions = append(conditions, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
		}
	}
	slices.Sort(conditions)
	values, _ := json.Marshal(status.CurrentMetrics)
	return outcome{
		currentReplicas: status.CurrentReplicas, desiredReplicas: status.DesiredReplicas, resultingReplicas: replicas,
		conditions: strings.Join(conditions, " "), currentMetrics: string(values),
	}
}
