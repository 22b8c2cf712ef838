package scraper

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
)

// metrics are the scraper's self-metrics. Those named metrics_server_ keep dashboards
// for kubernetes-sigs/metrics-server working.
type metrics struct {
	succeeded, failed      prometheus.Counter
	batchDuration          prometheus.Histogram
	failures, extraScrapes *prometheus.CounterVec
	throttledNodes         prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	requests := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "metrics_server_kubelet_request_total", Help: "Scrapes of kubelets, by whether they succeeded.",
	}, []string{"success"})
	m := metrics{
		succeeded: requests.WithLabelValues("true"),
		failed:    requests.WithLabelValues("false"),
		batchDuration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "metrics_server_manager_tick_duration_seconds", Help: "Duration of each batch of scrapes, until its slowest scrape finished.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 15, 30, 60},
		}),
		failures: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "plimsoll_scrape_failures_total", Help: "Failed scrapes, by kind.",
		}, []string{"kind"}),
		extraScrapes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "plimsoll_extra_scrapes_total", Help: "Scrapes in addition to the scheduled ones, by cause.",
		}, []string{"cause"}),
		throttledNodes: factory.NewGauge(prometheus.GaugeOpts{
			Name: "plimsoll_extra_scrapes_waiting", Help: "Nodes whose extra scrape is due but delayed by a rate limit.",
		}),
	}
	// A counter that appears only with its first event hides that event from rate().
	for _, code := range reason.ListScrapeErrors() {
		m.failures.WithLabelValues(string(code))
	}
	for _, c := range []cause{causeInitial, causeRetry, causeAutoscaler, causeMidpoint, causeNewContainer, causeSecondSample} {
		m.extraScrapes.WithLabelValues(string(c))
	}
	return m
}
