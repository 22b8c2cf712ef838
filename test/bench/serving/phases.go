package serving

import (
	"context"
	"fmt"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

// phaseTimeout is far longer than any phase takes with 5,000 nodes on two cores, excluding its measurement window.
const phaseTimeout = 10 * time.Minute

type phase struct {
	name string
	run  func(context.Context) error
}

// listIdlePhases starts the servers of a case one at a time, because a start-up can saturate the machine.
func (env *environment) listIdlePhases(variants []report.Variant) (phases []phase) {
	for _, variant := range variants {
		phases = append(phases, phase{"starting " + variant.Label(), func(ctx context.Context) error {
			r := &serverRun{env: env, variant: variant}
			if err := r.launchServer(ctx); err != nil {
				return err
			}
			env.runs = append(env.runs, r)
			return r.measureStartup(ctx)
		}})
	}
	warmUp := func(ctx context.Context) error { return procstats.Sleep(ctx, harness.Resolution) }
	return append(phases, phase{"warming up", warmUp}, phase{"only scraping", env.measureScraping})
}

// listLoadPhases starts with the lists of all pods, so that peak memory covers nothing else, and ends with the
// phases that modify the cluster.
func (env *environment) listLoadPhases() (phases []phase) {
	for _, r := range env.runs {
		phases = append(phases, phase{"verifying " + r.variant.Label(), r.verifyResponses})
		if env.benchCase.suite == fullSuite {
			phases = append(phases, phase{"8 clients listing from " + r.variant.Label(), r.measureConcurrentLists})
		}
	}
	if env.benchCase.suite == growthSuite {
		return phases
	}
	phases = append(phases, phase{"timing queries", env.measureQueries})
	if env.benchCase.isLarge() {
		phases = append(phases, phase{"timing HPA queries", env.measureHPAQueryCPU})
	}
	for _, r := range env.runs {
		if r.profiler.IsEnabled() {
			phases = append(phases, phase{"profiling requests", r.profileQueries})
		}
		if env.benchCase.hasWatchers && r.variant == report.Plimsoll {
			phases = append(phases, phase{"serving watches", r.measureWatches})
		}
	}
	if env.benchCase.suite == fullSuite {
		phases = append(phases, phase{"updating pods", env.measurePodUpdates}, phase{"replacing pods", env.measurePodChurn})
	}
	return phases
}

// findProfiler returns Plimsoll's profiler, or a disabled one while only the peer runs.
func (env *environment) findProfiler() harness.Profiler {
	for _, r := range env.runs {
		if r.variant == report.Plimsoll {
			return r.profiler
		}
	}
	return harness.Profiler{}
}

func (env *environment) runPhases(ctx context.Context, phases []phase) error {
	for _, p := range phases {
		step := env.benchCase.title + ": " + p.name
		env.config.ReportProgress(step)
		ctx, cancel := context.WithTimeout(ctx, phaseTimeout+env.config.Window)
		err := p.run(ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}
