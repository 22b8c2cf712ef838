package vpa

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type selfMetrics struct {
	autoscalers, oldestReconcileAge, suspended prometheus.Gauge
	oomKills, admittedPods                     prometheus.Counter
	writes, updates, imports                   *prometheus.CounterVec
	admissionDuration                          prometheus.Histogram
	// isRunning is true while this replica reconciles autoscalers as the leader.
	isRunning atomic.Bool
}

func newSelfMetrics(registerer prometheus.Registerer) *selfMetrics {
	const prefix = "plimsoll_vertical_"
	factory := promauto.With(registerer)
	newGauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
	}
	newCounterOpts := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: prefix + name, Help: help}
	}
	m := &selfMetrics{
		autoscalers:        newGauge("autoscalers", "Number of VerticalPodAutoscalers."),
		oldestReconcileAge: newGauge("oldest_pass_age_seconds", "Longest time since any autoscaler's last successful reconcile. Zero unless this replica is the leader."),
		suspended:          newGauge("standing_down", "1 while a component of the upstream VerticalPodAutoscaler is running."),
		oomKills:           factory.NewCounter(newCounterOpts("oom_kills_total", "OOM kills and memory evictions recorded in a usage history.")),
		admittedPods:       factory.NewCounter(newCounterOpts("admitted_pods_total", "New pods whose resources the webhook changed.")),
		writes:             factory.NewCounterVec(newCounterOpts("writes_total", "Writes of statuses and checkpoints."), []string{"object", "result"}),
		updates:            factory.NewCounterVec(newCounterOpts("updates_total", "Attempts to resize or evict a pod."), []string{"action", "result"}),
		imports:            factory.NewCounterVec(newCounterOpts("history_imports_total", "Attempts to import a container's history from Prometheus."), []string{"result"}),
		admissionDuration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "admission_duration_seconds", Help: "Duration of pod admission requests.",
			Buckets: []float64{0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1},
		}),
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + "running", Help: "1 if this replica is running vertical autoscaling, otherwise 0."}, func() float64 {
		if m.isRunning.Load() {
			return 1
		}
		return 0
	})
	return m
}

// markRunning sets isRunning until stop is called.
func (m *selfMetrics) markRunning() (stop func()) {
	m.isRunning.Store(true)
	return func() { m.isRunning.Store(false) }
}

func (m *selfMetrics) instrumentHandler(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		handler.ServeHTTP(w, r)
		m.admissionDuration.Observe(time.Since(start).Seconds())
	})
}

func (m *selfMetrics) recordWrite(object string, err error) {
	m.writes.WithLabelValues(object, formatResult(err)).Inc()
}

func (m *selfMetrics) recordImport(err error) { m.imports.WithLabelValues(formatResult(err)).Inc() }

func formatResult(err error) string {
	if err != nil {
		return "failed"
	}
	return "ok"
}

func (m *selfMetrics) setSuspended(upstream upstreamComponents) {
	if upstream.isRunning() {
		m.suspended.Set(1)
	} else {
		m.suspended.Set(0)
	}
}
