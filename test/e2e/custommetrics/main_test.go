// Package custommetrics tests scaling on application metrics against a real control plane.
package custommetrics

import (
	"context"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// shared is the cluster of most tests. Its server runs the bundled loop in mode own, and holds the APIServices of
// custom.metrics.k8s.io. No controller reconciles its HorizontalPodAutoscalers.
var shared struct {
	cluster *sandbox.Cluster
	server  *sandbox.Server
}

func TestMain(m *testing.M) {
	sandboxtest.Main(m, sandbox.Options{
		Nodes:       sandbox.NewNodeSpecs(2),
		Controllers: sandbox.ListWorkloadControllers(),
	}, func(ctx context.Context, cluster *sandbox.Cluster) (err error) {
		shared.cluster = cluster
		if shared.server, err = cluster.StartServer(ctx, buildServerOptions("api", "own")); err != nil {
			return err
		}
		return cluster.RegisterCustomMetricsAPIs(ctx, false)
	})
}

// buildServerOptions returns options for a server with the given modes and short intervals.
func buildServerOptions(customMetricsMode, horizontalMode string, flags ...string) sandbox.ServerOptions {
	return sandbox.ServerOptions{Flags: append([]string{
		"--custom-metrics=" + customMetricsMode,
		"--horizontal-autoscaling=" + horizontalMode,
		sandbox.KubeletAccountFlag,
		"--horizontal-pod-autoscaler-sync-period=2s",
		"--horizontal-pod-autoscaler-downscale-stabilization=2s",
	}, flags...)}
}
