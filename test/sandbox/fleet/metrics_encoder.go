package fleet

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// metricsEncoder encodes summaries in the format of /metrics/resource. A fleet shares one to pool gzip writers.
type metricsEncoder struct {
	gzipWriters sync.Pool
}

func (e *metricsEncoder) writeResponse(w http.ResponseWriter, r *http.Request, s summary) {
	format := expfmt.Negotiate(r.Header)
	w.Header().Set("Content-Type", string(format))
	var body io.Writer = w
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressor, ok := e.gzipWriters.Get().(*gzip.Writer)
		if !ok {
			compressor = gzip.NewWriter(nil)
		}
		defer e.gzipWriters.Put(compressor)
		compressor.Reset(w)
		defer compressor.Close()
		body = compressor
	}

	buffered := bufio.NewWriter(body)
	encoder := expfmt.NewEncoder(buffered, format)
	for _, family := range s.buildFamilies() {
		if len(family.Metric) > 0 && encoder.Encode(family) != nil {
			return // the client disconnected
		}
	}
	_ = buffered.Flush() // fails only if the client disconnected
}

// buildFamilies returns the summary's metric families in the kubelet's order.
func (s summary) buildFamilies() []*dto.MetricFamily {
	getCPU := func(s series) float64 { return s.cpuSeconds }
	getMemory := func(s series) float64 { return s.memoryBytes }
	getSwap := func(s series) float64 { return s.swapBytes }
	getStartTime := func(s series) float64 { return float64(s.startTime.UnixMilli()) / 1e3 }
	getZero := func(series) float64 { return 0 }
	node := []series{s.node}

	return []*dto.MetricFamily{
		buildFamily("container_cpu_usage_seconds_total", s.containers, getCPU),
		buildFamily("container_memory_working_set_bytes", s.containers, getMemory),
		removeTimestamps(buildFamily("container_start_time_seconds", s.containers, getStartTime)),
		buildFamily("container_swap_limit_bytes", s.containers, getZero),
		buildFamily("container_swap_usage_bytes", s.containers, getSwap),
		buildFamily("node_cpu_usage_seconds_total", node, getCPU),
		buildFamily("node_memory_working_set_bytes", node, getMemory),
		buildFamily("node_swap_usage_bytes", node, getSwap),
		buildFamily("pod_cpu_usage_seconds_total", s.pods, getCPU),
		buildFamily("pod_memory_working_set_bytes", s.pods, getMemory),
		buildFamily("pod_swap_usage_bytes", s.pods, getSwap),
		removeTimestamps(buildFamily("resource_scrape_error", node, getZero)),
	}
}

func buildFamily(name string, seriesList []series, getValue func(series) float64) *dto.MetricFamily {
	f := &dto.MetricFamily{
		Name:   &name,
		Help:   new("Simulated " + strings.ReplaceAll(name, "_", " ")),
		Type:   dto.MetricType_GAUGE.Enum(),
		Metric: make([]*dto.Metric, len(seriesList)),
	}
	isCounter := strings.HasSuffix(name, "_total")
	if isCounter {
		f.Type = dto.MetricType_COUNTER.Enum()
	}
	for i, s := range seriesList {
		f.Metric[i] = &dto.Metric{Label: s.labels, TimestampMs: new(s.timestamp.UnixMilli())}
		if isCounter {
			f.Metric[i].Counter = &dto.Counter{Value: new(getValue(s))}
		} else {
			f.Metric[i].Gauge = &dto.Gauge{Value: new(getValue(s))}
		}
	}
	return f
}

func removeTimestamps(f *dto.MetricFamily) *dto.MetricFamily {
	for _, metric := range f.Metric {
		metric.TimestampMs = nil
	}
	return f
}
