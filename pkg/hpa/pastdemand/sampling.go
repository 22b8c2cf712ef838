package pastdemand

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
)

// probeWindow is the window, and the step, in which samples are counted.
const probeWindow = 2 * podseries.MaxScrapeInterval

// sampling describes the samples of one selector. A window that is too short for their interval omits pods from a total.
// One that is too long flattens peaks, and counts both the old and the new pods of a rollout.
type sampling struct {
	selector string
	interval time.Duration
	// lastProbeTime is the end of the last probeWindow that has samples.
	lastProbeTime time.Time
}

// measureSampling takes the median over the range of the shortest interval among the series of selector.
func measureSampling(ctx context.Context, reader rangeReader, selector string) (sampling, error) {
	expression := fmt.Sprintf("max(count_over_time(%s[%s]))", selector, model.Duration(probeWindow))
	countsByTime, err := reader.sumSeries(ctx, expression, probeWindow, labels.Everything())
	if err != nil {
		return sampling{}, err
	}
	if len(countsByTime) == 0 {
		return sampling{}, errNoSeries
	}
	counts := slices.Sorted(maps.Values(countsByTime))
	return sampling{
		selector: selector, interval: time.Duration(float64(probeWindow) / max(counts[len(counts)/2], 1)),
		lastProbeTime: time.Unix(slices.Max(slices.Collect(maps.Keys(countsByTime))), 0),
	}, nil
}

// formatValue returns the expression for each series' rate or average in the last minute, or in a longer window if a
// minute has too few samples.
func (s sampling) formatValue(isCounter bool) string {
	if isCounter {
		return fmt.Sprintf("rate(%s[%s])", s.selector, max(s.computeWindow(2), model.Duration(time.Minute)))
	}
	// last_over_time drops a series that has ended. cAdvisor's series have no staleness markers.
	window := s.computeWindow(1)
	return fmt.Sprintf("(avg_over_time(%[1]s[%[2]s]) and last_over_time(%[1]s[%[3]s]))", s.selector, max(window, model.Duration(time.Minute)), window)
}

// computeWindow returns a window that has sampleCount samples even if one is half an interval late.
func (s sampling) computeWindow(sampleCount int) model.Duration {
	return model.Duration((time.Duration(sampleCount)*s.interval + s.interval/2).Truncate(time.Second) + time.Second)
}
