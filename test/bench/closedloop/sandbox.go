package closedloop

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	namespace = "default"
	// Each variant has deploymentsPerVariant Deployments per trace, whose start offsets are spread over a sync period.
	deploymentsPerVariant = 3
	sandboxCPULimit       = 1
	sandboxWarmUp         = time.Minute
	sandboxDuration       = 6 * time.Minute
	sandboxReadyDelay     = (minReadyDelay + maxReadyDelay) / 2
)

// testDeployment is one Deployment with its autoscaler.
type testDeployment struct {
	name        string
	trace       trace
	variant     variant
	startOffset time.Duration
	timeline    []simulator.Snapshot
}

// RunInSandbox runs the step and rollout traces in real time against kube-controller-manager, and returns their
// scores together with the simulation's for the same period.
func RunInSandbox(ctx context.Context, config harness.Config) ([]*report.Result, error) {
	cluster, err := config.StartSandbox(ctx, sandbox.Options{
		Nodes:       sandbox.NewNodeSpecs(20),
		Kubelets:    fleet.Options{HousekeepingInterval: fleet.DefaultHousekeepingInterval(), ReadyAfter: sandboxReadyDelay},
		Controllers: sandbox.ListWorkloadControllers(sandbox.HPAController),
	})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	deployments := listTestDeployments()
	for _, s := range deployments {
		if err := s.createObjects(ctx, cluster); err != nil {
			return nil, err
		}
	}
	// Create the pods first, because the upstream server does not become ready without any.
	if err := startServers(ctx, cluster, config); err != nil {
		return nil, err
	}
	if err := procstats.Sleep(ctx, sandboxWarmUp); err != nil {
		return nil, err
	}
	if err := recordTimelines(ctx, cluster, deployments); err != nil {
		return nil, err
	}

	result := &report.Result{Name: "closedloop-real", Title: "Trace, environment, CPU limit"}
	for chunk := range slices.Chunk(deployments, deploymentsPerVariant*len(listVariants())) {
		t := chunk[0].trace
		measured := comparison{trace: t.name + ", sandbox", cpuLimit: sandboxCPULimit, scores: map[variant]score{}}
		for _, s := range chunk {
			measured.addRun(s.variant, s.timeline, deploymentsPerVariant)
		}
		measured.recordScores(result)
		simulateSandboxPeriod(t).recordScores(result)
	}
	return []*report.Result{result}, nil
}

func simulateSandboxPeriod(t trace) comparison {
	const seedCount = 100
	t.duration = changeAt + sandboxDuration
	c := comparison{trace: t.name + ", model", cpuLimit: sandboxCPULimit, scores: map[variant]score{}}
	for _, v := range listVariants() {
		for seed := range uint64(seedCount) {
			c.addRun(v, simulateTrace(t, sandboxCPULimit, v, FirstHeldOutSeed+seed)[changeAt/time.Second:], seedCount)
		}
	}
	return c
}

func startServers(ctx context.Context, cluster *sandbox.Cluster, config harness.Config) error {
	// The upstream controller has its own metrics server, so that it does not benefit from Plimsoll's extra scrapes.
	upstreamOptions := config.BuildServerOptions(report.Peer)
	if config.PeerPath == "" {
		upstreamOptions.Flags = append(upstreamOptions.Flags, "--extra-scrapes-per-node=0")
	}
	plimsollOptions := sandbox.ServerOptions{IsStandalone: true, Flags: []string{
		"--metric-resolution=15s", "--horizontal-autoscaling=own", "--kubelet-service-account=kube-system/metrics-server-kubelet",
	}}
	for _, options := range []sandbox.ServerOptions{upstreamOptions, plimsollOptions} {
		if _, err := cluster.StartServer(ctx, options); err != nil {
			return err
		}
	}
	return nil
}

func listTestDeployments() (deployments []*testDeployment) {
	for _, t := range listTraces() {
		if t.name != "step" && t.name != "rollout" {
			continue
		}
		for i, v := range listVariants() {
			for index := range deploymentsPerVariant {
				deployments = append(deployments, &testDeployment{
					name: fmt.Sprintf("%s-%d-%d", t.name, i, index), trace: t, variant: v, startOffset: time.Duration(index) * 15 * time.Second / deploymentsPerVariant,
				})
			}
		}
	}
	return deployments
}

func (s *testDeployment) computeDemand(t time.Duration) float64 {
	return float64(s.trace.replicas) * coresPerPod * s.trace.newDemandFunc(nil)(t)
}

func (s *testDeployment) createObjects(ctx context.Context, cluster *sandbox.Cluster) error {
	deployment := sandbox.NewDeployment(namespace, s.name, s.trace.replicas,
		sandbox.NewContainer("app", sandbox.NewResourceList("1", ""), sandbox.NewResourceList(fmt.Sprint(sandboxCPULimit), "")))
	deployment.Annotations = map[string]string{fleet.CPUDemand: fmt.Sprintf("%.3f", s.computeDemand(0))}
	if _, err := cluster.Client.AppsV1().Deployments(namespace).Create(ctx, deployment, metav1.CreateOptions{}); err != nil {
		return err
	}
	autoscaler := v1alpha1.HorizontalAutoscaler{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.name},
		Spec:       *s.variant.buildSpec(s.trace),
	}
	autoscaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: s.name}
	if s.variant == upstreamVariant {
		autoscaler.TypeMeta = metav1.TypeMeta{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"}
	}
	manifest, err := json.Marshal(autoscaler)
	if err != nil {
		return err
	}
	return cluster.Apply(ctx, manifest)
}

func (s *testDeployment) startTrace(ctx context.Context, cluster *sandbox.Cluster) error {
	patch := fmt.Sprintf(`{"metadata":{"annotations":{%q:"%.3f"}}}`, fleet.CPUDemand, s.computeDemand(s.trace.duration))
	if s.trace.hasRollout {
		patch = `{"spec":{"template":{"metadata":{"labels":{"release":"next"}}}}}`
	}
	_, err := cluster.Client.AppsV1().Deployments(namespace).Patch(ctx, s.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// recordTimelines starts each Deployment's trace at its startOffset, and then records its state once per second.
func recordTimelines(ctx context.Context, cluster *sandbox.Cluster, deployments []*testDeployment) error {
	start := time.Now()
	for elapsed := time.Duration(0); elapsed < sandboxDuration+15*time.Second; elapsed += time.Second {
		time.Sleep(time.Until(start.Add(elapsed)))
		list, err := cluster.Client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, s := range deployments {
			if elapsed == s.startOffset {
				if err := s.startTrace(ctx, cluster); err != nil {
					return err
				}
			}
			for _, d := range list.Items {
				if d.Name == s.name && elapsed >= s.startOffset && elapsed < s.startOffset+sandboxDuration {
					s.timeline = append(s.timeline, simulator.Snapshot{
						Demand: s.computeDemand(s.trace.duration), Capacity: float64(d.Status.ReadyReplicas) * sandboxCPULimit,
						Replicas: *d.Spec.Replicas, Pods: d.Status.Replicas,
					})
				}
			}
		}
	}
	return nil
}
