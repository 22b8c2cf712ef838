package horizontal

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// Pods request 500m, so initialDemand puts 4 pods at the target utilization and doubledDemand puts 8.
const initialDemand, doubledDemand = "1", "2"

// MeasureReactionTime doubles the CPU demand of 40 Deployments at random times, and measures the time until they are
// scaled.
func MeasureReactionTime(ctx context.Context, config harness.Config) ([]*report.Result, error) {
	return reactionScenario{
		name:         "reaction",
		variants:     config.ListVariants(),
		startCluster: startCPUCluster,
		newDeployment: func(index int) *appsv1.Deployment {
			deployment := sandbox.NewDeployment(metav1.NamespaceDefault, formatDeploymentName(index), initialReplicas, sandbox.NewContainer("app", sandbox.NewResourceList("500m", ""), nil))
			deployment.Annotations = map[string]string{fleet.CPUDemand: initialDemand}
			return deployment
		},
		startServers: startCPUServer,
		newHPA: func(_ report.Variant, target types.NamespacedName) *autoscalingv2.HorizontalPodAutoscaler {
			return newHPA(target)
		},
		loadAnnotation: fleet.CPUDemand,
		doubledLoad:    doubledDemand,
		// This is long enough for both servers to serve all pods, and for no container to count as new.
		warmUpPeriod:     3 * harness.Resolution,
		steadyPeriod:     2 * harness.Resolution,
		firstChangeGoal:  report.Metric{Target: report.Ratio{Numerator: 9, Denominator: 20}, IsHeadline: true},
		expectedTimeGoal: report.Metric{Target: report.Ratio{Numerator: 31, Denominator: 50}, IsHeadline: true},
		recordScrapes: func(r *reactionRun, result *report.Result) {
			result.Record(r.variant, report.Metric{Name: "Requests to a kubelet per resolution, steady load", Unit: report.KubeletRequests, Limit: new(2.0)}, r.steadyRequestRate)
			result.Record(r.variant, report.Metric{Name: "Requests to a kubelet per resolution, scaling out", Unit: report.KubeletRequests}, r.scalingRequestRate)
		},
	}.measure(ctx, config)
}

func startCPUCluster(ctx context.Context, config harness.Config, variant report.Variant) (*sandbox.Cluster, error) {
	options := buildSandboxOptions(variant)
	if variant == report.Peer {
		options.RBAC = sandbox.UpstreamRBAC
	}
	return config.StartSandbox(ctx, options)
}

func startCPUServer(ctx context.Context, config harness.Config, cluster *sandbox.Cluster, variant report.Variant) error {
	options := config.BuildServerOptions(variant)
	if variant == report.Plimsoll {
		options = config.BuildServerOptions(variant, "--horizontal-autoscaling=own", kubeletAccountFlag)
	}
	_, err := cluster.StartServer(ctx, options)
	return err
}
