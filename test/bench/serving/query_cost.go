package serving

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

const (
	batchesPerQuery = 5
	// batchDuration is long relative to the scheduler tick, by which a running thread's CPU accounting may lag.
	batchDuration   = 150 * time.Millisecond
	profileDuration = 3 * time.Second
)

// queryTiming holds the batches of one query on one server.
type queryTiming struct {
	run          *serverRun
	query        query
	batches      []batch
	requestCount int
}

// measureQueries times each query in short batches that alternate between the servers, so that a change in the
// machine's speed affects both. The median batch excludes outliers caused by scrapes or garbage collection.
func (env *environment) measureQueries(ctx context.Context) error {
	var timings []*queryTiming
	for _, r := range env.runs {
		queries, err := r.listQueries(ctx)
		if err != nil {
			return err
		}
		for _, q := range queries {
			// Insert after the other server's timing of the same query, if there is one.
			index := slices.IndexFunc(timings, func(t *queryTiming) bool { return t.query.name == q.name }) + 1
			timings = slices.Insert(timings, cmp.Or(index, len(timings)), &queryTiming{run: r, query: q})
		}
	}
	for range batchesPerQuery {
		if err := addBatches(ctx, timings); err != nil {
			return err
		}
	}
	for _, t := range timings {
		t.recordMedians()
	}
	return nil
}

func addBatches(ctx context.Context, timings []*queryTiming) error {
	for _, t := range timings {
		b, err := t.run.runBatch(ctx, t.query, t.requestCount, batchDuration)
		if err != nil {
			return err
		}
		t.batches, t.requestCount = append(t.batches, b), t.requestCount+b.requestCount
	}
	return nil
}

func (t *queryTiming) recordMedians() {
	computeMedian := func(getValue func(batch) float64) float64 {
		var values []float64
		for _, b := range t.batches {
			values = append(values, getValue(b)/float64(b.requestCount))
		}
		return report.ComputeMedian(values)
	}
	t.run.recordValue(t.newMetric("time", t.query.timeTarget), computeMedian(func(b batch) float64 { return b.elapsed.Seconds() }))
	t.run.recordValue(t.newMetric("server CPU", t.query.cpuTarget), computeMedian(func(b batch) float64 { return b.cpuTime.Seconds() }))
}

func (t *queryTiming) newMetric(aspect string, headlineTarget report.Ratio) report.Metric {
	m := report.Metric{Name: t.query.name, Unit: report.Seconds, Target: newParityTarget()}
	if headlineTarget != (report.Ratio{}) {
		m = t.run.env.benchCase.newHeadlineMetric(m.Name, m.Unit, headlineTarget)
	}
	m.Aspect = aspect
	return m
}

// measureHPAQueryCPU replaces the batch median of an HPA query's CPU with a value that includes garbage collection.
// It alternates batches for two whole resolutions, so that the known CPU cost of scraping can be subtracted.
func (env *environment) measureHPAQueryCPU(ctx context.Context) error {
	const duration = 2 * harness.Resolution
	var (
		timings []*queryTiming
		stats   map[*serverRun]windowStats
		group   errgroup.Group
	)
	for _, r := range env.runs {
		timings = append(timings, &queryTiming{run: r, query: r.newHPAQuery()})
	}
	group.Go(func() (err error) { stats, err = env.measureWindow(ctx, "hpa-queries", duration); return err })
	group.Go(func() (err error) {
		// The last batches must end within the window.
		for end := time.Now().Add(duration - 2*time.Duration(len(timings))*batchDuration); err == nil && time.Now().Before(end); {
			err = addBatches(ctx, timings)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	for _, t := range timings {
		t.run.recordValue(t.newMetric("server CPU", t.query.cpuTarget), (stats[t.run].load.Cores-t.run.idleLoad.Cores)*duration.Seconds()/float64(t.requestCount))
	}
	return nil
}

func (r *serverRun) profileQueries(ctx context.Context) error {
	queries, err := r.listQueries(ctx)
	for _, q := range queries {
		if err == nil && q.profileName != "" {
			err = r.profiler.ProfileDuring(ctx, q.profileName, profileDuration, func() error {
				_, err := r.runBatch(ctx, q, 0, profileDuration)
				return err
			})
		}
	}
	return err
}

// batch is the total cost of a series of requests.
type batch struct {
	requestCount     int
	elapsed, cpuTime time.Duration
}

// runBatch sends q sequentially for duration, starting with request firstIndex.
func (r *serverRun) runBatch(ctx context.Context, q query, firstIndex int, duration time.Duration) (b batch, err error) {
	b.cpuTime, err = procstats.MeasureCPUTime(r.server.PID(), func() error {
		for start := time.Now(); b.elapsed < duration; b.elapsed = time.Since(start) {
			if err := q.send(ctx, firstIndex+b.requestCount); err != nil {
				return fmt.Errorf("%s: %w", q.name, err)
			}
			b.requestCount++
		}
		return nil
	})
	return b, err
}
