package custommetrics

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetricsapi"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

var _ custommetricsapi.Source = (*Collector)(nil)

// ListPodValues returns the values of the pods that match podSelector. A pod without a usable sample is omitted.
func (c *Collector) ListPodValues(namespace string, podSelector labels.Selector, metric string, series labels.Selector) (map[string]custommetricsapi.Value, error) {
	// Each subscription is read once, so that the values of its pods belong to one snapshot.
	values, snapshots, selector := map[string]custommetricsapi.Value{}, map[*subscription]*snapshot{}, series.String()
	var firstErr error
	for _, pod := range c.config.Inventory.SelectPods(namespace, podSelector) {
		subscriptions, err := c.findPodSubscriptions(pod, metric, selector)
		if err != nil {
			return nil, err
		}
		for _, s := range subscriptions {
			if snapshots[s] == nil {
				snapshots[s] = s.readSnapshot()
			}
			value := snapshots[s]
			firstErr = cmp.Or(firstErr, value.err, value.partialErr, errNoSampleYet)
			if podValue, hasValue := value.byPod[pod.Name]; hasValue {
				values[pod.Name] = value.toAPIValue(podValue)
			}
		}
	}
	if len(values) == 0 {
		return nil, cmp.Or(firstErr, newNotFoundError(metric))
	}
	return values, nil
}

// GetPodValue returns the value of one pod. It returns ErrNotFound if only other pods of its workload have a value.
func (c *Collector) GetPodValue(namespace, name, metric string, series labels.Selector) (custommetricsapi.Value, error) {
	noValueErr := fmt.Errorf("%w: pod %q has no value of metric %q", custommetricsapi.ErrNotFound, namespace+"/"+name, metric)
	pod := c.config.Inventory.Pod(namespace, name)
	if pod == nil {
		return custommetricsapi.Value{}, noValueErr
	}
	subscriptions, err := c.findPodSubscriptions(pod, metric, series.String())
	if len(subscriptions) == 0 {
		return custommetricsapi.Value{}, cmp.Or(err, newNotFoundError(metric))
	}
	for _, s := range subscriptions {
		value := s.readSnapshot()
		if podValue, hasValue := value.byPod[name]; hasValue {
			return value.toAPIValue(podValue), nil
		}
		err = cmp.Or(err, value.err)
	}
	return custommetricsapi.Value{}, cmp.Or(err, noValueErr)
}

// GetObjectValue returns the sum over an object's pods. A partial sum is an error, because the caller could scale in on it.
func (c *Collector) GetObjectValue(namespace string, kind schema.GroupKind, name, metric string, series labels.Selector) (custommetricsapi.Value, error) {
	object := workload.Ref{Namespace: namespace, Group: kind.Group, Kind: kind.Kind, Name: name}
	value, err := readOnlySubscription(c.findSubscriptions(metricKey{autoscalingv2.ObjectMetricSourceType, namespace, metric, series.String(), object}), metric)
	if err != nil {
		return custommetricsapi.Value{}, err
	}
	return value.toAPIValue(value.total), nil
}

// ListExternalValues returns the series of a query's last result.
func (c *Collector) ListExternalValues(namespace, metric string, series labels.Selector) ([]custommetricsapi.Value, error) {
	key := metricKey{metricType: autoscalingv2.ExternalMetricSourceType, namespace: namespace, name: strings.ToLower(metric), selector: series.String()}
	value, err := readOnlySubscription(c.findSubscriptions(key), metric)
	if err != nil {
		return nil, err
	}
	values := make([]custommetricsapi.Value, len(value.series))
	for i, sample := range value.series {
		values[i] = value.toAPIValue(sample.Value)
		values[i].Labels = sample.Labels
	}
	return values, nil
}

func (c *Collector) findSubscriptions(key metricKey) []*subscription {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.subscriptions[key]))
}

// findPodSubscriptions returns the subscriptions of a Pods metric that select pod. It is a conflict if they name
// different endpoints.
func (c *Collector) findPodSubscriptions(pod *inventory.Pod, metric, selector string) (matching []*subscription, err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, g := range c.groups.findGroups(pod) {
		s := g.subscription
		isCanceled := c.subscriptions[s.metricKey][s.definition] != s // Its group stays indexed until it has stopped.
		if s.metricType == autoscalingv2.PodsMetricSourceType && s.name == metric && s.selector == selector && !isCanceled {
			matching = append(matching, s)
		}
	}
	if slices.ContainsFunc(matching, func(s *subscription) bool { return s.override != matching[0].override }) {
		return nil, newConflictError(metric)
	}
	return matching, nil
}

// readOnlySubscription returns the complete value of the only element of subscriptions. A request does not name its
// autoscaler, so several definitions of one metric are a conflict.
func readOnlySubscription(subscriptions []*subscription, metric string) (*snapshot, error) {
	if len(subscriptions) == 0 {
		return nil, newNotFoundError(metric)
	} else if len(subscriptions) > 1 {
		return nil, newConflictError(metric)
	}
	value := subscriptions[0].readSnapshot()
	if value.isIncomplete {
		return value, cmp.Or(value.partialErr, errNoSampleYet)
	}
	return value, cmp.Or(value.err, value.partialErr)
}

func (s *snapshot) toAPIValue(value float64) custommetricsapi.Value {
	return custommetricsapi.Value{Value: value, Timestamp: s.timestamp, Window: s.window}
}

func newNotFoundError(metric string) error {
	return fmt.Errorf("%w: metric %q is collected only for an autoscaler in this namespace that names it with the same selector and, if it is External, has its query in an annotation",
		custommetricsapi.ErrNotFound, metric)
}

func newConflictError(metric string) error {
	return fmt.Errorf("autoscalers in this namespace define metric %q differently; make their annotations equal, or rename one metric", metric)
}
