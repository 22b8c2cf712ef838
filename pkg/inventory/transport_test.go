package inventory

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestBatchingReaderWaitsOnlyAfterDrainingItsSource(t *testing.T) {
	for name, testCase := range map[string]struct {
		isEnabled   bool
		sourceBytes int
		idlePeriod  time.Duration
		expected    time.Duration
	}{
		"a short read":         {true, 3, 0, readBatchInterval},
		"a full buffer":        {true, 4, 0, 0},
		"during a list":        {false, 3, 0, 0},
		"after an idle period": {true, 3, readBatchInterval, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			reader := batchingReader{source: strings.NewReader(strings.Repeat("x", testCase.sourceBytes)), isEnabled: func() bool { return testCase.isEnabled }}
			buffer := make([]byte, 4)
			if n, err := reader.Read(buffer); n != testCase.sourceBytes || err != nil {
				t.Fatalf("%s: Read returned %d, %v", name, n, err)
			}
			time.Sleep(testCase.idlePeriod)
			start := time.Now()
			if _, err := reader.Read(buffer); err == nil || time.Since(start) != testCase.expected {
				t.Errorf("%s: the second read returned %v after %v, expected EOF after %v", name, err, time.Since(start), testCase.expected)
			}
		})
	}
}

// BenchmarkReadWatch reads events of a typical pod's size over HTTP/2. It includes the work of the server.
func BenchmarkReadWatch(b *testing.B) {
	const eventBytes, eventsPerWrite = 6000, 100
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		events := make([]byte, eventsPerWrite*eventBytes)
		for err := error(nil); err == nil; {
			_, err = w.Write(events)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	transport := server.Client().Transport
	for name, transport := range map[string]http.RoundTripper{"unbuffered": transport, "buffered": bufferingRoundTripper{transport}} {
		b.Run(name, func(b *testing.B) {
			request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, server.URL+"?watch=true", http.NoBody)
			if err != nil {
				b.Fatal(err)
			}
			response, err := transport.RoundTrip(request)
			if err != nil {
				b.Fatal(err)
			}
			defer response.Body.Close()
			event := make([]byte, eventBytes)
			for b.Loop() {
				if _, err := io.ReadFull(response.Body, event); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
