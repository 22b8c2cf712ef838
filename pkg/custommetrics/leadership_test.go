package custommetrics

import (
	"context"
	"testing"
	"time"
)

func TestCollectorDiscardsValuesBetweenLeaderships(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		// The fixture's own collector cannot be stopped.
		f.collector = New(f.collector.config)
		f.setPodCount(4)
		f.applyAutoscaler("web", nil, newPodsMetric("requests", 50))
		for _, requestRate := range []float64{200, 800} {
			f.setRequestRate(requestRate)
			advanceTime(time.Second)
			ctx, cancel := context.WithCancel(f.Context())
			go f.collector.Run(ctx)
			advanceTime(maxFirstSampleWait)
			f.assertTotal("web", requestRate)
			cancel()
			advanceTime(0)
			if _, isReady := f.tryRead("web"); isReady {
				f.Error("values are ready after Run has returned")
			}
		}
	})
}
