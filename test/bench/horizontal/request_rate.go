package horizontal

import (
	"context"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	rateMetricName = "httpserver_requests_qps"
	// defaultRatePerPod is the autoscalers' target, in requests per second.
	defaultRatePerPod = 50
)

// listRateVariants returns the variants of the request rate scenarios.
func listRateVariants() []report.Variant { return []report.Variant{report.Plimsoll, report.Prometheus} }

// MeasureRateReactionTime doubles the request rate of 40 Deployments at random times, and measures the time until they
// are scaled.
func MeasureRateReactionTime(ctx context.Context, config harness.Config) ([]*report.Result, error) {
	return reactionScenario{
		name:         "rate-reaction",
		variants:     listRateVariants(),
		startCluster: startRateCluster,
		newDeployment: func(index int) *appsv1.Deployment {
			return newRateDeployment(formatDeploymentName(index), initialReplicas, initialReplicas*defaultRatePerPod, index)
		},
		startServers: startRateServers,
		newHPA: func(variant report.Variant, target types.NamespacedName) *autoscalingv2.HorizontalPodAutoscaler {
			return newRateHPA(variant, target, defaultRatePerPod)
		},
		loadAnnotation: fleet.RequestRate,
		doubledLoad:    strconv.Itoa(expectedReplicas * defaultRatePerPod),
		warmUpPeriod:   2 * prometheusScrapeInterval,
		// This fills the baseline's rate window, and lets Plimsoll reach its steady scrape interval.
		steadyPeriod:     prometheusRateWindow,
		firstChangeGoal:  report.Metric{Target: report.NewUnitFraction(5), Limit: new(4.0)},
		expectedTimeGoal: report.Metric{Target: report.NewUnitFraction(5), Limit: new(12.0)},
		overshootGoal:    report.Metric{Limit: new(0.0)},
		recordScrapes: func(r *reactionRun, result *report.Result) {
			recordMinScrapeInterval(result, r.variant, r.cluster)
		},
	}.measure(ctx, config)
}

func startRateCluster(ctx context.Context, config harness.Config, variant report.Variant) (*sandbox.Cluster, error) {
	return config.StartSandbox(ctx, buildSandboxOptions(variant))
}

// startRateServers starts Plimsoll as it is installed by default. For the baseline, it starts Prometheus, and Plimsoll
// only as its adapter on external.metrics.k8s.io.
func startRateServers(ctx context.Context, config harness.Config, cluster *sandbox.Cluster, variant report.Variant) error {
	if variant == report.Plimsoll {
		_, err := cluster.StartServer(ctx, config.BuildServerOptions(variant, "--horizontal-autoscaling=own", "--custom-metrics=internal", kubeletAccountFlag))
		return err
	}
	prometheus, err := startPrometheus(ctx, cluster)
	if err != nil {
		return err
	}
	_, err = cluster.StartServer(ctx, config.BuildServerOptions(variant,
		"--custom-metrics=api", "--external-metrics-api", "--prometheus-url="+prometheus.URL, kubeletAccountFlag))
	if err != nil {
		return err
	}
	return cluster.RegisterCustomMetricsAPIs(ctx, true)
}

// newRateDeployment returns a Deployment whose pods share totalRate requests per second, with Poisson arrivals.
func newRateDeployment(name string, replicas int32, totalRate float64, seed int) *appsv1.Deployment {
	container := sandbox.NewContainer("app", nil, nil)
	container.Ports = []corev1.ContainerPort{{Name: "metrics", ContainerPort: 8080}}
	deployment := sandbox.NewDeployment(metav1.NamespaceDefault, name, replicas, container)
	deployment.Spec.Template.Annotations = map[string]string{portAnnotation: "8080"}
	deployment.Annotations = buildRateAnnotations(totalRate, seed)
	return deployment
}

func buildRateAnnotations(totalRate float64, seed int) map[string]string {
	return map[string]string{fleet.RequestRate: strconv.FormatFloat(totalRate, 'f', -1, 64), fleet.PoissonSeed: strconv.Itoa(seed)}
}

// newRateHPA returns an HPA that targets ratePerPod: a Pods metric for Plimsoll, and a PromQL query for the baseline.
func newRateHPA(variant report.Variant, target types.NamespacedName, ratePerPod int64) *autoscalingv2.HorizontalPodAutoscaler {
	hpa := newHPA(target)
	metricTarget := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(ratePerPod, resource.DecimalSI)}
	if variant == report.Plimsoll {
		hpa.Spec.Metrics = []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.PodsMetricSourceType,
			Pods: &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: rateMetricName}, Target: metricTarget},
		}}
		return hpa
	}
	// A request to the external API does not name the HPA, so each needs its own metric name.
	metricName := target.Name + "-qps"
	hpa.Annotations = map[string]string{
		"query.autoscaling.plimsoll.dev/" + metricName: fmt.Sprintf(`sum(rate(%s{pod=~"%s-.*"}[%.0fs]))`, fleet.RequestCounterName, target.Name, prometheusRateWindow.Seconds()),
	}
	hpa.Spec.Metrics = []autoscalingv2.MetricSpec{{
		Type:     autoscalingv2.ExternalMetricSourceType,
		External: &autoscalingv2.ExternalMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: metricName}, Target: metricTarget},
	}}
	return hpa
}

// recordMinScrapeInterval records the shortest interval between two scrapes that any pod has observed.
func recordMinScrapeInterval(result *report.Result, variant report.Variant, cluster *sandbox.Cluster) {
	var minInterval time.Duration
	for _, stats := range cluster.Fleet.ListScrapeStats(metav1.NamespaceDefault) {
		if stats.Count > 1 && (minInterval == 0 || stats.MinInterval < minInterval) {
			minInterval = stats.MinInterval
		}
	}
	result.Record(variant, report.Metric{Name: "Shortest gap between scrapes of a pod", Unit: report.Seconds, Minimum: new(2.0)}, minInterval.Seconds())
}
