package podseries

import (
	"fmt"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/spf13/pflag"
)

// Options describe how Prometheus names and labels the series of pods.
type Options struct {
	CPUMetric, MemoryMetric string
	// JobName, if it is not empty, is the required value of the label job of cAdvisor's series.
	JobName                                  string
	NamespaceLabel, PodLabel, ContainerLabel string
	// LabelMatchers is a list of PromQL matchers that is added to every selector.
	LabelMatchers string
}

// DefaultOptions returns the options for the series that a kubelet exports at /metrics/cadvisor.
func DefaultOptions() Options {
	return Options{
		CPUMetric: "container_cpu_usage_seconds_total", MemoryMetric: "container_memory_working_set_bytes",
		NamespaceLabel: "namespace", PodLabel: "pod", ContainerLabel: "container",
	}
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.CPUMetric, "history-cpu-metric", o.CPUMetric, "Name of the counter of a container's CPU seconds.")
	flags.StringVar(&o.MemoryMetric, "history-memory-metric", o.MemoryMetric, "Name of the gauge of a container's working set in bytes.")
	flags.StringVar(&o.JobName, "prometheus-cadvisor-job-name", o.JobName, "Prometheus job from which CPU and memory history is imported. Defaults to every job.")
	flags.StringVar(&o.NamespaceLabel, "container-namespace-label", o.NamespaceLabel, "Label of the imported series that holds the namespace.")
	flags.StringVar(&o.PodLabel, "container-pod-name-label", o.PodLabel, "Label of the imported series that holds the pod's name.")
	flags.StringVar(&o.ContainerLabel, "container-name-label", o.ContainerLabel, "Label of the imported series that holds the container's name.")
	flags.StringVar(&o.LabelMatchers, "history-label-matchers", o.LabelMatchers,
		`PromQL matchers that the imported series must satisfy, such as cluster="prod". Required if --prometheus-url holds the series of several clusters.`)
}

// Validate returns an error for each invalid option.
func (o *Options) Validate() (errs []error) {
	for _, option := range [][2]string{{"history-cpu-metric", o.CPUMetric}, {"history-memory-metric", o.MemoryMetric}} {
		if !model.LegacyValidation.IsValidMetricName(option[1]) {
			errs = append(errs, fmt.Errorf("--%s must be a Prometheus metric name, not %q", option[0], option[1]))
		}
	}
	for _, option := range [][2]string{
		{"container-namespace-label", o.NamespaceLabel}, {"container-pod-name-label", o.PodLabel}, {"container-name-label", o.ContainerLabel},
	} {
		if !model.LegacyValidation.IsValidLabelName(option[1]) {
			errs = append(errs, fmt.Errorf("--%s must be a Prometheus label name, not %q", option[0], option[1]))
		}
	}
	if _, err := o.parseLabelMatchers(); err != nil {
		errs = append(errs, err)
	}
	return errs
}

// parseLabelMatchers parses LabelMatchers, which may be enclosed in braces.
func (o *Options) parseLabelMatchers() ([]*labels.Matcher, error) {
	list := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(o.LabelMatchers), "{"), "}")
	matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector("{" + list + "}")
	if err != nil {
		return nil, fmt.Errorf(`--history-label-matchers must be PromQL matchers with quoted values, such as cluster="prod", not %q: %w`, o.LabelMatchers, err)
	}
	return matchers, nil
}
