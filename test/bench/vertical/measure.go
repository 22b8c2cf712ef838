package vertical

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

const (
	// reviewInterval spreads the reviews over scrapes and reconciles, at about 150 per second.
	reviewInterval = 5 * time.Millisecond
	// probeCount is the number of pods whose memory usage is increased to measure the reaction time.
	probeCount = 25
)

func (b *benchmark) startServers(ctx context.Context) (err error) {
	b.config.ReportProgress("Starting the servers")
	startServer := func(mode string) (*sandbox.Server, error) {
		return b.cluster.StartServer(ctx, sandbox.ServerOptions{IsStandalone: true, Flags: []string{
			"--metric-resolution=15s", "--vertical-autoscaling=" + mode, sandbox.KubeletAccountFlag,
		}})
	}
	if b.disabledServer, err = startServer("off"); err != nil {
		return err
	}
	if b.enabledServer, err = startServer("apply"); err != nil {
		return err
	}
	err = b.pollMetricsUntil(ctx, func(m sandbox.SelfMetrics) bool { return int(countWrites(m, "status")) >= b.options.AutoscalerCount })
	elapsed := time.Since(b.enabledServer.StartTime)
	if err == nil {
		err = b.verifyStatuses(ctx)
	}
	b.recordValue("Start until every status is written", report.Seconds, elapsed.Seconds())
	return err
}

func countWrites(m sandbox.SelfMetrics, object string) float64 {
	return m.Sum("plimsoll_vertical_writes_total", "object="+object, "result=ok")
}

func (b *benchmark) pollMetricsUntil(ctx context.Context, isDone func(sandbox.SelfMetrics) bool) error {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		m, err := b.enabledServer.FetchMetrics(ctx)
		return err == nil && isDone(m), err
	})
}

// verifyStatuses checks that every autoscaler has a recommendation for both containers, as the write count implies.
func (b *benchmark) verifyStatuses(ctx context.Context) error {
	list, err := b.cluster.Dynamic.Resource(vpacache.Resource()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range list.Items {
		if len(getRecommendations(&list.Items[i])) != 2 {
			return fmt.Errorf("%s lacks a recommendation: %v", list.Items[i].GetName(), list.Items[i].Object["status"])
		}
	}
	return nil
}

func getRecommendations(unstructuredObject *unstructured.Unstructured) []vpav1.RecommendedContainerResources {
	var typed vpav1.VerticalPodAutoscaler
	if runtime.DefaultUnstructuredConverter.FromUnstructured(unstructuredObject.Object, &typed) != nil || typed.Status.Recommendation == nil {
		return nil
	}
	return typed.Status.Recommendation.ContainerRecommendations
}

func (b *benchmark) measureSteadyState(ctx context.Context) error {
	b.config.ReportProgress("Measuring the steady state")
	var loads []procstats.Load
	var first, last sandbox.SelfMetrics
	var maxReconcileAge float64
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		loads, err = procstats.MeasureLoads(ctx, b.config.Window, b.enabledServer.PID(), b.disabledServer.PID())
		return err
	})
	group.Go(func() error {
		end := time.Now().Add(b.config.Window)
		return b.pollMetricsUntil(ctx, func(m sandbox.SelfMetrics) bool {
			if last = m; first == nil {
				first = m
			}
			maxReconcileAge = max(maxReconcileAge, m.Sum("plimsoll_vertical_oldest_pass_age_seconds"))
			return time.Now().After(end)
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	enabled, disabled, minutes := loads[0], loads[1], b.config.Window.Minutes()
	b.recordValue("Added memory", report.Bytes, enabled.ResidentBytes-disabled.ResidentBytes)
	b.recordValue("Added CPU", report.Cores, enabled.Cores-disabled.Cores)
	b.recordValue("Resident memory, feature off", report.Bytes, disabled.ResidentBytes)
	b.recordValue("CPU, feature off", report.Cores, disabled.Cores)
	b.recordValue("Maximum time between reconciles", report.Seconds, maxReconcileAge)
	b.recordValue("Status writes per minute", report.Count, (countWrites(last, "status")-countWrites(first, "status"))/minutes)
	b.recordValue("Checkpoint writes per minute", report.Count, (countWrites(last, "checkpoint")-countWrites(first, "checkpoint"))/minutes)
	return nil
}

// measureAdmission measures request latency at the client, over one TLS connection, for pods that all get a patch.
func (b *benchmark) measureAdmission(ctx context.Context) error {
	b.config.ReportProgress("Timing admission")
	root, err := programs.FindRepositoryRoot()
	if err != nil {
		return err
	}
	if err := b.cluster.ApplyFiles(ctx, filepath.Join(root, "manifests/features/vertical-apply/webhook.yaml")); err != nil {
		return err
	}
	path, err := b.enabledServer.WaitForWebhookPath(ctx, admission.PodsPath)
	if err != nil {
		return err
	}
	config := rest.AnonymousClientConfig(b.enabledServer.Config())
	// kube-apiserver calls a webhook's Service over HTTP/1.1. Over HTTP/2, the server closes an anonymous client's
	// connection after each request.
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	latencies := make([]time.Duration, b.options.ReviewCount)
	for i := range latencies {
		pod := b.shape.NewPod(i%b.shape.PodCount(), 1)
		pod.Spec.NodeName = ""
		body, err := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
			Namespace: pod.Namespace, Operation: admissionv1.Create, Object: runtime.RawExtension{Object: pod},
		}})
		if err != nil {
			return err
		}
		start := time.Now()
		err = sendReview(ctx, client, b.enabledServer.URL+path, body)
		latencies[i] = time.Since(start)
		if err = errors.Join(err, procstats.Sleep(ctx, reviewInterval)); err != nil {
			return err
		}
	}
	slices.Sort(latencies)
	getPercentile := func(percent int) float64 { return latencies[(len(latencies)-1)*percent/100].Seconds() }
	b.recordValue("Admission latency, median", report.Seconds, getPercentile(50))
	b.recordValue("Admission latency, P99", report.Seconds, getPercentile(99))
	b.recordValue("Admission latency, maximum", report.Seconds, getPercentile(100))
	return nil
}

func sendReview(ctx context.Context, client *http.Client, url string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	responseBody, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err == nil && !bytes.Contains(responseBody, []byte(`"patch"`)) {
		return fmt.Errorf("the admission response has no patch: %s", responseBody)
	}
	return err
}

// measureReaction measures the time from an increase in a pod's memory usage to the update of its autoscaler's status.
func (b *benchmark) measureReaction(ctx context.Context) error {
	b.config.ReportProgress("Timing the reaction to a memory increase")
	latencies := make([]time.Duration, probeCount)
	group, ctx := errgroup.WithContext(ctx)
	for i := range latencies {
		group.Go(func() (err error) {
			latencies[i], err = b.probeReactionTime(ctx, i*b.options.AutoscalerCount/probeCount)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	slices.Sort(latencies)
	b.recordValue("Memory increase until new recommendation, median", report.Seconds, latencies[probeCount/2].Seconds())
	b.recordValue("Memory increase until new recommendation, maximum", report.Seconds, latencies[probeCount-1].Seconds())
	return nil
}

func (b *benchmark) probeReactionTime(ctx context.Context, index int) (time.Duration, error) {
	const peakMemory = "480Mi"
	app, pod := b.shape.GetAppName(index), b.shape.GetPodName(index*b.options.Replicas, 0)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, fleet.Memory, peakMemory)
	start := time.Now()
	if _, err := b.cluster.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return 0, err
	}
	err := wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		unstructuredObject, err := b.cluster.Dynamic.Resource(vpacache.Resource()).Namespace(app.Namespace).Get(ctx, app.Name, metav1.GetOptions{})
		return err == nil && getRecommendations(unstructuredObject)[0].UncappedTarget.Memory().Cmp(resource.MustParse(peakMemory)) > 0, err
	})
	return time.Since(start), err
}

func (b *benchmark) measurePeakMemory(context.Context) error {
	enabled, enabledErr := procstats.ReadMemory(b.enabledServer.PID())
	disabled, disabledErr := procstats.ReadMemory(b.disabledServer.PID())
	b.recordValue("Peak memory, feature on", report.Bytes, float64(enabled.Peak))
	b.recordValue("Peak memory, feature off", report.Bytes, float64(disabled.Peak))
	return errors.Join(enabledErr, disabledErr)
}
