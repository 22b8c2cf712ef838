package podscraper

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/labels"
)

func newTestTarget(t testing.TB, url string) *Target {
	target := NewClient().NewTarget("default", url)
	t.Cleanup(target.Close)
	return target
}

func startServer(t testing.TB, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// serveRaw writes response verbatim, and closes the connection.
func serveRaw(response string) http.HandlerFunc {
	return func(writer http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(writer).Hijack(); err == nil {
			_, _ = io.WriteString(conn, response)
			_ = conn.Close()
		}
	}
}

func compressText(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return compressed.String()
}

// checkValue expects the metric x to have the single value 12.
func checkValue(t *testing.T, target *Target) {
	t.Helper()
	response, err := target.Scrape(t.Context(), newQueries("x"))
	if err != nil || !slices.Equal(listValues(response.Results[0]), []float64{12}) || response.Time.IsZero() {
		t.Fatalf("the scrape returned %+v, %v; expected the value 12", response, err)
	}
}

func TestTargetClassifiesResponse(t *testing.T) {
	const (
		status      = "HTTP/1.1 200 OK\r\n"
		gzipHeader  = status + "Content-Encoding: gzip\r\n\r\n"
		openMetrics = status + "Content-Type: application/openmetrics-text; version=1.0.0\r\n\r\n"
	)
	compressed := compressText("x 12\ny 1\n")
	for name, test := range map[string]struct{ response, expectedErr string }{
		"no Content-Type":                {response: "HTTP/1.0 200 OK\r\n\r\nx 12\n"},
		"odd Content-Type":               {response: status + "Content-Type: text/html;;\r\nContent-Length: 4\r\n\r\nx 12"},
		"gzip":                           {response: gzipHeader + compressed},
		"OpenMetrics":                    {response: openMetrics + "x 12 1.5\n# EOF"},
		"short of Content-Length":        {status + "Content-Length: 99\r\n\r\nx 12\n", "truncated"},
		"missing last chunk":             {status + "Transfer-Encoding: chunked\r\n\r\n5\r\nx 12\n\r\n", "truncated"},
		"gzip without its trailer":       {gzipHeader + compressed[:len(compressed)-8], "truncated"},
		"gzip without a body":            {gzipHeader, "truncated"},
		"OpenMetrics without EOF":        {openMetrics + "x 12\n", "truncated"},
		"closed within a line":           {status + "\r\nx 1", "truncated"},
		"decompressed body is too large": {gzipHeader + compressText("x 12\n#"+strings.Repeat(" ", maxBodyBytes)), "exceeds 16 MiB"},
		"header is too large":            {status + "A: " + strings.Repeat("a", maxHeaderBytes) + "\r\n\r\n", "header exceeds"},
		"unknown encoding":               {status + "Content-Encoding: br\r\n\r\n", "not supported"},
		"HTML":                           {status + "\r\n<html>\x1b\n", "not in the Prometheus text"},
		"not HTTP":                       {"\x1b[0m" + strings.Repeat("é", 5000) + "\r\n", "no valid HTTP response"},
		"unauthorized":                   {"HTTP/1.1 401 \x1b\r\n\r\n", "no credentials"},
		"forbidden":                      {"HTTP/1.1 403 Forbidden\r\n\r\n", "no credentials"},
		"not found":                      {"HTTP/1.1 404 Not Found\r\n\r\n", "status 404; check the port"},
		"redirect":                       {"HTTP/1.1 302 Found\r\nLocation: /metrics/\r\n\r\n", `a redirect to "/metrics/"`},
	} {
		t.Run(name, func(t *testing.T) {
			target := newTestTarget(t, startServer(t, serveRaw(test.response)).URL)
			if test.expectedErr == "" {
				checkValue(t, target)
				return
			}
			response, err := target.Scrape(t.Context(), newQueries("x"))
			if checkError(t, err, test.expectedErr); response.Results != nil || target.nextPool == healthyPool {
				t.Errorf("the results are %v and the next pool is %d, expected no results and another pool", response.Results, target.nextPool)
			}
		})
	}
}

func TestTargetReusesAndReopensConnection(t *testing.T) {
	for _, start := range []func(*httptest.Server){(*httptest.Server).Start, (*httptest.Server).StartTLS} {
		var connectionCount, requestCount atomic.Int64
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
			if requestCount.Add(1); request.RequestURI != "/stats?a=b" || len(request.Header) != 3 {
				t.Errorf("the request is %s %v, expected only User-Agent, Accept and Accept-Encoding", request.RequestURI, request.Header)
			}
			writer.Header().Set("Content-Encoding", "gzip")
			_ = http.NewResponseController(writer).Flush()
			_, _ = io.WriteString(writer, compressText("x 12\n"))
		}))
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connectionCount.Add(1)
			}
		}
		start(server)
		t.Cleanup(server.Close)
		target := newTestTarget(t, server.URL+"/stats?a=b")
		checkValue(t, target)
		checkValue(t, target)
		server.CloseClientConnections()
		checkValue(t, target)
		if connectionCount.Load() != 2 || requestCount.Load() != 3 {
			t.Errorf("%s had %d connections and %d requests, expected 2 and 3", server.URL, connectionCount.Load(), requestCount.Load())
		}
	}
}

func TestTargetMovesToFailingPoolAndRecovers(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		handler     http.HandlerFunc
		expectedErr string
	}{
		"no header": {func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }, "within 5s"},
		"stalled body": {func(writer http.ResponseWriter, request *http.Request) {
			_, _ = io.WriteString(writer, "x 12\n")
			_ = http.NewResponseController(writer).Flush()
			<-request.Context().Done()
		}, "within 5s"},
		"endless body": {func(writer http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(writer, zeroReader{}) }, "exceeds 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var isRecovered atomic.Bool
			target := newTestTarget(t, startServer(t, func(writer http.ResponseWriter, request *http.Request) {
				if isRecovered.Load() {
					_, _ = io.WriteString(writer, "x 12\n")
				} else {
					test.handler(writer, request)
				}
			}).URL)
			_, err := target.Scrape(t.Context(), newQueries("x"))
			if checkError(t, err, test.expectedErr); target.nextPool != failingPool {
				t.Errorf("the next pool is %d, expected failingPool", target.nextPool)
			}
			isRecovered.Store(true)
			if checkValue(t, target); target.nextPool != healthyPool {
				t.Errorf("the next pool is %d, expected healthyPool", target.nextPool)
			}
		})
	}
}

func TestTargetStopsOnCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	target := newTestTarget(t, startServer(t, func(_ http.ResponseWriter, request *http.Request) {
		cancel()
		<-request.Context().Done()
	}).URL)
	if _, err := target.Scrape(ctx, newQueries("x")); !errors.Is(err, context.Canceled) || target.nextPool != unverifiedPool {
		t.Errorf("the error is %v and the next pool is %d, expected context.Canceled and unverifiedPool", err, target.nextPool)
	}
}

func TestTargetExplainsConnectionErrors(t *testing.T) {
	server := startServer(t, func(http.ResponseWriter, *http.Request) {})
	_, err := newTestTarget(t, strings.Replace(server.URL, "http", "https", 1)).Scrape(t.Context(), nil)
	checkError(t, err, "TLS handshake failed")
	server.Close()
	_, err = newTestTarget(t, server.URL).Scrape(t.Context(), nil)
	checkError(t, err, "connection refused; check")
	checkError(t, explainDialError(&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}), "probably because of a NetworkPolicy")
}

func TestTargetDescribesMissingMetricOfLastResponse(t *testing.T) {
	var body atomic.Value
	target := newTestTarget(t, startServer(t, func(writer http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(writer, body.Load().(string))
	}).URL)
	query := Query{"requests_qps", labels.SelectorFromSet(labels.Set{"code": "200"})}
	for _, test := range []struct{ body, expected string }{
		{"go_threads 1\nrequest_total 1\nprocess_cpu_seconds_total 1\nrequests 1\n", "no such metric; the nearest names are requests, request_total, go_threads"},
		{"# TYPE requests_total counter\ngo_threads 1\nrequest_total 1\nprocess_cpu_seconds_total 1\nrequests 1\n", "declared but has no series"},
		{"go_threads 1\nrequest_total 1\nprocess_cpu_seconds_total 1\nrequests 1\n", "the nearest names are requests,"},
		{"up 1\nrequests\x1b 1\n", `the nearest names are "requests\x1b", up`},
		{"requests_total{code=\"500\"} 1\n", `no series matches the selector "code=200"; one series is `},
		{"", "the response has no series"},
	} {
		body.Store(test.body)
		if _, err := target.Scrape(t.Context(), []Query{query}); err != nil {
			t.Fatal(err)
		}
		checkError(t, errors.New(target.DescribeMissing(query)), test.expected)
	}
}

// BenchmarkScrape reads one counter of 10 series among 500, over loopback. The time includes that of the server.
func BenchmarkScrape(b *testing.B) {
	var text strings.Builder
	for family := range 50 {
		name := fmt.Sprintf("application_component_%d_requests_total", family)
		fmt.Fprintf(&text, "# HELP %s The number of requests that the component has handled.\n# TYPE %s counter\n", name, name)
		for index := range 10 {
			fmt.Fprintf(&text, "%s{code=\"200\",handler=\"/api/v1/items/%d\",method=\"GET\"} %d\n", name, index, (family*10+index)*7919)
		}
	}
	for _, test := range []struct {
		name, encoding, body, query string
		seriesCount                 int
	}{
		{"identity", "identity", text.String(), "application_component_25_requests_qps", 10},
		{"gzip", "gzip", compressText(text.String()), "application_component_25_requests_qps", 10},
		{"missing", "gzip", compressText(text.String()), "absent_qps", 0},
	} {
		b.Run(test.name, func(b *testing.B) {
			body, queries := []byte(test.body), newQueries(test.query)
			target := newTestTarget(b, startServer(b, func(writer http.ResponseWriter, _ *http.Request) {
				writer.Header().Set("Content-Encoding", test.encoding)
				_, _ = writer.Write(body)
			}).URL)
			target.quota.pools[healthyPool].readRate.SetLimit(rate.Inf)
			b.ReportAllocs()
			for b.Loop() {
				if response, err := target.Scrape(b.Context(), queries); err != nil || len(response.Results[0].Series) != test.seriesCount {
					b.Fatal(response, err)
				}
			}
		})
	}
}
