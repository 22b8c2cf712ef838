package scraper

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/proto"
)

func TestNodeCollectorMatchesHistogramVec(t *testing.T) {
	scraped := &target{}
	reference := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "reference"}, []string{"node"}).WithLabelValues("a")
	end := time.Unix(1e9, 0)
	for _, duration := range []time.Duration{0, 5 * time.Millisecond, 6 * time.Millisecond, time.Second, time.Second, 10 * time.Second, time.Minute} {
		scraped.requestStats.recordScrape(end.Add(-duration), end)
		reference.Observe(duration.Seconds())
	}
	var expected dto.Metric
	if err := reference.(prometheus.Metric).Write(&expected); err != nil {
		t.Fatal(err)
	}
	expected.Histogram.CreatedTimestamp = nil

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(newNodeCollector(&Scraper{targets: map[string]*target{"a": scraped, "not-scraped": {}}}))
	families, err := registry.Gather()
	if err != nil || len(families) != 2 {
		t.Fatalf("Gather returned %v, %v; expected two families", families, err)
	}
	if actual := families[0].GetMetric(); len(actual) != 1 || actual[0].GetGauge().GetValue() != 1e9 {
		t.Errorf("last request time = %v, expected one series of 1e9", actual)
	}
	if actual := families[1].GetMetric(); len(actual) != 1 || !proto.Equal(actual[0], &expected) {
		t.Errorf("duration = %v, expected %v", actual, &expected)
	}
}
