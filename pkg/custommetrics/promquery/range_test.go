package promquery

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func formatMatrix(values string) string {
	return `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"pod":"a"},"values":[` + values + `]}]}}`
}

func newRangeQuery(namespace string) RangeQuery {
	return RangeQuery{Namespace: namespace, Expression: "depth", Start: time.Unix(60, 0), End: time.Unix(180, 0), Step: time.Minute}
}

var rangeResponseCases = []struct {
	name, body             string
	statusCode             int
	expectedPoints         []Point
	expectedNonFiniteTimes []int64
	expectedError          string
	expectedCause          error
}{
	{name: "gap", body: formatMatrix(`[60,"1.5"], [ 180.000 , "2e3" ]`), expectedPoints: []Point{{60, 1.5}, {180, 2000}}},
	{name: "some not finite", body: formatMatrix(`[60,"NaN"],[120,"0"],[180,"+Inf"]`), expectedPoints: []Point{{120, 0}}, expectedNonFiniteTimes: []int64{60, 180}},
	{name: "none finite", body: formatMatrix(`[60,"NaN"]`), expectedPoints: []Point{}, expectedNonFiniteTimes: []int64{60}},
	{name: "empty", body: `{"status":"success","data":{"resultType":"matrix","result":[]}}`},
	{name: "no values", body: formatMatrix(``), expectedError: "no float values"},
	{name: "null point", body: formatMatrix(`null`), expectedError: "not a pair"},
	{name: "no value", body: formatMatrix(`[60]`), expectedError: "not a pair"},
	{name: "three elements", body: formatMatrix(`[60,"1","2"]`), expectedError: "not a pair"},
	{name: "repeated time", body: formatMatrix(`[60,"1"],[60,"1"]`), expectedError: "out of order"},
	{name: "before start", body: formatMatrix(`[0,"1"]`), expectedError: "not in the range"},
	{name: "after end", body: formatMatrix(`[240,"1"]`), expectedError: "not in the range"},
	{name: "vector", body: formatVector(""), expectedError: "must be matrix"},
	{name: "warning", body: `{"warnings":["store 2 is down"],` + formatMatrix(`[60,"1"]`)[1:], expectedError: "store 2 is down"},
	{name: "unavailable", statusCode: 503, body: `{"status":"error","errorType":"unavailable","error":"starting"}`, expectedError: "starting"},
	{name: "body limit", body: strings.Repeat(" ", maxRangeResponseBytes+1), expectedError: "exceeds the limit", expectedCause: ErrRangeTooLarge},
	{name: "sample limit", statusCode: 422, body: `{"status":"error","error":"too many samples"}`, expectedError: "too many samples", expectedCause: ErrRangeTooLarge},
	{name: "length limit", statusCode: 400, body: `{"status":"error","error":"range exceeds the limit"}`, expectedError: "exceeds", expectedCause: ErrRangeTooLarge},
	{name: "timeout", statusCode: 503, body: `{"status":"error","errorType":"timeout","error":"in evaluation"}`, expectedError: "in evaluation", expectedCause: ErrRangeTimeout},
}

func TestQueryRangeReturnsOnlyFinitePointsOfCompleteResults(t *testing.T) {
	for _, c := range rangeResponseCases {
		t.Run(c.name, func(t *testing.T) {
			client := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(max(c.statusCode, http.StatusOK))
				_, _ = w.Write([]byte(c.body))
			})
			actual, err := client.QueryRange(t.Context(), newRangeQuery("shop"))
			assertError(t, err, c.expectedError)
			var expected []Series
			if c.expectedPoints != nil {
				expected = []Series{{Labels: map[string]string{"pod": "a"}, Points: c.expectedPoints, NonFiniteTimes: c.expectedNonFiniteTimes}}
			}
			if !reflect.DeepEqual(actual, expected) {
				t.Errorf("actual %v, expected %v", actual, expected)
			}
			for _, cause := range []error{ErrRangeTooLarge, ErrRangeTimeout} {
				if errors.Is(err, cause) != errors.Is(c.expectedCause, cause) {
					t.Errorf("actual error %v, expected cause %v", err, c.expectedCause)
				}
			}
		})
	}
}

func TestQueryRangeSendsOnlyConfinedBoundedQueries(t *testing.T) {
	client := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		respondWithText(w, strings.Join([]string{r.URL.Path, r.FormValue("query"), r.FormValue("start"), r.FormValue("end"), r.FormValue("step")}, " "))
	})
	for expected, modify := range map[string]func(*RangeQuery){
		`</api/v1/query_range depth{namespace="shop"} 60 180 60>`: func(*RangeQuery) {},
		`depth{tenant="shop"}`:      func(q *RangeQuery) { q.NamespaceLabel = "tenant" },
		"selects another namespace": func(q *RangeQuery) { q.Expression = `depth{namespace="bank"}` },
		"requires a namespace":      func(q *RangeQuery) { q.Namespace = "" },
		"a step of at least 1s":     func(q *RangeQuery) { q.Step = 0 },
		"more than 10000 steps":     func(q *RangeQuery) { q.End = q.Start.Add(MaxRangeSteps * q.Step) },
	} {
		query := newRangeQuery("shop")
		modify(&query)
		_, err := client.QueryRange(t.Context(), query)
		assertError(t, err, expected)
	}
}

// rangeTransport responds to instant queries at once, and to range queries after rangeDelay.
type rangeTransport struct {
	rangeDelay time.Duration
	rangeCount atomic.Int32
}

func (r *rangeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	body := formatVector("", oneSeries)
	if strings.HasSuffix(request.URL.Path, "_range") {
		r.rangeCount.Add(1)
		select {
		case <-time.After(r.rangeDelay):
			body = formatMatrix(`[60,"1"]`)
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func newRangeClient(t *testing.T, rangeDelay time.Duration) (*Client, *rangeTransport) {
	client, transport := newClient(t, "--prometheus-url=http://127.0.0.1"), &rangeTransport{rangeDelay: rangeDelay}
	client.httpClient.Transport = transport
	return client, transport
}

func TestQueryRangeBlocksNeitherInstantQueriesNorOtherNamespaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, transport := newRangeClient(t, time.Hour)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, step := range []struct {
			namespace         string
			expectedOpenCount int32
		}{{"shop", 1}, {"bank", 2}, {"mail", 2}} {
			for range 2 * maxOpenQueries {
				go func() { _, _ = client.QueryRange(ctx, newRangeQuery(step.namespace)) }()
			}
			time.Sleep(time.Second)
			if actual := transport.rangeCount.Load(); actual != step.expectedOpenCount {
				t.Errorf("open range queries after %s: actual %d, expected %d", step.namespace, actual, step.expectedOpenCount)
			}
			assertError(t, runQuery(ctx, client, step.namespace), "")
		}
	})
}

func TestQueryRangeIsRateLimitedAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, transport := newRangeClient(t, 0)
		start := time.Now()
		for range 1 + rangeQueriesPerSecond {
			_, err := client.QueryRange(t.Context(), newRangeQuery("shop"))
			assertError(t, err, "")
		}
		if actual := time.Since(start).Round(time.Millisecond); actual != time.Second {
			t.Errorf("duration: actual %v, expected 1s", actual)
		}
		transport.rangeDelay = time.Hour
		if _, err := client.QueryRange(t.Context(), newRangeQuery("shop")); !errors.Is(err, ErrRangeTimeout) {
			t.Errorf("actual error %v, expected %v", err, ErrRangeTimeout)
		}
	})
}

func FuzzDecodeRangeResponse(f *testing.F) {
	for _, c := range rangeResponseCases {
		f.Add(c.body[:min(len(c.body), 500)])
	}
	f.Fuzz(func(t *testing.T, body string) {
		result, err := decodeRangeResponse(http.StatusOK, strings.NewReader(body), 60, 180)
		if err != nil {
			assertPrintable(t, err)
		}
		for _, series := range result {
			previousTime := int64(59)
			for _, point := range series.Points {
				if math.IsNaN(point.Value) || math.IsInf(point.Value, 0) || point.UnixSeconds <= previousTime || point.UnixSeconds > 180 {
					t.Errorf("the point %v after the time %d is invalid", point, previousTime)
				}
				previousTime = point.UnixSeconds
			}
		}
	})
}
