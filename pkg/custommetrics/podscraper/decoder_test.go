package podscraper

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	promlabels "github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"
	"k8s.io/apimachinery/pkg/labels"
)

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// checkError expects a short, printable error that contains expected, or nil if expected is empty.
func checkError(t *testing.T, err error, expected string) {
	t.Helper()
	if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
		t.Errorf("the error is %v, expected %q", err, expected)
	} else if err != nil && (!isPrintableASCII(err.Error()) || len(err.Error()) > 1500) {
		t.Errorf("the error %q is not escaped and truncated", err)
	}
}

func newQueries(names ...string) []Query {
	var queries []Query
	for _, name := range names {
		queries = append(queries, Query{name, labels.Everything()})
	}
	return queries
}

func decodeText(body string, isOpenMetrics bool, queries []Query) ([]Result, error) {
	var d decoder
	if err := d.decodeLines(bufio.NewReaderSize(strings.NewReader(body), maxLineBytes), bodyFormat{isOpenMetrics, true}, queries); err != nil {
		return nil, err
	}
	return d.buildResults(), nil
}

func listValues(result Result) []float64 {
	var values []float64
	for _, series := range result.Series {
		values = append(values, series.Value)
	}
	slices.Sort(values)
	return values
}

func formatSeries(name string, seriesCount int) string {
	var body strings.Builder
	for index := range seriesCount {
		fmt.Fprintf(&body, "%s{index=\"%d\"} 1\n", name, index)
	}
	return body.String()
}

func TestDecoderResolvesQuery(t *testing.T) {
	const (
		counter   = "# HELP x_total Requests.\n# TYPE x_total counter\nx_total{code=\"200\"} 1\nx_total{code=\"500\"} 2\nx_totals 9\n"
		histogram = "# TYPE x histogram\nx_bucket{le=\"1\"} 1\nx_bucket{le=\"+Inf\"} 2\nx_sum 3\nx_count 2\n"
	)
	longLabels := `{a="` + strings.Repeat("x 5 ", maxLineBytes) + `"} 1` + "\n"
	type values = []float64
	for name, test := range map[string]struct {
		body, query, selector    string
		isOpenMetrics, isCounter bool
		expected                 values
		expectedErr              string
	}{
		"gauge":                      {body: "# TYPE x gauge\nx -1.5\n", expected: values{-1.5}},
		"untyped is a gauge":         {body: "x 1 1700000000000\n", expected: values{1}},
		"counter without _total":     {body: "# TYPE x counter\nx 1\n", isCounter: true, expected: values{1}},
		"exact counter":              {body: counter, query: "x_total", isCounter: true, expected: values{1, 2}},
		"base name":                  {body: counter, isCounter: true, expected: values{1, 2}},
		"_qps":                       {body: counter, query: "x_qps", isCounter: true, expected: values{1, 2}},
		"_per_second, untyped":       {body: "x_total 3\n", query: "x_per_second", isCounter: true, expected: values{3}},
		"exact match wins":           {body: counter + "x_qps 7\n", query: "x_qps", expected: values{7}},
		"declared exact gauge wins":  {body: counter + "# TYPE x_qps gauge\n", query: "x_qps"},
		"gauge _total is no alias":   {body: "# TYPE x_total gauge\nx_total 3\n", query: "x_qps"},
		"gauge _total":               {body: "# TYPE x_total gauge\nx_total 3\n", query: "x_total", expected: values{3}},
		"declared counter":           {body: "# TYPE x_total counter\n", query: "x_qps", isCounter: true},
		"empty body":                 {},
		"selector":                   {body: counter, selector: "code notin (500),!path", isCounter: true, expected: values{1}},
		"empty label is absent":      {body: "x{a=\"\"} 1\nx{a=\"b\"} 2\n", selector: "!a", expected: values{1}},
		"histogram count":            {body: histogram, query: "x_count", isCounter: true, expected: values{2}},
		"histogram bucket":           {body: histogram, query: "x_bucket", selector: "le=1", isCounter: true, expected: values{1}},
		"summary sum":                {body: "# TYPE x summary\nx_sum 3\n", query: "x_sum", isCounter: true, expected: values{3}},
		"untyped _count is a gauge":  {body: "x_count 3\n", query: "x_count", expected: values{3}},
		"histogram family":           {body: histogram, expectedErr: "is a histogram"},
		"summary quantile":           {body: "# TYPE x summary\nx{quantile=\"0.5\"} 1\n", expectedErr: "is a summary"},
		"counter beside a histogram": {body: histogram + counter, isCounter: true, expected: values{1, 2}},
		"OpenMetrics": {
			body:          "# TYPE x counter\nx_total 4 1.5 # {trace=\"a\"} 1\nx_created 1700000000\n# EOF\n",
			isOpenMetrics: true, isCounter: true, expected: values{4},
		},
		"quoted name":                    {body: `{a="x.y","b"="\"", "x.y"} 1` + "\n" + `{"z",a="x.y"} 2`, query: "x.y", expected: values{1}},
		"BOM, CRLF, blanks, last line":   {body: "\uFEFF#  TYPE  x  COUNTER \r\n\r\n  x{a=\"1\",} 1 \r\n\tx\t2", isCounter: true, expected: values{1, 2}},
		"unrelated malformed line":       {body: "y{ 1\nx 1\n", expected: values{1}},
		"unrelated long line":            {body: "y" + longLabels + "x 1\n", expected: values{1}},
		"identical duplicates":           {body: "x 1\nx 1\n", expected: values{1}},
		"conflicting duplicates":         {body: "x{a=\"1\",b=\"2\"} 1\nx{b=\"2\",a=\"1\"} 2\n", expectedErr: "two values"},
		"long line":                      {body: "x" + longLabels, expectedErr: "more than 32 KiB"},
		"malformed line":                 {body: "x 1\nx{a=\"\x1b[31m" + strings.Repeat("é", 900) + " 1\n", expectedErr: "malformed line"},
		"NUL":                            {body: "x{a=\"1\"} 1\nx{a=\"\x00\"} 2\n", expectedErr: "NUL"},
		"NaN":                            {body: "x{a=\"1\"} 1\nx NaN\n", expectedErr: "value NaN"},
		"infinity":                       {body: "x -Inf\n", expectedErr: "value -Inf"},
		"NaN outside the selector":       {body: "x{a=\"1\"} 1\nx NaN\n", selector: "a=1", expected: values{1}},
		"negative counter":               {body: "x_total -1\n", isCounter: true, expectedErr: "negative"},
		"series at the limit":            {body: formatSeries("x", maxSeriesPerQuery), expected: slices.Repeat(values{1}, maxSeriesPerQuery)},
		"too many matching series":       {body: formatSeries("x", maxSeriesPerQuery+1), expectedErr: "narrow metric.selector"},
		"selector narrows a large count": {body: formatSeries("x", maxSeriesPerQuery+1), selector: "index=7", expected: values{1}},
		"too many parsed series":         {body: formatSeries("x", maxSeriesPerMetric+1), selector: "index=7", expectedErr: "more than 20000 series"},
	} {
		t.Run(name, func(t *testing.T) {
			selector, err := labels.Parse(test.selector)
			if err != nil {
				t.Fatal(err)
			}
			results, err := decodeText(test.body, test.isOpenMetrics, []Query{{cmp.Or(test.query, "x"), selector}})
			if err != nil {
				t.Fatal(err)
			}
			checkError(t, results[0].Err, test.expectedErr)
			if actual := listValues(results[0]); !slices.Equal(actual, test.expected) || results[0].IsCounter != test.isCounter {
				t.Errorf("the values are %v and IsCounter is %v, expected %v and %v", actual, results[0].IsCounter, test.expected, test.isCounter)
			}
		})
	}
}

func TestDecoderIsolatesQueries(t *testing.T) {
	queries := append(newQueries("broken", "x", "x_qps"), Query{"x_total", labels.SelectorFromSet(labels.Set{"a": "2"})})
	results, err := decodeText("x_total{a=\"1\"} 1\nbroken{ 1\nx_total{a=\"2\"} 2\n", false, queries)
	if err != nil {
		t.Fatal(err)
	}
	checkError(t, results[0].Err, "malformed")
	for index, expected := range [][]float64{nil, {1, 2}, {1, 2}, {2}} {
		if actual := listValues(results[index]); !slices.Equal(actual, expected) {
			t.Errorf("query %d has the values %v, expected %v", index, actual, expected)
		}
	}
}

// parseWholeBody returns the series of the metric x according to the library. isComparable is false if the library
// rejects body, or if body has something that the filter deliberately rejects.
func parseWholeBody(body string, isOpenMetrics bool) (series []Series, isComparable bool) {
	parser := textparse.NewPromParser([]byte(body), nil, false)
	if isOpenMetrics {
		parser = textparse.NewOpenMetricsParser([]byte(body), nil)
	}
	for {
		entry, err := parser.Next()
		if err != nil {
			slices.SortFunc(series, func(a, b Series) int { return cmp.Compare(a.ID, b.ID) })
			series = slices.Compact(series)
			return series, errors.Is(err, io.EOF) && len(slices.CompactFunc(slices.Clone(series), func(a, b Series) bool { return a.ID == b.ID })) == len(series)
		}
		if entry == textparse.EntryType {
			// The library rewrites the labels le and quantile after these types.
			if _, metricType := parser.Type(); metricType != model.MetricTypeGauge && metricType != model.MetricTypeUnknown {
				return nil, false
			}
		}
		if entry != textparse.EntrySeries {
			continue
		}
		var sampleLabels promlabels.Labels
		text, _, value := parser.Series()
		parser.Labels(&sampleLabels)
		if _, hasDuplicate := sampleLabels.HasDuplicateLabelNames(); hasDuplicate || slices.Contains(text, '\n') || math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, false
		}
		if sampleLabels.Get(model.MetricNameLabel) == "x" {
			series = append(series, Series{sampleLabels.WithoutEmpty().Hash(), value})
		}
	}
}

func FuzzDecoderMatchesLibrary(f *testing.F) {
	f.Add("# HELP x x 1\n# TYPE x gauge\nx 1\nxx 2\nx{a=\"b\\\"} 3\"} 4 5\ny{x=\"x\"} 6\nx {c=\"d\"}\t7\n", false)
	f.Add("{\"x\",a=\"b\"} 1\n{a=\"x\",\"y\"} 2\n{\"a\" = \"c\" , \"x\"} 3\n#x 4\nx 5", false)
	f.Add("# TYPE x gauge\n# UNIT x \nx{a=\"b\"} 1 2.5 # {c=\"x\"} 3\n{\"x\"} 4\ny 5\n# EOF\n", true)
	// The library stops at a NUL, includes indentation in a name, and accepts a value that is not preceded by a blank.
	libraryQuirks := regexp.MustCompile(`\x00|\r|(?m)^[ \t]|(?m)^[\w:]+[^\w: \t{]|_total|TYPE\s+"[^"]*\n`)
	f.Fuzz(func(t *testing.T, body string, isOpenMetrics bool) {
		results, err := decodeText(body, isOpenMetrics, newQueries("x"))
		if libraryQuirks.MatchString(body) || len(body) > maxSeriesPerQuery {
			return
		}
		expected, isComparable := parseWholeBody(body, isOpenMetrics)
		if isComparable && (err != nil || results[0].Err != nil || !slices.Equal(results[0].Series, expected)) {
			t.Errorf("the filter returned %+v, %v; expected %v", results, err, expected)
		}
	})
}
