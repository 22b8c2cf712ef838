package promquery

import (
	"math"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

func formatVector(fields string, series ...string) string {
	return `{"status":"success",` + fields + `"data":{"resultType":"vector","result":[` + strings.Join(series, ",") + `]}}`
}

// formatSeries returns a series with the label queue and a timestamp in the year 2096.
func formatSeries(queue, value string) string {
	return `{"metric":{"queue":"` + queue + `"},"value":[4000000000.5,"` + value + `"]}`
}

var (
	oneSeries = formatSeries("a", "1.5")
	oneSample = []Sample{{Labels: map[string]string{"queue": "a"}, Value: 1.5}}
)

var responseCases = []struct {
	name, body, selector string
	statusCode           int
	expected             []Sample
	expectedError        string
}{
	{name: "vector", body: formatVector("", oneSeries), expected: oneSample},
	{name: "scalar", body: `{"status":"success","data":{"resultType":"scalar","result":[4000000000,"0"]}}`, expected: []Sample{{}}},
	{name: "selector excludes NaN", body: formatVector("", formatSeries("b", "NaN"), oneSeries), selector: "queue=a", expected: oneSample},
	{name: "information", body: formatVector(`"infos":["x"],"warnings":["PromQL info: metric might not be a counter"],`, oneSeries), expected: oneSample},
	{name: "selector matches nothing", body: formatVector("", oneSeries), selector: "queue=b", expectedError: "the first has the labels {queue=a}"},
	{name: "empty", body: formatVector(""), expectedError: `depth{namespace="shop"} returned no series`},
	{name: "NaN", body: formatVector("", oneSeries, formatSeries("b", "NaN")), expectedError: "{queue=b} has the value NaN"},
	{name: "infinite", body: formatVector("", formatSeries("b", "-Inf")), expectedError: "has the value -Inf"},
	{name: "histogram", body: formatVector("", `{"metric":{},"histogram":[4000000000,{}]}`), expectedError: "no float value"},
	{name: "warning", body: formatVector(`"warnings":["store 2 is down"],`, oneSeries), expectedError: "store 2 is down"},
	{name: "isPartial", body: formatVector(`"isPartial":true,`, oneSeries), expectedError: "partial"},
	{name: "stale", body: formatVector("", `{"metric":{},"value":[1000,"1"]}`), expectedError: "stale"},
	{name: "matrix", body: `{"status":"success","data":{"resultType":"matrix","result":[]}}`, expectedError: "result type is matrix"},
	{name: "too many series", body: formatVector("", strings.Repeat(oneSeries+",", maxSeriesCount)+oneSeries), expectedError: "limit of 1000 series"},
	{name: "truncated", body: formatVector("", oneSeries)[:60], expectedError: "without a Prometheus API result"},
	{name: "wrong path", statusCode: 404, body: "404 page not found", expectedError: "the path of --prometheus-url"},
	{name: "control characters", statusCode: 422, body: `{"status":"error","error":"a\u001b[2J\n\u202eb"}`, expectedError: `a\x1b[2J\n\u202eb`},
	{name: "long error", statusCode: 503, body: `{"status":"error","error":"` + strings.Repeat("é", 5000) + `"}`, expectedError: "é..."},
}

func TestQueryReturnsOnlyCompleteFiniteResults(t *testing.T) {
	for _, c := range responseCases {
		t.Run(c.name, func(t *testing.T) {
			client := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(max(c.statusCode, http.StatusOK))
				_, _ = w.Write([]byte(c.body))
			})
			selector, err := labels.Parse(c.selector)
			assertError(t, err, "")
			actual, err := client.Query(t.Context(), "shop", "depth", selector)
			assertError(t, err, c.expectedError)
			if !reflect.DeepEqual(actual, c.expected) {
				t.Errorf("actual %v, expected %v", actual, c.expected)
			}
		})
	}
}

func FuzzDecodeResponse(f *testing.F) {
	for _, c := range responseCases {
		f.Add(c.body[:min(len(c.body), 500)])
	}
	f.Fuzz(func(t *testing.T, body string) {
		samples, err := decodeResponse(http.StatusOK, strings.NewReader(body), time.Unix(2000, 0))
		if len(samples) > 0 {
			samples, err = selectSamples(samples, labels.Everything())
		}
		if err != nil {
			assertPrintable(t, err)
		}
		for _, sample := range samples {
			if math.IsNaN(sample.Value) || math.IsInf(sample.Value, 0) {
				t.Errorf("%v is not finite", sample)
			}
		}
	})
}

// assertError checks that err is nil if expected is empty, and otherwise that it is printable and contains expected.
func assertError(t *testing.T, err error, expected string) {
	t.Helper()
	if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
		t.Fatalf("actual error: %v; expected: %q", err, expected)
	}
	if err != nil {
		assertPrintable(t, err)
	}
}

func assertPrintable(t *testing.T, err error) {
	t.Helper()
	if text := err.Error(); len(text) > 3*maxTextBytes || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		t.Errorf("the error is too long or not printable: %q", text)
	}
}
