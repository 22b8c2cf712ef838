package pastdemand

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	promlabels "github.com/prometheus/prometheus/model/labels"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// readUsage returns the cores or bytes that the pods of target used, in the named container or, without a name, in all.
// Several series of one container are duplicates: from jobs or replicas of Prometheus, or from before and after a restart.
func (s *Source) readUsage(ctx context.Context, reader rangeReader, target *workload.Workload, resource corev1.ResourceName, container string) (totalsByTime, error) {
	kind, isKnown := resources.ParseKind(resource)
	if !isKnown {
		return nil, newUnsupportedError("the resource %q is neither cpu nor memory", resource)
	}
	pods, pattern, err := s.identifyPods(ctx, target.Ref, target.Selector)
	if err != nil {
		return nil, err
	}
	options := &s.config.Series
	reader.namespaceLabel = options.NamespaceLabel
	metric := [...]string{resources.CPU: options.CPUMetric, resources.Memory: options.MemoryMetric}[kind]
	matcher := &promlabels.Matcher{Type: promlabels.MatchEqual, Name: options.ContainerLabel, Value: container}
	if container == "" {
		matcher.Type, matcher.Value = promlabels.MatchNotRegexp, buildExcludedContainerPattern(pods)
	}
	samples, err := measureSampling(ctx, reader, s.selectors.FormatContainerSelector(metric, target.Namespace, pattern, matcher))
	if err != nil {
		return nil, err
	}
	return reader.readMinuteTotals(ctx, fmt.Sprintf("sum(max by (%s, %s) (%s))", options.PodLabel, options.ContainerLabel, samples.formatValue(kind == resources.CPU)))
}

// buildExcludedContainerPattern matches the container label of the whole pod, which is empty, of its sandbox, and of the
// init and ephemeral containers of pods.
func buildExcludedContainerPattern(pods []*inventory.Pod) string {
	excluded, included := sets.New("", "POD"), sets.New[string]()
	for _, pod := range pods {
		for i := range pod.Containers {
			if c := &pod.Containers[i]; c.Kind() == inventory.Regular || c.Kind() == inventory.Sidecar {
				included.Insert(regexp.QuoteMeta(c.Name()))
			} else {
				excluded.Insert(regexp.QuoteMeta(c.Name()))
			}
		}
	}
	return strings.Join(sets.List(excluded.Difference(included)), "|")
}
