//go:build prometheus

package history

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/pastdemand"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	cpuMetric      = "resource: {name: cpu}"
	memoryMetric   = "resource: {name: memory}"
	podsMetric     = "pods: {}"
	objectMetric   = "object: {target: {type: AverageValue, averageValue: 1}}"
	externalMetric = "external: {target: {type: AverageValue, averageValue: 1}}"
)

// demandQuery is the first metric of an autoscaler of the Deployment web, which has one pod.
type demandQuery struct {
	namespace, metric string
	// Either exportedName or query is set for a metric that the server collects.
	exportedName, query, seriesSelector string
	isService                           bool
	// otherPod is the name of a pod of another workload.
	otherPod, labelMatchers string
	// length is 6 hours by default.
	length time.Duration
}

var webPodLabels = labels.Set{"app": "web", appsv1.DefaultDeploymentUniqueLabelKey: "4444444444"}

func (q demandQuery) DescribeMetric(a *hpacache.Autoscaler, _ int) (*custommetrics.Description, error) {
	if q.exportedName+q.query == "" {
		return nil, nil
	}
	object := a.Target
	if q.isService {
		object = workload.Ref{Namespace: q.namespace, Kind: "Service", Name: "frontend"}
	}
	selector, err := labels.Parse(q.seriesSelector)
	return &custommetrics.Description{
		SeriesSelector: selector, Query: q.query, ExportedName: q.exportedName, IsCounter: q.exportedName == fleet.RequestCounterName,
		Object: object, PodSelector: webPodLabels.AsSelector(),
	}, err
}

func (q demandQuery) queryDemand(t *testing.T) ([]forecast.Point, error) {
	t.Helper()
	client, err := promquery.New(promquery.Options{URL: prometheus.URL, NamespaceLabel: "namespace", MaxSampleAge: time.Minute})
	sandboxtest.RequireNoError(t, err)
	config := pastdemand.Config{
		Prometheus: client, NamespaceLabel: "namespace", Series: podseries.DefaultOptions(), Inventory: inventory.New(inventory.Options{}), Collector: q,
		Workloads: workload.NewResolver(t.Context(), workload.Config{Client: fake.NewClientset(), Recoverer: controller.NewRecoverer("test", controller.NewPanicCounter(nil))}),
	}
	config.Series.LabelMatchers = q.labelMatchers
	pod := inventorytest.NewPod(q.namespace, "web-4444444444-zzzzz", "node", backfillEnd, "app")
	pod.Labels, pod.Spec.InitContainers = webPodLabels, []corev1.Container{{Name: "migrate"}}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-4444444444", Controller: new(true)}}
	config.Inventory.SetPod(pod)
	config.Inventory.SetPod(inventorytest.NewPod(q.namespace, cmp.Or(q.otherPod, "db-0"), "node", backfillEnd, "app"))
	source, err := pastdemand.New(config)
	sandboxtest.RequireNoError(t, err)

	target := &workload.Workload{Ref: workload.Ref{Namespace: q.namespace, Group: "apps", Kind: "Deployment", Name: "web"}, Selector: webPodLabels.AsSelector()}
	autoscaler := &hpacache.Autoscaler{Key: hpacache.Key{Namespace: q.namespace, Name: "web"}, Target: target.Ref}
	autoscaler.Spec.Metrics = make([]autoscalingv2.MetricSpec, 1)
	sandboxtest.RequireNoError(t, yaml.UnmarshalStrict([]byte(q.metric), &autoscaler.Spec.Metrics[0]))
	return source.QueryDemand(t.Context(), autoscaler, target, backfillEnd.Add(-cmp.Or(q.length, 6*time.Hour)), backfillEnd)
}

// assertConstantDemand allows for the steps at the ends of up to two periods with data, and for a lookback of 5 minutes.
func assertConstantDemand(t *testing.T, points []forecast.Point, expectedDemand float64, expectedDuration time.Duration) {
	t.Helper()
	if actual := time.Duration(len(points)) * forecast.Step; (actual - expectedDuration).Abs() > 2*forecast.Step {
		t.Errorf("expected points for %v, actual %v", expectedDuration, actual)
	}
	for i, point := range points {
		if math.Abs(point.Demand-expectedDemand) > 0.02*expectedDemand || !point.Time.Truncate(forecast.Step).Equal(point.Time) || i > 0 && !point.Time.After(points[i-1].Time) {
			t.Fatalf("point %d: expected the demand %v at an ascending multiple of the step, actual %v", i, expectedDemand, point)
		}
	}
}

func TestQueryDemandReconstructsTheTotal(t *testing.T) {
	t.Parallel()
	const counter, hour = fleet.RequestCounterName, time.Hour
	for name, testCase := range map[string]struct {
		demandQuery
		expectedDemand   float64
		expectedDuration time.Duration
	}{
		"CPU of all containers":         {demandQuery{namespace: "duplicates", metric: cpuMetric}, 30.5, 4 * hour},
		"memory of one container":       {demandQuery{namespace: "duplicates", metric: "containerResource: {name: memory, container: app}"}, 400 * mi, 4 * hour},
		"label matchers":                {demandQuery{namespace: "duplicates", metric: cpuMetric, labelMatchers: `job="a"`}, 0.5, 4 * hour},
		"CPU with a gap":                {demandQuery{namespace: "gap", metric: cpuMetric, length: 3 * day}, 0.5, 4 * hour},
		"CPU with slow scrapes":         {demandQuery{namespace: "slow-scrapes", metric: cpuMetric}, 1, 4 * hour},
		"memory with slow scrapes":      {demandQuery{namespace: "slow-scrapes", metric: memoryMetric}, 800 * mi, 4 * hour},
		"memory in a rollout":           {demandQuery{namespace: "rollout", metric: memoryMetric}, 400 * mi, 4 * hour},
		"above the server's limit":      {demandQuery{namespace: "large", metric: cpuMetric}, 150, 4 * hour},
		"counter":                       {demandQuery{namespace: "requests", metric: podsMetric, exportedName: counter}, 22, 4 * hour},
		"counter with a selector":       {demandQuery{namespace: "requests", metric: podsMetric, exportedName: counter, seriesSelector: "code!=200"}, 2, 4 * hour},
		"counter without the series up": {demandQuery{namespace: "without-up", metric: podsMetric, exportedName: counter}, 11, 4 * hour},
		"gauge of a Service":            {demandQuery{namespace: "requests", metric: objectMetric, exportedName: fleet.QueueGaugeName, isService: true}, 8, 4 * hour},
		"query with a NaN series":       {demandQuery{namespace: "requests", metric: externalMetric, query: "backlog"}, 42, 2 * hour},
		"query with a selector":         {demandQuery{namespace: "requests", metric: externalMetric, query: "backlog", seriesSelector: "queue=a"}, 30, 3 * hour},
		"query with a default":          {demandQuery{namespace: "without-up", metric: externalMetric, query: "sum(backlog) or vector(0)"}, 1000, 4 * hour},
		"default while targets exist":   {demandQuery{namespace: "requests", metric: externalMetric, query: "sum(missing) or vector(0)"}, 0, 4 * hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			points, err := testCase.queryDemand(t)
			sandboxtest.RequireNoError(t, err)
			assertConstantDemand(t, points, testCase.expectedDemand, testCase.expectedDuration)
		})
	}
}

// rate extrapolates a series that has ended by up to one scrape interval, so a replacement may raise one or two steps.
func TestQueryDemandBoundsTheErrorWhenAPodIsReplaced(t *testing.T) {
	t.Parallel()
	for namespace, testCase := range map[string]struct {
		replacementAge, expectedDuration time.Duration
		maxDemand                        float64
	}{
		"rollout": {3 * time.Hour, 4 * time.Hour, 0.5 * 1.25},
		"shop":    {3 * day, 9 * day, 2 * 0.5}, // Both pods run for one minute.
	} {
		t.Run(namespace, func(t *testing.T) {
			points, err := demandQuery{namespace: namespace, metric: cpuMetric, length: forecast.MaxLength}.queryDemand(t)
			sandboxtest.RequireNoError(t, err)
			for i, point := range points {
				isNearReplacement := (backfillEnd.Sub(point.Time) - testCase.replacementAge).Abs() <= forecast.Step
				if isNearReplacement && point.Demand > 0.5 && point.Demand <= testCase.maxDemand {
					points[i].Demand = 0.5
				}
			}
			assertConstantDemand(t, points, 0.5, testCase.expectedDuration)
		})
	}
}

func TestQueryDemandAssignsAPeakToItsSteps(t *testing.T) {
	t.Parallel()
	points, err := demandQuery{namespace: "peak", metric: cpuMetric}.queryDemand(t)
	sandboxtest.RequireNoError(t, err)
	var offsets []string
	for _, point := range points {
		if point.Demand > 0.51 {
			offsets = append(offsets, point.Time.Sub(peakStart).String())
		}
	}
	if actual := strings.Join(offsets, " "); actual != "0s 5m0s" {
		t.Errorf("expected a peak in the steps at 0s and 5m0s after its start, actual %q", actual)
	}
}

func TestQueryDemandRejectsATotalThatItCannotReconstruct(t *testing.T) {
	t.Parallel()
	const counter = fleet.RequestCounterName
	for name, testCase := range map[string]struct {
		demandQuery
		expectedError string
	}{
		"no series":             {demandQuery{namespace: "empty", metric: cpuMetric}, "no past series"},
		"only a default":        {demandQuery{namespace: "empty", metric: externalMetric, query: "sum(backlog) or vector(0)"}, "no past series"},
		"ambiguous pod names":   {demandQuery{namespace: "shop", metric: cpuMetric, otherPod: "web-5555555555-bbbbb"}, "ambiguous"},
		"adapter":               {demandQuery{namespace: "requests", metric: podsMetric}, "adapter"},
		"Object Value target":   {demandQuery{namespace: "requests", metric: "object: {target: {type: Value, value: 1}}", exportedName: counter}, "Value target"},
		"External Value target": {demandQuery{namespace: "requests", metric: "external: {target: {type: Value, value: 1}}", query: "backlog"}, "Value target"},
		"range bounds":          {demandQuery{namespace: "requests", metric: externalMetric, query: "backlog @ end()"}, "@ end()"},
		"two endpoints":         {demandQuery{namespace: "two-endpoints", metric: podsMetric, exportedName: counter}, "several endpoints"},
		"replaced target label": {demandQuery{namespace: "honor-labels", metric: podsMetric, exportedName: counter}, "no past series"},
		"selected target label": {demandQuery{namespace: "requests", metric: podsMetric, exportedName: counter, seriesSelector: "ha!=2"}, "label ha"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if points, err := testCase.queryDemand(t); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), testCase.expectedError) {
				t.Errorf("expected ErrUnsupported with %q, actual %d points and the error %v", testCase.expectedError, len(points), err)
			}
		})
	}
}
