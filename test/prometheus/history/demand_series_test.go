//go:build prometheus

package history

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// pastSeries is an application's series, from startAge to endAge before backfillEnd.
type pastSeries struct {
	name, namespace, labels string
	startAge, endAge        time.Duration
	// value is a gauge's value, or the rate of fleet.RequestCounterName.
	value float64
}

func (s pastSeries) writeSamples(document *bytes.Buffer) {
	for age := s.startAge; age >= s.endAge; age -= 30 * time.Second {
		value := s.value
		if s.name == fleet.RequestCounterName {
			value *= (s.startAge - age).Seconds()
		}
		fmt.Fprintf(document, "%s{namespace=%q,%s} %f %d\n", s.name, s.namespace, s.labels, value, backfillEnd.Add(-age).Unix())
	}
}

// listApplicationSeries returns the series of the deleted pods of each namespace's Deployment web, and of a queue.
func listApplicationSeries() []pastSeries {
	const start, end, counter = 5 * time.Hour, time.Hour, fleet.RequestCounterName
	formatTarget := func(pod, job string) string {
		return fmt.Sprintf(`pod=%q,job=%q,instance="%[1]s:80"`, "web-5d4f8b7c69-"+pod, job)
	}
	series := []pastSeries{
		{counter, "without-up", formatTarget("bbbbb", "a") + `,code="200"`, start, end, 10},
		{counter, "without-up", formatTarget("bbbbb", "a") + `,code="500"`, start, end, 1},
		{counter, "without-up", formatTarget("bbbbb", "b") + `,code="200"`, start, end, 10},

		{counter, "two-endpoints", `pod="web-5d4f8b7c69-bbbbb",instance="app:80"`, start, end, 10},
		{counter, "two-endpoints", `pod="web-5d4f8b7c69-bbbbb",instance="proxy:90"`, start, end, 99},

		{"up", "honor-labels", formatTarget("bbbbb", "a") + `,service="web"`, start, end, 1},
		{counter, "honor-labels", formatTarget("bbbbb", "a") + `,service="cart"`, start, end, 10},
		{counter, "honor-labels", formatTarget("bbbbb", "a") + `,service="search"`, start, end, 10},

		{"backlog", "requests", `queue="a"`, start, 2 * time.Hour, 30},
		{"backlog", "requests", `queue="b"`, start, 3*time.Hour + 30*time.Second, 12},
		{"backlog", "requests", `queue="b"`, 3 * time.Hour, 2 * time.Hour, math.NaN()},
		{"backlog", "without-up", `queue="a"`, start, end, 1000},
	}
	for _, pod := range []string{"bbbbb", "ccccc", "other"} {
		for _, target := range []string{formatTarget(pod, "a") + `,ha="0"`, formatTarget(pod, "a") + `,ha="1"`, formatTarget(pod, "b")} {
			series = append(series,
				pastSeries{"up", "requests", target, start, end, 1},
				pastSeries{counter, "requests", target + `,code="200"`, start, end, 10},
				pastSeries{counter, "requests", target + `,code="500"`, start, end, 1},
				pastSeries{fleet.QueueGaugeName, "requests", target, start, end, 4})
		}
	}
	return series
}

// listDemandContainers returns a rollout without staleness markers, and a peak of 10 minutes.
func listDemandContainers() []pastContainer {
	const pod, secondPod, interval = "web-5d4f8b7c69-bbbbb", "web-79c5d8f46-ccccc", 15 * time.Second
	usual := newConstantUsage(0.5, 400*mi)
	return []pastContainer{
		{"rollout", pod, "app", "", 5 * time.Hour, 3*time.Hour + 2*interval, interval, usual},
		{"rollout", secondPod, "app", "", 3*time.Hour + interval, time.Hour, interval, usual},
		{"rollout", secondPod, "migrate", "", 4 * time.Hour, 3 * time.Hour, interval, usual},
		{"peak", pod, "app", "", 5 * time.Hour, time.Hour, interval, func(age time.Duration) (cores, memoryBytes float64) {
			if intervalStart := backfillEnd.Add(-age - interval); !intervalStart.Before(peakStart) && intervalStart.Before(peakStart.Add(10*time.Minute)) {
				return 3, mi
			}
			return 0.5, mi
		}},
	}
}

var peakStart = backfillEnd.Add(-3 * time.Hour).Truncate(time.Hour)
