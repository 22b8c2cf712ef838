package serving

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

const (
	// sampleSize is the number of pods that are probed. Repeatedly listing all pods would slow the startup being
	// timed.
	sampleSize    = 1000
	probeInterval = 500 * time.Millisecond
	// startupWindow is the period after a server's first kubelet request in which it may scrape more often than usual.
	// It is just under three resolutions, so that neither it nor the next window starts during the peer's scrape
	// batch.
	startupWindow = 3*harness.Resolution - time.Second
)

// measureStartup measures the server until it serves 99% of pods and startupWindow has elapsed.
func (r *serverRun) measureStartup(ctx context.Context) error {
	var (
		timeUntilServed, cpuUntilServed time.Duration
		requestsPerNode                 float64
	)
	apiServerCPU, err := procstats.MeasureCPUTime(r.env.cluster.APIServer().PID(), func() error {
		steps, ctx := errgroup.WithContext(ctx)
		steps.Go(func() (err error) {
			if timeUntilServed, err = r.waitUntilServed(ctx); err == nil {
				cpuUntilServed, err = procstats.ReadCPUTime(r.server.PID())
			}
			return err
		})
		steps.Go(func() (err error) { requestsPerNode, err = r.countStartupRequests(ctx); return err })
		steps.Go(func() error { return r.server.WaitUntilReady(ctx) })
		steps.Go(func() error { return r.profileStartup(ctx) })
		return steps.Wait()
	})
	if err != nil {
		return err
	}
	memory, err := procstats.ReadMemory(r.server.PID())
	if err != nil {
		return err
	}
	r.recordValue(r.env.benchCase.newHeadlineMetric("Server CPU until 99% of pods are served", report.Seconds, report.Ratio{Numerator: 2, Denominator: 3}), cpuUntilServed.Seconds())
	r.recordValue(report.Metric{Name: "Start until 99% of pods are served", Unit: report.Seconds}, timeUntilServed.Seconds())
	r.recordValue(report.Metric{Name: "Start-up: kube-apiserver's CPU time", Unit: report.Seconds}, apiServerCPU.Seconds())
	r.recordValue(report.Metric{Name: "Start-up: peak memory", Unit: report.Bytes}, float64(memory.Peak))
	r.recordValue(report.Metric{Name: fmt.Sprintf("Requests to a kubelet in the first %.0f s", startupWindow.Seconds()), Unit: report.KubeletRequests}, requestsPerNode)
	return nil
}

// waitUntilServed returns the time from process start until the server was ready and had served 99% of the probed
// pods.
func (r *serverRun) waitUntilServed(ctx context.Context) (time.Duration, error) {
	if err := r.waitForPath(ctx, "/readyz"); err != nil {
		return 0, err
	}
	pending := rand.New(rand.NewPCG(1, 1)).Perm(r.env.benchCase.shape.PodCount())[:min(sampleSize, r.env.benchCase.shape.PodCount())]
	maxMissing := len(pending) / 100
	for {
		// Each round stops once more than maxMissing pods are missing, so polling costs the server only a few requests per second.
		var missing []int
		for len(pending) > 0 && len(missing) <= maxMissing {
			err := r.directClient.Drain(ctx, harness.Request{Path: r.buildPodPath(pending[0])})
			if errors.Is(err, harness.ErrNotFound) {
				missing = append(missing, pending[0])
			} else if err != nil {
				return 0, err
			}
			pending = pending[1:]
		}
		if len(missing) <= maxMissing {
			return time.Since(r.server.StartTime), nil
		}
		pending = append(missing, pending...)
		if err := procstats.Sleep(ctx, probeInterval); err != nil {
			return 0, fmt.Errorf("%w; end of the server log:\n%s", err, r.server.ReadLogTail())
		}
	}
}

func (r *serverRun) waitForPath(ctx context.Context, path string) error {
	return r.server.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := r.server.Get(ctx, path)
		return err
	})
}

func (r *serverRun) countStartupRequests(ctx context.Context) (float64, error) {
	requestCounter := harness.NewServerRequestCounter(r.env.cluster, r.server)
	err := r.server.WaitUntil(ctx, func(context.Context) error {
		if requestCounter.RequestsPerNode() == 0 {
			return errors.New("no kubelet has received a request")
		}
		return nil
	})
	if err == nil {
		err = procstats.Sleep(ctx, startupWindow)
	}
	return requestCounter.RequestsPerNode(), err
}

func (r *serverRun) profileStartup(ctx context.Context) error {
	if !r.profiler.IsEnabled() {
		return nil
	}
	if err := r.waitForPath(ctx, "/debug/pprof/"); err != nil {
		return err
	}
	return r.profiler.ProfileDuring(ctx, "start-up", 2*harness.Resolution, func() error { return nil })
}
