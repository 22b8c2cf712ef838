// Package vertical measures the cost of vertical autoscaling, by running one server with it and one without it in
// the same sandbox.
package vertical

import (
	"context"
	"fmt"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/population"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

const (
	podsPerNode = 50
	runTimeout  = 30 * time.Minute
)

// Options sets the size of the benchmark.
type Options struct {
	// AutoscalerCount is the number of VerticalPodAutoscalers, each with a Deployment of Replicas pods.
	AutoscalerCount, Replicas int
	// ReviewCount is the number of admission reviews to time.
	ReviewCount int
}

// Validate returns an error unless all counts are positive and the pods fill a whole number of nodes.
func (o Options) Validate() error {
	if min(o.AutoscalerCount, o.Replicas, o.ReviewCount) < 1 || o.AutoscalerCount*o.Replicas%podsPerNode != 0 {
		return fmt.Errorf("-autoscalers, -replicas and -reviews must be positive, and -autoscalers times -replicas a multiple of %d", podsPerNode)
	}
	return nil
}

type benchmark struct {
	config                        harness.Config
	options                       Options
	shape                         population.Shape
	cluster                       *sandbox.Cluster
	enabledServer, disabledServer *sandbox.Server
	result                        *report.Result
}

// Run measures startup, steady state, admission latency and reaction time. On error, the result holds the
// measurements taken so far.
func Run(ctx context.Context, config harness.Config, options Options) (_ []*report.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()

	b := &benchmark{config: config, options: options, shape: population.Shape{
		NodeCount: options.AutoscalerCount * options.Replicas / podsPerNode, PodsPerNode: podsPerNode, PodsPerApp: options.Replicas, HasWorkloads: true,
	}}
	b.result = &report.Result{
		Name:  fmt.Sprintf("vertical-%d", options.AutoscalerCount),
		Title: report.FormatNumber(float64(options.AutoscalerCount)) + " autoscalers, " + harness.FormatClusterSize(b.shape.NodeCount, b.shape.PodCount()),
	}
	sandboxOptions := b.shape.BuildSandboxOptions(b.yieldObjects)
	sandboxOptions.RBAC = sandbox.RBACFromManifests("base/crds.yaml", "components.yaml", "features/vertical-recommend/crds.yaml",
		"features/vertical-recommend/rbac-vertical.yaml", "features/vertical-apply/rbac-vertical-apply.yaml")
	if b.cluster, err = config.StartSandbox(ctx, sandboxOptions); err != nil {
		return nil, err
	}
	defer b.cluster.Close()

	for _, runStep := range []func(context.Context) error{b.startServers, b.measureSteadyState, b.measureAdmission, b.measureReaction, b.measurePeakMemory} {
		if err = runStep(ctx); err != nil {
			break
		}
	}
	return []*report.Result{b.result}, err
}

func (b *benchmark) recordValue(name string, unit report.Unit, value float64) {
	b.result.Record(report.Plimsoll, report.Metric{Name: name, Unit: unit}, value)
}
