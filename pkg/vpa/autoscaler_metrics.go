package vpa

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/objectmetrics"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// autoscalerCollector exports the series of each autoscaler while this replica is the leader.
type autoscalerCollector struct {
	*objectmetrics.Family
	controller *Controller

	info, condition                                 objectmetrics.Gauge
	recommendation, lowerBound, upperBound, request objectmetrics.Gauge
}

// NewAutoscalerCollector returns an unregistered collector of each autoscaler's status and of its pods' requests.
func (c *Controller) NewAutoscalerCollector() prometheus.Collector {
	// Prometheus would rename the labels "namespace" and "container", because the scrape target has them.
	family := objectmetrics.NewFamily("plimsoll_vertical_autoscaler_", "autoscaler_namespace", "autoscaler")
	addAmountGauge := func(name, help string) objectmetrics.Gauge {
		return family.AddGauge(name, help+", in cores or bytes.", "container_name", "resource")
	}
	return &autoscalerCollector{
		Family: family, controller: c,
		info:           family.AddGauge("info", "Always 1. The labels name the autoscaler's target and update mode.", "target_kind", "target_name", "update_mode"),
		condition:      family.AddGauge("condition", "1 for each condition in the autoscaler's status.", "condition", "status", "reason"),
		recommendation: addAmountGauge("recommendation", "The recommended request"),
		lowerBound:     addAmountGauge("lower_bound", "The lowest acceptable request"),
		upperBound:     addAmountGauge("upper_bound", "The highest acceptable request"),
		request:        addAmountGauge("request", "The most common request of the running pods without a startup boost"),
	}
}

// Collect implements prometheus.Collector.
func (c *autoscalerCollector) Collect(metrics chan<- prometheus.Metric) {
	if !c.controller.metrics.isRunning.Load() {
		return
	}
	writer := objectmetrics.NewWriter(metrics)
	for _, a := range c.controller.vpas.List() {
		writer.StartObject(a.Namespace, a.Name)
		writer.WriteSeries(c.info, 1, a.Target.Kind, a.Target.Name, string(a.Policy.Mode))
		for _, condition := range a.Status.Conditions {
			writer.WriteSeries(c.condition, 1, string(condition.Type), string(condition.Status), condition.Reason)
		}
		if a.IsUsable && len(a.Status.Recommendation) > 0 {
			// The Recoverer logs a panic, which would otherwise fail the whole scrape.
			_ = c.controller.config.Recoverer.Call(func() { c.writeContainers(writer, a) })
		}
	}
}

func (c *autoscalerCollector) writeContainers(writer *objectmetrics.Writer, a *vpacache.Autoscaler) {
	const maxContainers = objectmetrics.MaxSeriesPerGauge / int(resources.KindCount)
	runningPods := slices.DeleteFunc(c.controller.vpas.ListPods(a), func(pod *inventory.Pod) bool { return !pod.IsRunning || pod.IsDeleting })
	for _, container := range a.Status.Recommendation[:min(len(a.Status.Recommendation), maxContainers)] {
		// A cached summary would keep its requests after the last pod is gone.
		var summary containerSummary
		summary.observeRequests(container.Name, runningPods, c.controller.config.Workloads)
		writeAmounts(writer, c.request, container.Name, summary.runningRequests)
		writeAmounts(writer, c.recommendation, container.Name, container.Target)
		writeAmounts(writer, c.lowerBound, container.Name, container.LowerBound)
		writeAmounts(writer, c.upperBound, container.Name, container.UpperBound)
	}
}

// writeAmounts omits an amount of zero, which means that it is not set.
func writeAmounts(writer *objectmetrics.Writer, gauge objectmetrics.Gauge, containerName string, amounts resources.Amounts) {
	for kind := range resources.KindCount {
		value := float64(amounts[kind])
		if kind == resources.CPU {
			value /= 1000
		}
		if value > 0 {
			writer.WriteSeries(gauge, value, containerName, string(kind.Name()))
		}
	}
}
