package pastdemand

import (
	"context"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
)

// minMinutesPerStep is how many of a step's minutes must have a total. The first and the last total beside a gap cover
// only a part of their window, and understate a rate.
const minMinutesPerStep = 3

// totalsByTime holds a finite value for each evaluation time that has data, in Unix seconds.
type totalsByTime map[int64]float64

// computeStepMaxima assigns each total to the step of the minute that ends at its time. It omits negative totals.
func (t totalsByTime) computeStepMaxima(start, end time.Time) (points []forecast.Point) {
	var values []float64
	for stepStart := start; stepStart.Before(end); stepStart = stepStart.Add(forecast.Step) {
		values = values[:0]
		for offset := time.Minute; offset <= forecast.Step; offset += time.Minute {
			if total, hasTotal := t[stepStart.Add(offset).Unix()]; hasTotal && total >= 0 {
				values = append(values, total)
			}
		}
		if len(values) >= minMinutesPerStep {
			points = append(points, forecast.Point{Time: stepStart, Demand: slices.Max(values)})
		}
	}
	return points
}

// rangeReader evaluates expressions in one namespace, after start and up to end. Both are multiples of forecast.Step.
type rangeReader struct {
	prometheus                promquery.RangeQuerier
	namespace, namespaceLabel string
	start, end                time.Time
}

// sumSeries evaluates expression at each multiple of step, and sums the series that match selector. A time at which one
// of them is not finite has no total.
func (r rangeReader) sumSeries(ctx context.Context, expression string, step time.Duration, selector labels.Selector) (totalsByTime, error) {
	totals := totalsByTime{}
	err := promquery.ReadPages(promquery.AlignToStep(r.start, step).Add(step), r.end, step, 1, func(start, end time.Time) (pointCount int, err error) {
		result, err := r.queryRange(ctx, expression, start, end, step)
		for _, series := range result {
			pointCount += len(series.Points) + len(series.NonFiniteTimes)
			if !selector.Matches(labels.Set(series.Labels)) {
				continue
			}
			for _, point := range series.Points {
				totals[point.UnixSeconds] += point.Value
			}
			for _, unixSeconds := range series.NonFiniteTimes {
				totals[unixSeconds] = math.NaN()
			}
		}
		return pointCount, err
	})
	for unixSeconds, total := range totals {
		if math.IsNaN(total) || math.IsInf(total, 0) {
			delete(totals, unixSeconds)
		}
	}
	return totals, err
}

// readMinuteTotals evaluates expression, which has one series, each minute.
func (r rangeReader) readMinuteTotals(ctx context.Context, expression string) (totalsByTime, error) {
	return r.sumSeries(ctx, expression, time.Minute, labels.Everything())
}

func (r rangeReader) queryRange(ctx context.Context, expression string, start, end time.Time, step time.Duration) ([]promquery.Series, error) {
	return r.prometheus.QueryRange(ctx, promquery.RangeQuery{
		Namespace: r.namespace, NamespaceLabel: r.namespaceLabel, Expression: expression, Start: start, End: end, Step: step,
	})
}
