package promquery

import (
	"errors"
	"time"
)

const (
	// pageScaleFactor is the ratio by which a page shrinks after an error, and the most by which it grows.
	pageScaleFactor = 4
	// minTimeoutStepCount is the page size at which a timeout is attributed to the server, not to the range.
	minTimeoutStepCount = 200
)

// AlignToStep rounds t down to a multiple of step in Unix time, as caching proxies do.
func AlignToStep(t time.Time, step time.Duration) time.Time {
	return time.Unix(t.Unix()-t.Unix()%int64(step.Seconds()), 0)
}

// ReadPages calls readPage with consecutive ranges that cover the steps from first to last. seriesCount sizes the first
// page, and the pointCount of each page sizes the next. A page that fails with ErrRangeTooLarge or ErrRangeTimeout is
// retried with fewer steps, so readPage must keep nothing of a failed page.
func ReadPages(first, last time.Time, step time.Duration, seriesCount int, readPage func(start, end time.Time) (pointCount int, err error)) error {
	pager := newPager(seriesCount)
	for start := first; !start.After(last); {
		stepCount := min(pager.stepCount, int(last.Sub(start)/step)+1)
		end := start.Add(time.Duration(stepCount-1) * step)
		if pointCount, err := readPage(start, end); err == nil {
			pager.resize(stepCount, pointCount)
			start = end.Add(step)
		} else if !pager.shrink(stepCount, err) {
			return err
		}
	}
	return nil
}

// pager chooses the number of steps in each query. The number of series varies over the range, and the server's limits
// are unknown.
type pager struct {
	stepCount, maxStepCount int
}

func newPager(seriesCount int) *pager {
	return &pager{stepCount: min(max(MaxRangePoints/max(seriesCount, 1), 1), MaxRangeSteps), maxStepCount: MaxRangeSteps}
}

// resize aims the next page at MaxRangePoints, after one of stepCount steps had pointCount points.
func (p *pager) resize(stepCount, pointCount int) {
	p.stepCount = max(min(stepCount*MaxRangePoints/max(pointCount, 1), stepCount*pageScaleFactor, p.maxStepCount), 1)
}

// shrink reports whether to retry with a smaller page, after one of stepCount steps failed with err. Pages do not grow
// past that size again.
func (p *pager) shrink(stepCount int, err error) (canRetry bool) {
	p.stepCount = max(stepCount/pageScaleFactor, 1)
	p.maxStepCount = p.stepCount
	return errors.Is(err, ErrRangeTooLarge) && stepCount > 1 || errors.Is(err, ErrRangeTimeout) && stepCount > minTimeoutStepCount
}
