package vpa

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/autovpa"
)

// RunAutoVPA maintains the autoscalers of labeled namespaces until ctx is canceled. Only the leader calls it, and Run
// must be running.
func (c *Controller) RunAutoVPA(ctx context.Context) {
	if !cache.WaitForCacheSync(ctx.Done(), c.hasSynced.Load) {
		return
	}
	c.config.Recoverer.RunWithRestart(ctx, func(ctx context.Context) {
		autovpa.Run(ctx, autovpa.Config{
			Client: c.config.Client, DynamicClient: c.config.DynamicClient, Workloads: c.config.Workloads, VPAs: c.vpas,
			IncludesNamespace: c.config.Options.Namespaces.Includes, Recoverer: c.config.Recoverer,
		})
	})
}
