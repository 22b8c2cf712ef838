package serving

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime/debug"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/metrics/pkg/client/clientset/versioned/scheme"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/population"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	// cpuTolerance allows for rounding in counters that are sent as floating-point seconds.
	cpuTolerance = 1e-6
	// maxSampleAge allows for a sample that was 20 s old when scraped, and for a slow list response.
	maxSampleAge = 2 * time.Minute
)

// verifyResponses compares the server's responses with the simulated containers' actual usage. Two servers that
// pass return the same pods and values.
func (r *serverRun) verifyResponses(ctx context.Context) error {
	// With 5,000 nodes, the peer needs the memory that the decoded lists take.
	defer debug.FreeOSMemory()
	var errs []error
	for _, accept := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		var (
			pods  v1beta1.PodMetricsList
			nodes v1beta1.NodeMetricsList
		)
		if err := errors.Join(
			r.fetchObject(ctx, harness.Request{Path: allPodsPath, Accept: accept}, &pods),
			r.fetchObject(ctx, harness.Request{Path: allNodesPath, Accept: accept}, &nodes),
		); err != nil {
			return err
		}
		errs = append(errs, r.env.verifyPods(pods.Items, r.env.benchCase.shape.PodCount())...)
		errs = append(errs, verifyNodes(r.env.cluster.Fleet, nodes.Items)...)
	}
	// Verify the selector too: a query that wrongly matched nothing would be fast.
	var app v1beta1.PodMetricsList
	if err := r.fetchObject(ctx, harness.Request{Path: r.buildAppPath(0)}, &app); err != nil {
		return err
	}
	errs = append(errs, r.env.verifyPods(app.Items, r.env.benchCase.shape.CountAppPods(0))...)

	r.recordValue(report.Metric{Name: "Pods and nodes missing or wrong", Unit: report.Count, Limit: new(0.0)}, float64(len(errs)))
	if len(errs) > 0 {
		r.env.verificationErr = errors.Join(r.env.verificationErr, fmt.Errorf("%s, %s: %d incorrect items, first: %w", r.variant.Label(), r.env.benchCase.title, len(errs), errs[0]))
	}
	return nil
}

func (r *serverRun) fetchObject(ctx context.Context, request harness.Request, object runtime.Object) error {
	body, err := r.directClient.Read(ctx, request)
	if err != nil {
		return err
	}
	return runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, object)
}

// verifyPods returns one error per difference between items and the cluster's first podCount pods.
func (env *environment) verifyPods(items []v1beta1.PodMetrics, podCount int) (errs []error) {
	// Verifying 150,000 pods can take a minute.
	now := time.Now()
	expected := make(map[types.NamespacedName]int, podCount)
	for i := range podCount {
		expected[env.getPodName(i)] = i
	}
	for _, item := range items {
		name := types.NamespacedName{Namespace: item.Namespace, Name: item.Name}
		if i, ok := expected[name]; !ok {
			errs = append(errs, fmt.Errorf("pod %s is unexpected or duplicated", name))
		} else if err := env.verifyPod(i, item, now); err != nil {
			errs = append(errs, fmt.Errorf("pod %s: %w", name, err))
		}
		delete(expected, name)
	}
	for name := range expected {
		errs = append(errs, fmt.Errorf("pod %s is missing", name))
	}
	return errs
}

func (env *environment) verifyPod(i int, item v1beta1.PodMetrics, now time.Time) error {
	// kube-apiserver copies these labels from the node to a pod on creation, so replacement pods have them.
	delete(item.Labels, corev1.LabelTopologyRegion)
	delete(item.Labels, corev1.LabelTopologyZone)
	if expected := env.benchCase.shape.BuildPodLabels(i, env.getPodGeneration(i)); !maps.Equal(item.Labels, expected) {
		return fmt.Errorf("labels = %v, expected %v", item.Labels, expected)
	}
	if item.Window.Duration <= 0 || now.Sub(item.Timestamp.Time).Abs() > maxSampleAge {
		return fmt.Errorf("window %v or timestamp %v is out of range", item.Window.Duration, item.Timestamp)
	}
	usage := population.ComputeUsage(i)
	for _, container := range item.Containers {
		if err := verifyUsage(container.Usage, usage[container.Name]); err != nil {
			return fmt.Errorf("container %s: %w", container.Name, err)
		}
		delete(usage, container.Name)
	}
	if len(usage) > 0 {
		return fmt.Errorf("containers are missing: %v", usage)
	}
	return nil
}

func verifyNodes(nodes *fleet.Fleet, items []v1beta1.NodeMetrics) (errs []error) {
	served := map[string]corev1.ResourceList{}
	for _, item := range items {
		served[item.Name] = item.Usage
	}
	if expected := len(nodes.Nodes()); len(items) > expected {
		errs = append(errs, fmt.Errorf("node count = %d, expected %d", len(items), expected))
	}
	for _, node := range nodes.Nodes() {
		simulatedUsage := node.Usage()
		if err := verifyUsage(served[node.Name], population.Usage{Nanocores: int64(simulatedUsage.Cores * 1e9), Bytes: int64(simulatedUsage.MemoryBytes)}); err != nil {
			errs = append(errs, fmt.Errorf("node %s: %w", node.Name, err))
		}
	}
	return errs
}

func verifyUsage(served corev1.ResourceList, expected population.Usage) error {
	actual := population.Usage{Nanocores: served.Cpu().ScaledValue(-9), Bytes: served.Memory().Value()}
	if actual.Bytes != expected.Bytes || math.Abs(float64(actual.Nanocores-expected.Nanocores)) > cpuTolerance*float64(expected.Nanocores) {
		return fmt.Errorf("usage = %+v, expected %+v", actual, expected)
	}
	return nil
}
