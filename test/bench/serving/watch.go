package serving

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

// measureWatches measures the server's CPU with 1 and with 100 watchers of all pods.
func (r *serverRun) measureWatches(ctx context.Context) error {
	for _, watcherCount := range []int{1, 100} {
		w, err := r.measureWithWatchers(ctx, watcherCount)
		if err != nil {
			return err
		}
		r.recordValue(report.Metric{Name: fmt.Sprintf("CPU while all pods are watched by %d", watcherCount), Unit: report.Cores}, w.load.Cores)
	}
	return nil
}

func (r *serverRun) measureWithWatchers(ctx context.Context, watcherCount int) (windowStats, error) {
	watchCtx, stop := context.WithCancel(ctx)
	defer stop()
	var readers errgroup.Group
	for range watcherCount {
		events, err := r.directClient.Open(watchCtx, harness.Request{Path: allPodsPath + "?watch=true&sendInitialEvents=false&resourceVersionMatch=NotOlderThan"})
		if err != nil {
			return windowStats{}, err
		}
		readers.Go(func() error {
			defer events.Close()
			// A watch that was closed or received no events would understate the cost.
			if size, err := io.Copy(io.Discard, events); watchCtx.Err() == nil || size == 0 {
				return errors.Join(fmt.Errorf("a watch was idle or ended early, after %d bytes", size), err)
			}
			return nil
		})
	}
	stats, err := r.env.measureWindow(ctx, fmt.Sprintf("watchers-%d", watcherCount), harness.Resolution)
	stop()
	return stats[r], errors.Join(err, readers.Wait())
}
