package promquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxRangeSteps is the most evaluation times in one range query. Prometheus rejects more than 11,000.
	MaxRangeSteps = 10_000
	// MaxRangePoints is the number of points, summed over all series, for which a response has room.
	MaxRangePoints = 60_000

	// maxRangeResponseBytes applies after decompression. A point takes up to 40 bytes, and the rest is for labels.
	maxRangeResponseBytes = 4 << 20
	maxRangeQueryBytes    = 256 << 10
	// rangeTimeout excludes the wait for a slot.
	rangeTimeout = 30 * time.Second
	// Range queries have their own slots. Together with maxOpenQueries, they stay below the limit of Prometheus.
	maxOpenRangeQueries             = 2
	maxOpenRangeQueriesPerNamespace = 1
	rangeQueriesPerSecond           = 10
)

// These errors of QueryRange mean that a shorter range may succeed.
var (
	ErrRangeTooLarge = errors.New("the range is too large")
	ErrRangeTimeout  = errors.New("the range query timed out")
)

// RangeQuerier evaluates range queries. *Client implements it.
type RangeQuerier interface {
	QueryRange(context.Context, RangeQuery) ([]Series, error)
}

// RangeQuery is an expression to evaluate at Start, Start+Step and so on, up to and including End.
type RangeQuery struct {
	Namespace string
	// NamespaceLabel, if it is not empty, replaces Options.NamespaceLabel.
	NamespaceLabel string
	Expression     string
	// Start, End and Step are truncated to seconds. Caching proxies move a Start that is not a multiple of Step.
	Start, End time.Time
	Step       time.Duration
}

// Series is one series of a range result. Its points are finite and ascend in time. A step without data has no point.
type Series struct {
	Labels map[string]string
	Points []Point
	// NonFiniteTimes holds the Unix seconds of the steps whose value is NaN or infinite.
	NonFiniteTimes []int64
}

// Point is the value of a series at one step.
type Point struct {
	UnixSeconds int64
	Value       float64
}

// QueryRange evaluates query, confined as in Query. The result may be empty. It waits for a slot and for the rate limit
// until ctx is done, so it suits background work only.
func (c *Client) QueryRange(ctx context.Context, query RangeQuery) (result []Series, err error) {
	if err := query.validate(); err != nil {
		return nil, err
	}
	if c.isConfined(query.Namespace) {
		if query.Expression, err = confineQuery(query.Expression, cmp.Or(query.NamespaceLabel, c.options.NamespaceLabel), query.Namespace); err != nil {
			return nil, err
		}
	}
	slotErr := c.rangeLimiter.runWithSlot(ctx, query.Namespace, func() {
		if err = c.rangeRateLimiter.Wait(ctx); err == nil {
			result, err = c.fetchSeries(ctx, query)
		}
	})
	return result, cmp.Or(slotErr, err)
}

func (q *RangeQuery) validate() error {
	switch {
	case q.Namespace == "":
		return errors.New("a query requires a namespace")
	case len(q.Expression) > maxRangeQueryBytes:
		return fmt.Errorf("the query has %d bytes, and the limit is %d", len(q.Expression), maxRangeQueryBytes)
	case q.Step < time.Second || q.End.Before(q.Start):
		return fmt.Errorf("a range query requires a step of at least 1s and start <= end, not step %v, start %v and end %v", q.Step, q.Start, q.End)
	case q.End.Sub(q.Start)/q.Step.Truncate(time.Second) >= MaxRangeSteps:
		return fmt.Errorf("%w: it has more than %d steps", ErrRangeTooLarge, MaxRangeSteps)
	}
	return nil
}

func (c *Client) fetchSeries(ctx context.Context, query RangeQuery) (result []Series, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, rangeTimeout, ErrRangeTimeout)
	defer cancel()
	endpoint, start, end := c.endpoint+"_range", query.Start.Unix(), query.End.Unix()
	form := url.Values{
		"query": {query.Expression}, "timeout": {formatSeconds(rangeTimeout)},
		"start": {strconv.FormatInt(start, 10)}, "end": {strconv.FormatInt(end, 10)}, "step": {formatSeconds(query.Step.Truncate(time.Second))},
	}
	err = c.postForm(ctx, endpoint, form, func(statusCode int, body io.Reader) error {
		result, err = decodeRangeResponse(statusCode, body, start, end)
		return err
	})
	if err == nil {
		return result, nil
	}
	if errors.Is(context.Cause(ctx), ErrRangeTimeout) {
		err = fmt.Errorf("%w after %v", ErrRangeTimeout, rangeTimeout)
	}
	return nil, fmt.Errorf("querying %s: %w", endpoint, classifyRangeError(err))
}

// classifyRangeError wraps err in ErrRangeTooLarge or ErrRangeTimeout if one applies. Servers report a limit on samples
// or series with status 422, and one on the length of the range with status 400.
func classifyRangeError(err error) error {
	response, isAPIError := errors.AsType[*apiError](err)
	switch {
	case isAPIError && response.errorType == "timeout":
		return fmt.Errorf("%w: %w", ErrRangeTimeout, err)
	case errors.Is(err, errResponseTooLarge),
		isAPIError && response.statusCode == http.StatusUnprocessableEntity,
		isAPIError && response.statusCode == http.StatusBadRequest && strings.Contains(response.message, "exceed"):
		return fmt.Errorf("%w: %w", ErrRangeTooLarge, err)
	}
	return err
}
