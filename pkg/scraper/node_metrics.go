package scraper

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// durationBuckets are the upper bounds, in seconds, that kubernetes-sigs/metrics-server uses.
var durationBuckets = [...]float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}

// requestStats summarizes one node's scrapes in 112 bytes. Elements of a HistogramVec and a GaugeVec would take 1,900.
type requestStats struct {
	// counts is not cumulative. Its last element counts the scrapes that exceeded every bucket.
	counts          [len(durationBuckets) + 1]uint64
	totalSeconds    float64
	lastUnixSeconds int64
}

func (r *requestStats) recordScrape(start, end time.Time) {
	seconds := end.Sub(start).Seconds()
	bucket, _ := slices.BinarySearch(durationBuckets[:], seconds)
	r.counts[bucket]++
	r.totalSeconds, r.lastUnixSeconds = r.totalSeconds+seconds, end.Unix()
}

// nodeCollector exports the requestStats of each node that has been scraped.
type nodeCollector struct {
	scraper               *Scraper
	duration, lastRequest *prometheus.Desc
}

func newNodeCollector(s *Scraper) nodeCollector {
	return nodeCollector{
		scraper:     s,
		duration:    prometheus.NewDesc("metrics_server_kubelet_request_duration_seconds", "How long scrapes of each node took.", []string{"node"}, nil),
		lastRequest: prometheus.NewDesc("metrics_server_kubelet_last_request_time_seconds", "When each node was last scraped, in Unix seconds.", []string{"node"}, nil),
	}
}

func (c nodeCollector) Describe(ch chan<- *prometheus.Desc) {
	ch <- c.duration
	ch <- c.lastRequest
}

func (c nodeCollector) Collect(ch chan<- prometheus.Metric) {
	for node, stats := range c.scraper.copyRequestStats() {
		ch <- &durationHistogram{desc: c.duration, node: node, stats: stats}
		ch <- prometheus.MustNewConstMetric(c.lastRequest, prometheus.GaugeValue, float64(stats.lastUnixSeconds), node)
	}
}

// durationHistogram is one node's histogram. Unlike prometheus.NewConstHistogram, it allocates its buckets together.
type durationHistogram struct {
	desc  *prometheus.Desc
	node  string
	stats requestStats
}

func (h *durationHistogram) Desc() *prometheus.Desc { return h.desc }

func (h *durationHistogram) Write(metric *dto.Metric) error {
	cumulativeCounts := h.stats.counts
	buckets, pointers := make([]dto.Bucket, len(durationBuckets)), make([]*dto.Bucket, len(durationBuckets))
	for i := range buckets {
		cumulativeCounts[i+1] += cumulativeCounts[i]
		buckets[i].UpperBound, buckets[i].CumulativeCount, pointers[i] = &durationBuckets[i], &cumulativeCounts[i], &buckets[i]
	}
	metric.Label = prometheus.MakeLabelPairs(h.desc, []string{h.node})
	metric.Histogram = &dto.Histogram{SampleCount: &cumulativeCounts[len(buckets)], SampleSum: &h.stats.totalSeconds, Bucket: pointers}
	return nil
}

func (s *Scraper) copyRequestStats() map[string]requestStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	statsByNode := make(map[string]requestStats, len(s.targets))
	for node, t := range s.targets {
		if t.requestStats.lastUnixSeconds != 0 {
			statsByNode[node] = t.requestStats
		}
	}
	return statsByNode
}
