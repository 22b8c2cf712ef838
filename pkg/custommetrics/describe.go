package custommetrics

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// Description says which series the value of a collected metric is the sum of.
type Description struct {
	SeriesSelector labels.Selector
	// Query is the PromQL of an External metric. If it is set, the fields below are not.
	Query string

	// ExportedName and IsCounter are as in the pods' latest responses.
	ExportedName string
	IsCounter    bool
	// Object is the workload or Service whose pods are scraped, and PodSelector is its selector.
	Object      workload.Ref
	PodSelector labels.Selector
}

// DescribeMetric describes a.Spec.Metrics[index]. It returns nil if this server does not collect that metric, and an
// error if the metric is invalid or no pod exports it yet.
func (c *Collector) DescribeMetric(a *hpacache.Autoscaler, index int) (*Description, error) {
	if !c.isCollected(a) {
		return nil, nil
	}
	current := c.findMetrics(a)
	if current == nil {
		return nil, errNoSampleYet
	}
	m, s := current.metrics[index], current.subscriptions[index]
	switch {
	case m == nil:
		return nil, nil
	case m.err != nil:
		return nil, m.err
	case m.query != "":
		return &Description{SeriesSelector: m.seriesSelector, Query: m.query}, nil
	}
	value, podSelector := s.readSnapshot(), s.pods.podSelector.Load()
	if value.exportedName == "" || podSelector == nil {
		return nil, cmp.Or(value.err, errNoSampleYet)
	}
	return &Description{
		SeriesSelector: m.seriesSelector, ExportedName: value.exportedName, IsCounter: value.isCounter, Object: m.object, PodSelector: *podSelector,
	}, nil
}
