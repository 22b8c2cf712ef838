package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
)

const autoscalerMetricsFlagName = "autoscaler-metrics"

// autoscalerMetricsFlag reads --autoscaler-metrics, which the horizontal and the vertical feature share.
type autoscalerMetricsFlag struct{ flags *pflag.FlagSet }

// addTo defines the flag, unless the other feature has defined it.
func (f *autoscalerMetricsFlag) addTo(sections *cliflag.NamedFlagSets) {
	f.flags = sections.FlagSet("metrics server")
	if f.flags.Lookup(autoscalerMetricsFlagName) == nil {
		f.flags.Bool(autoscalerMetricsFlagName, true,
			"Export series for each autoscaler at the leader's /metrics. They reveal the names, replica counts and requests of workloads in every namespace.")
	}
}

func (f *autoscalerMetricsFlag) registerIfEnabled(registry prometheus.Registerer, collector prometheus.Collector) error {
	isEnabled, err := f.flags.GetBool(autoscalerMetricsFlagName)
	if err != nil || !isEnabled {
		return err
	}
	return registry.Register(collector)
}
