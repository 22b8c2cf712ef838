package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const (
	// maxReasonQueries limits the diagnosis requests per component. Even many objects without usage have few distinct
	// reasons.
	maxReasonQueries = 200
	queryConcurrency = 8
)

type objectKey = types.NamespacedName

func (c *checker) checkNodes(ctx context.Context) {
	missing, totalCount := map[objectKey]bool{}, 0
	var notReadyNames []string
	_, err := cluster.ForEachItem(ctx, c.client.Core.CoreV1().Nodes().List, metav1.ListOptions{}, func(n *corev1.Node) {
		totalCount++
		if slices.ContainsFunc(n.Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue
		}) {
			notReadyNames = append(notReadyNames, n.Name)
		} else {
			missing[objectKey{Name: n.Name}] = true
		}
	})
	if c.reportReadError(Nodes, err) {
		return
	}
	_, err = cluster.ForEachItem(ctx, c.client.Metrics.NodeMetricses().List, metav1.ListOptions{}, func(m *metrics.NodeMetrics) { delete(missing, objectKey{Name: m.Name}) })
	if c.reportReadError(Nodes, err) {
		return
	}
	if notReadyNames != nil {
		c.addFinding(Nodes, Warning, "not checked because not ready: "+formatNames(notReadyNames, "node"), "See kubectl describe node.")
	}
	if !c.reportMissingUsage(ctx, Nodes, "node", missing) {
		c.addFinding(Nodes, OK, "usage for "+terminal.FormatCount(totalCount-len(notReadyNames), "ready node"), "")
	}
}

// listRunningPods omits pods that are being deleted.
func (c *checker) listRunningPods(ctx context.Context) (map[objectKey]bool, error) {
	running := map[objectKey]bool{}
	if groups, isAvailable := c.client.FetchPodSummary(ctx, c.namespace, ""); isAvailable {
		for i := range groups {
			for _, member := range groups[i].Members {
				if template := &groups[i].Template; template.Status.Phase == corev1.PodRunning && !member.IsDeleting {
					running[objectKey{Namespace: template.Namespace, Name: member.Name}] = true
				}
			}
		}
		return running, nil
	}
	runningPodOptions := metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodRunning)}
	_, err := cluster.ForEachItem(ctx, c.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(c.namespace).List, runningPodOptions,
		func(p *metav1.PartialObjectMetadata) {
			if p.DeletionTimestamp == nil {
				running[objectKey{Namespace: p.Namespace, Name: p.Name}] = true
			}
		})
	return running, err
}

func (c *checker) checkPods(ctx context.Context) {
	missing, err := c.listRunningPods(ctx)
	if c.reportReadError(Pods, err) {
		return
	}
	totalCount := len(missing)
	_, err = cluster.ForEachItem(ctx, c.client.Metrics.PodMetricses(c.namespace).List, metav1.ListOptions{},
		func(m *metrics.PodMetrics) { delete(missing, objectKey{Namespace: m.Namespace, Name: m.Name}) })
	if !c.reportReadError(Pods, err) && !c.reportMissingUsage(ctx, Pods, "pod", missing) {
		c.addFinding(Pods, OK, "usage for "+terminal.FormatCount(totalCount, "running pod"), "")
	}
}

// reportMissingUsage requests a diagnosis for each object in missing and adds one finding per reason. It reports
// whether it added any.
func (c *checker) reportMissingUsage(ctx context.Context, component Component, noun string, missing map[objectKey]bool) bool {
	keys := slices.SortedFunc(maps.Keys(missing), func(a, b objectKey) int { return strings.Compare(a.String(), b.String()) })
	queriedKeys := keys[:min(len(keys), maxReasonQueries)]
	diagnoses := make([]*cluster.Diagnosis, len(queriedKeys))
	var queries errgroup.Group
	queries.SetLimit(queryConcurrency)
	for i, key := range queriedKeys {
		queries.Go(func() error {
			if diagnosis, isMissing := c.client.DiagnoseMissingUsage(ctx, key.Namespace, key.Name); isMissing {
				diagnoses[i] = &diagnosis
			}
			return nil
		})
	}
	_ = queries.Wait() // The goroutines return no errors.

	names, serverMessages := map[Finding][]string{}, map[Finding][]string{}
	for i, diagnosis := range diagnoses {
		if diagnosis != nil {
			finding := c.classifyReason(component, diagnosis.Code)
			names[finding] = append(names[finding], strings.TrimPrefix(queriedKeys[i].String(), "/"))
			serverMessages[finding] = append(serverMessages[finding], diagnosis.Message)
		}
	}
	initialCount := len(c.findings)
	for _, finding := range slices.SortedFunc(maps.Keys(names), func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Message, b.Message), cmp.Compare(names[a][0], names[b][0]))
	}) {
		messages := slices.Compact(serverMessages[finding])
		message := cmp.Or(finding.Message, terminal.JoinTruncated(messages, len(messages)))
		c.addFinding(component, finding.Status, fmt.Sprintf("no usage for %s: %s", formatNames(names[finding], noun), message), finding.Remedy)
	}
	if unqueriedCount := len(keys) - len(queriedKeys); unqueriedCount > 0 {
		c.addFinding(component, Warning, "no usage for "+terminal.FormatCount(unqueriedCount, "other "+noun)+" (reasons not requested)", "")
	}
	return len(c.findings) > initialCount
}

// classifyReason returns the status, message and remedy for code. An empty Message selects the server's own
// messages, which name the node or container. A problem of one pod is only a warning, and a scrape error is
// Broken only under Nodes.
func (c *checker) classifyReason(component Component, code reason.Code) Finding {
	switch {
	case code.IsScrapeError() && component == Pods:
		return Finding{Status: Warning, Message: "the node cannot be scraped"}
	case code.IsScrapeError():
		return Finding{Status: Broken, Message: code.Summary(), Remedy: code.Remedy()}
	case code == reason.Waiting, code == reason.NodeNotScraped, code == reason.NotRunning:
		return Finding{Status: Warning, Message: code.Summary(), Remedy: code.Remedy()}
	case code == reason.NoNodeContainerStatistics:
		return Finding{Status: Broken, Remedy: code.Remedy()}
	case code == reason.NoContainerStatistics:
		return Finding{Status: Warning, Remedy: code.Remedy()}
	case component == Pods:
		return Finding{Status: Warning, Remedy: c.formatLogHint()}
	}
	return Finding{Status: Broken, Remedy: c.formatLogHint()}
}
