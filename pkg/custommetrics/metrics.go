package custommetrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics holds the collector's own metrics.
type Metrics struct {
	scrapes, queries *prometheus.CounterVec
	endpoints        prometheus.Gauge
}

// NewMetrics registers the metrics with registerer, unless it is nil.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	const prefix = "plimsoll_custom_metrics_"
	factory, labelNames := promauto.With(registerer), []string{"result"}
	return &Metrics{
		scrapes:   factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + "scrapes_total", Help: "Scrapes of pods' endpoints."}, labelNames),
		queries:   factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + "queries_total", Help: "Queries of Prometheus."}, labelNames),
		endpoints: factory.NewGauge(prometheus.GaugeOpts{Name: prefix + "endpoints", Help: "Pod endpoints that are being scraped."}),
	}
}

func formatResult(err error) string {
	if err != nil {
		return "error"
	}
	return "ok"
}
