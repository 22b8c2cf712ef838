package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// storeCollector exports the store's statistics. It computes them only when /metrics is scraped.
type storeCollector struct {
	store                             *store.Store
	points, pods, nodes, dropped, age *prometheus.Desc
	nodesWithoutStatistics            *prometheus.Desc
}

func newStoreCollector(st *store.Store) *storeCollector {
	newDesc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &storeCollector{
		store:   st,
		points:  newDesc("metrics_server_storage_points", "Nodes and containers that have usage.", "type"),
		pods:    newDesc("plimsoll_pods", "Running pods on scraped nodes, by whether they have usage.", "state"),
		nodes:   newDesc("plimsoll_nodes", "Nodes, by whether their last scrape failed.", "state"),
		dropped: newDesc("plimsoll_dropped_readings_total", "Samples that were rejected, by reason.", "reason"),
		age:     newDesc("plimsoll_usage_age_seconds", "Time since the oldest served usage last received a new sample."),
		nodesWithoutStatistics: newDesc("plimsoll_nodes_without_container_statistics",
			"Nodes whose kubelet responds, but has stopped reporting usage for its running containers."),
	}
}

func (c *storeCollector) Describe(ch chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, ch) }

func (c *storeCollector) Collect(ch chan<- prometheus.Metric) {
	stats := c.store.CollectStats()
	sendGauge := func(desc *prometheus.Desc, value int, label string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), label)
	}
	sendGauge(c.points, stats.NodesServed, "node")
	sendGauge(c.points, stats.ContainersServed, "container")
	sendGauge(c.pods, stats.PodsServed, "served")
	sendGauge(c.pods, stats.PodsMissing, "missing")
	sendGauge(c.nodes, stats.Nodes-stats.NodesFailing, "ok")
	sendGauge(c.nodes, stats.NodesFailing, "failing")
	ch <- prometheus.MustNewConstMetric(c.nodesWithoutStatistics, prometheus.GaugeValue, float64(stats.NodesWithoutContainerStatistics))
	var age time.Duration
	if !stats.OldestNewSampleAt.IsZero() {
		age = time.Since(stats.OldestNewSampleAt)
	}
	ch <- prometheus.MustNewConstMetric(c.age, prometheus.GaugeValue, age.Seconds())
	for reason, count := range c.store.DroppedSamples() {
		ch <- prometheus.MustNewConstMetric(c.dropped, prometheus.CounterValue, float64(count), reason.String())
	}
}
