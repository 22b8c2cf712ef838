// Package horizontal tests the horizontal autoscaling controller against a real control plane.
package horizontal

import (
	"context"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	syncPeriod        = 2 * time.Second
	reconcileAgeGauge = "plimsoll_horizontal_oldest_decision_age_seconds"
	runningGauge      = "plimsoll_horizontal_running"
)

// shared is the cluster of most tests. Its server runs in mode own, with the default installation's RBAC permissions.
var shared struct {
	cluster *sandbox.Cluster
	server  *sandbox.Server
	adapter *fakeAdapter
}

func TestMain(m *testing.M) {
	sandboxtest.Main(m, sandbox.Options{
		Nodes:          sandbox.NewNodeSpecs(3),
		Controllers:    sandbox.ListWorkloadControllers(),
		APIServerFlags: []string{"--audit-policy-file=testdata/audit-policy.yaml", "--audit-log-path=-"},
	}, func(ctx context.Context, cluster *sandbox.Cluster) (err error) {
		shared.cluster = cluster
		if shared.adapter, err = startAdapter(ctx, cluster); err != nil {
			return err
		}
		shared.server, err = cluster.StartServer(ctx, buildServerOptions("own"))
		return err
	})
}

// buildServerOptions returns options for a server with --horizontal-autoscaling=mode and short intervals.
func buildServerOptions(mode string, flags ...string) sandbox.ServerOptions {
	return sandbox.ServerOptions{Flags: append([]string{
		"--horizontal-autoscaling=" + mode,
		sandbox.KubeletAccountFlag,
		"--metric-resolution=1s",
		"--horizontal-pod-autoscaler-sync-period=" + syncPeriod.String(),
		"--horizontal-pod-autoscaler-downscale-stabilization=2s",
	}, flags...)}
}

func newModeAllRBAC(extraManifests ...string) sandbox.RBAC {
	return sandbox.RBACFromManifests(append(extraManifests, "components.yaml", "features/horizontal-all/rbac-horizontal-all.yaml")...)
}
