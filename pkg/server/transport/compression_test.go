package transport

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

func TestWithMetricsCompressionEncodesResponseOnce(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "example_bytes"}))
	failingGatherer := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return nil, io.ErrUnexpectedEOF })
	for _, test := range []struct {
		gatherer                                       prometheus.Gatherer
		acceptEncoding, expectedEncoding, expectedText string
		expectedStatus                                 int
	}{
		{registry, "gzip", "gzip", "example_bytes 0", http.StatusOK},
		{registry, "deflate, gzip, br", "gzip", "example_bytes 0", http.StatusOK},
		{registry, "gzip;q=0.5", "gzip", "example_bytes 0", http.StatusOK},
		{registry, "gzip;q=0", "", "example_bytes 0", http.StatusOK},
		{registry, "", "", "example_bytes 0", http.StatusOK},
		{failingGatherer, "gzip", "gzip", "unexpected EOF", http.StatusInternalServerError},
	} {
		request, recorder := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", test.acceptEncoding)
		WithMetricsCompression(promhttp.HandlerFor(test.gatherer, promhttp.HandlerOpts{})).ServeHTTP(recorder, request)
		var body io.Reader = recorder.Body
		var err error
		encoding := recorder.Result().Header.Get("Content-Encoding")
		if encoding == "gzip" {
			if body, err = gzip.NewReader(body); err != nil {
				t.Fatalf("Accept-Encoding %q: %v", test.acceptEncoding, err)
			}
		}
		text, err := io.ReadAll(body)
		if err != nil || recorder.Code != test.expectedStatus || encoding != test.expectedEncoding || !strings.Contains(string(text), test.expectedText) {
			t.Errorf("Accept-Encoding %q: actual status %d, encoding %q, body %q and error %v; expected %d, %q and %q",
				test.acceptEncoding, recorder.Code, encoding, text, err, test.expectedStatus, test.expectedEncoding, test.expectedText)
		}
	}
}
