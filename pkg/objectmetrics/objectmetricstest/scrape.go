// Package objectmetricstest scrapes a collector in tests and benchmarks.
package objectmetricstest

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
)

// scrape returns the response body of a /metrics handler that serves only collector. encoding is the Accept-Encoding.
func scrape(t testing.TB, collector prometheus.Collector, encoding string) *bytes.Buffer {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", encoding)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, request)
	if response.Code != http.StatusOK {
		t.Fatalf("the scrape failed with status %d: %s", response.Code, response.Body)
	}
	return response.Body
}

// ListSeries scrapes collector and returns the sample lines that contain substring, each without the texts in omitted.
func ListSeries(t testing.TB, collector prometheus.Collector, substring string, omitted ...string) (series []string) {
	t.Helper()
	for line := range strings.Lines(scrape(t, collector, "identity").String()) {
		if !strings.HasPrefix(line, "#") && strings.Contains(line, substring) {
			for _, text := range omitted {
				line = strings.ReplaceAll(line, text, "")
			}
			series = append(series, strings.TrimSpace(line))
		}
	}
	return series
}

// AssertSeries marks the test as failed unless actual equals expected.
func AssertSeries(t testing.TB, actual []string, expected ...string) {
	t.Helper()
	if !slices.Equal(actual, expected) {
		t.Errorf("expected the series\n%s\nactual\n%s", strings.Join(expected, "\n"), strings.Join(actual, "\n"))
	}
}

// MeasureScrape times a gzip-compressed scrape of collector, and reports its CPU time, series count, size and live heap.
func MeasureScrape(b *testing.B, collector prometheus.Collector) {
	var body *bytes.Buffer
	benchmarktest.MeasureCPU(b, func() { body = scrape(b, collector, "gzip") })
	b.ReportMetric(float64(body.Len()), "gzip-bytes")
	reader, err := gzip.NewReader(body)
	if err != nil {
		b.Fatal(err)
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(len(text)), "text-bytes")
	b.ReportMetric(float64(len(ListSeries(b, collector, ""))), "series")
	b.ReportMetric(measureGatheredBytes(b, collector), "live-bytes")
}

// measureGatheredBytes returns the heap that a scrape of collector holds while its response is encoded.
func measureGatheredBytes(b *testing.B, collector prometheus.Collector) float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	if err != nil {
		b.Fatal(err)
	}
	runtime.GC() // A sync.Pool keeps its contents for two collections.
	heapBytes := benchmarktest.MeasureLiveHeapBytes()
	runtime.KeepAlive(families)
	return heapBytes - benchmarktest.MeasureLiveHeapBytes()
}
