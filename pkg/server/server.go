// Package server wires the components into one process: flags, clients, serving and health checks.
//
// With no feature enabled, the server only reads from the cluster.
package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/restclient" // Registers client-go's metrics.
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/version"
)

// Run serves until ctx is canceled, and then shuts down gracefully. options must be valid.
func Run(ctx context.Context, options *Options) error {
	klog.FromContext(ctx).Info("Starting Plimsoll", "version", version.String())
	var tasks sync.WaitGroup
	defer tasks.Wait()
	// Requests are still served during the shutdown delay, so the tasks outlive ctx.
	servingCtx, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	c, err := buildComponents(servingCtx, options)
	if err != nil {
		return err
	}
	apiServer, err := newAPIServer(options, c, ctx.Done())
	if err != nil {
		return err
	}
	for _, task := range c.tasks {
		tasks.Go(func() { task(servingCtx) })
	}
	if len(c.leaderTasks) > 0 {
		election, err := c.newElection(options.Lease)
		if err != nil {
			return err
		}
		// electionCtx derives from ctx, so the Lease is released before the shutdown delay.
		electionCtx, stopElection := context.WithCancel(ctx)
		defer stopElection()
		tasks.Go(func() { election.Run(electionCtx) })
	}
	if c.waitForCertificate != nil {
		if err := c.waitForCertificate(ctx); err != nil {
			return err
		}
	}
	return apiServer.PrepareRun().RunWithContext(ctx)
}

// buildComponents builds every component except the API server.
func buildComponents(ctx context.Context, options *Options) (*components, error) {
	var enabledFeatures []feature
	var writingFeatureFlag string
	inventoryOptions := inventory.Options{NodeSelector: options.NodeSelector}
	for _, f := range options.features {
		if flag := f.getEnablingFlag(); flag != "" {
			enabledFeatures, writingFeatureFlag = append(enabledFeatures, f), flag
			f.configureInventory(&inventoryOptions)
		}
	}
	c := &components{registry: legacyregistry.Registerer(), unauthenticatedHandlers: map[string]http.Handler{}}
	if err := c.buildClients(options.Kubeconfig, len(enabledFeatures) > 0); err != nil {
		return nil, err
	}
	if err := c.buildScrapePipeline(ctx, options, inventoryOptions, writingFeatureFlag); err != nil {
		return nil, err
	}
	c.tasks = append(c.tasks, c.tuneGC)
	if err := c.addAvailabilityMonitor(options.Lease); err != nil {
		return nil, err
	}
	c.registry.MustRegister(newStoreCollector(c.store))
	if err := c.registerFeatures(ctx, enabledFeatures); err != nil {
		return nil, err
	}
	return c, nil
}

// registerFeatures registers the features, after building c.autoscaling if any of them is an autoscaler.
func (c *components) registerFeatures(ctx context.Context, enabledFeatures []feature) (err error) {
	var periods []time.Duration
	for _, f := range enabledFeatures {
		if autoscaler, isAutoscaler := f.(autoscalerFeature); isAutoscaler {
			periods = append(periods, autoscaler.reconcilePeriod())
		}
	}
	if len(periods) > 0 {
		if c.autoscaling, err = newAutoscalingClients(ctx, c.restConfig, slices.Min(periods), c.registry); err != nil {
			return fmt.Errorf("creating the API clients for autoscaling: %w", err)
		}
	}
	for _, f := range enabledFeatures {
		if err := f.register(ctx, c); err != nil {
			return fmt.Errorf("setting up %s: %w", f.getEnablingFlag(), err)
		}
	}
	return nil
}
