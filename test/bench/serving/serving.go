// Package serving measures a metrics server's cost of startup, scraping and serving requests.
package serving

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

// environment is a case's sandbox, and the servers that run in it.
type environment struct {
	benchCase benchCase
	config    harness.Config
	cluster   *sandbox.Cluster
	result    *report.Result
	// runs holds the running servers.
	runs []*serverRun
	// The numbers of pod updates and pod replacements so far. Pods are changed in index order.
	updatedPodCount, replacedPodCount int
	// verificationErr accumulates incorrect responses, which do not abort their run.
	verificationErr error
}

// getPodName returns the current name of pod i.
func (env *environment) getPodName(i int) types.NamespacedName {
	return env.benchCase.shape.GetPodName(i, env.getPodGeneration(i))
}

func (env *environment) getPodGeneration(i int) int {
	return (env.replacedPodCount + env.benchCase.shape.PodCount() - 1 - i) / env.benchCase.shape.PodCount()
}

// RunFullSuite takes all measurements of a typical cluster once. It modifies its sandbox, so each run needs a new one.
func RunFullSuite(ctx context.Context, config harness.Config, nodeCount, podsPerNode int) ([]*report.Result, error) {
	environments, err := startEnvironments(ctx, config, newTypicalCase(nodeCount, podsPerNode, fullSuite))
	defer closeEnvironments(environments)
	if err != nil {
		return nil, err
	}
	return runOnce(ctx, config, environments)
}

// MeasureHeadlines returns the medians of the headline metrics in a typical cluster.
func MeasureHeadlines(ctx context.Context, config harness.Config, nodeCount, podsPerNode int) ([]*report.Result, error) {
	return repeatCases(ctx, config, newTypicalCase(nodeCount, podsPerNode, headlineSuite))
}

// MeasureShapes returns the medians of the headline metrics in small and atypical clusters.
func MeasureShapes(ctx context.Context, config harness.Config) ([]*report.Result, error) {
	return repeatCases(ctx, config, listShapeCases()...)
}

// MeasureGrowth measures Plimsoll alone with nodeCount nodes of 4 pods, and then with ten times as many.
func MeasureGrowth(ctx context.Context, config harness.Config, nodeCount int) (results []*report.Result, _ error) {
	config.PeerPath = ""
	for i, count := range []int{nodeCount, 10 * nodeCount} {
		c := newTypicalCase(count, 4, growthSuite)
		c.name = fmt.Sprintf("growth-%d", i+1)
		caseResults, err := repeatCases(ctx, config, c)
		if results = append(results, caseResults...); err != nil {
			return results, err
		}
	}
	return results, nil
}

// repeatCases starts one sandbox for each case, and new servers in it for each run.
func repeatCases(ctx context.Context, config harness.Config, cases ...benchCase) ([]*report.Result, error) {
	environments, err := startEnvironments(ctx, config, cases...)
	defer closeEnvironments(environments)
	if err != nil {
		return nil, err
	}
	return config.RepeatRuns(func(config harness.Config) ([]*report.Result, error) { return runOnce(ctx, config, environments) })
}

// startEnvironments starts a sandbox for each case. On error, it also returns those that have started.
func startEnvironments(ctx context.Context, config harness.Config, cases ...benchCase) (environments []*environment, _ error) {
	for _, c := range cases {
		options := c.shape.BuildSandboxOptions()
		options.RBAC, options.Kubelets.HasSharedPort = sandbox.UpstreamRBAC, c.suite == growthSuite
		cluster, err := config.StartSandbox(ctx, options)
		if err != nil {
			return environments, err
		}
		environments = append(environments, &environment{benchCase: c, config: config, cluster: cluster})
	}
	return environments, nil
}

func closeEnvironments(environments []*environment) {
	for _, env := range environments {
		env.cluster.Close()
	}
}

// runOnce measures each server once in each environment: side by side or, above maxSideBySidePods, one after the other.
// On error, results holds the measurements taken so far.
func runOnce(ctx context.Context, config harness.Config, environments []*environment) (results []*report.Result, err error) {
	variants := config.ListVariants()
	concurrentServerCount := len(variants)
	for _, env := range environments {
		c := env.benchCase
		env.result = &report.Result{Name: c.name, Title: c.title, NodeCount: c.shape.NodeCount, PodCount: c.shape.PodCount()}
		results = append(results, env.result)
		if c.shape.PodCount() > maxSideBySidePods {
			concurrentServerCount = 1
		}
	}
	for group := range slices.Chunk(variants, concurrentServerCount) {
		if err = runServers(ctx, environments, group); err != nil {
			break
		}
	}
	for _, env := range environments {
		err = errors.Join(err, env.verificationErr)
	}
	return results, err
}

// runServers starts variants in each environment. It runs the startup and idle phases of all environments concurrently, and
// their load phases one at a time.
func runServers(ctx context.Context, environments []*environment, variants []report.Variant) error {
	idleGroup, idleCtx := errgroup.WithContext(ctx)
	for _, env := range environments {
		defer env.stopServers()
		idleGroup.Go(func() error { return env.runPhases(idleCtx, env.listIdlePhases(variants)) })
	}
	if err := idleGroup.Wait(); err != nil {
		return err
	}
	for _, env := range environments {
		if err := env.runPhases(ctx, env.listLoadPhases()); err != nil {
			return err
		}
	}
	return nil
}

func (env *environment) stopServers() {
	for _, r := range env.runs {
		r.server.Kill()
	}
	env.runs = nil
}
