package horizontal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/schedule"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

// dryRunCreate returns the spec as kube-apiserver would store it. Every accepted object must be decodable,
// because one undecodable object would stop the server's watch of all autoscalers.
func (f *horizontalFixture) dryRunCreate(kind schema.GroupVersionKind, fields string) (*v1alpha1.HorizontalAutoscalerSpec, error) {
	f.Helper()
	created, err := f.TryCreate(kind, f.newAutoscaler(fields), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		f.RequireNoError(fixture.CheckEqual(fmt.Sprintf("%q is Invalid or BadRequest", err), apierrors.IsInvalid(err) || apierrors.IsBadRequest(err), true))
		return nil, err
	}
	text, err := created.MarshalJSON()
	f.RequireNoError(err)
	var decoded v1alpha1.HorizontalAutoscaler
	if err := json.Unmarshal(text, &decoded); err != nil {
		f.Errorf("%s: accepted, but cannot be decoded: %v", fields, err)
	}
	decoded.Spec.Metrics = v1alpha1.GetMetricsOrDefault(&decoded.Spec.HorizontalPodAutoscalerSpec)
	return &decoded.Spec, nil
}

func formatEach(format string, values ...string) (specs []string) {
	for _, value := range values {
		specs = append(specs, fmt.Sprintf(format, value))
	}
	return specs
}

func TestCRDMatchesHPADefaultingAndValidation(t *testing.T) {
	f := newParallelFixture(t)
	metricTargets := []string{
		"type: Utilization, averageUtilization: 50", "type: AverageValue, averageValue: 100m", "type: Value, value: 3",
		"type: Utilization", "type: Utilization, averageUtilization: 0", "type: Utilization, averageUtilization: 3000000000", "averageValue: 1",
		"type: Other, averageValue: 1", "type: Value, averageValue: 1", "type: AverageValue, averageValue: 1, averageUtilization: 5",
		"type: Value, value: 1, averageValue: 1",
	}
	quantities := []string{"0.05", "1", `"1"`, "500m", "1Gi", `"1e3"`, `".5"`, "0", `"0"`, "0m", "-1", "-5m", "lots", "1 Gi", "1GB", "true", "{}", "{a: 1}", "[]", "[1]", `""`}
	specs := slices.Concat(
		[]string{"", "metrics: null", "metrics: []", "minReplicas: 0, " + queueMetricSpec, "behavior: {}", "metrics: [{type: Pods}]", "metrics: [{type: Other}]"},
		formatEach("minReplicas: %s", "0", "-1", "10", "11", "3000000000", "1.5"),
		formatEach("maxReplicas: %s", "null", "0", "1", "2147483647", "2147483648"),
		formatEach("scaleTargetRef: {%s}", "kind: Deployment, name: a", "apiVersion: v1, kind: Deployment, name: a", "kind: ReplicationController, name: a",
			"apiVersion: a/b/c, kind: X, name: a", "apiVersion: apps/v1, name: a", "apiVersion: apps/v1, kind: X", "apiVersion: apps/v1, kind: X, name: a/b",
			`apiVersion: apps/v1, kind: X, name: ".."`),
		formatEach("metrics: [{type: Resource, resource: {name: memory, target: {%s}}}]", metricTargets...),
		formatEach("metrics: [{type: ContainerResource, containerResource: {name: cpu, container: app, target: {%s}}}]", metricTargets...),
		formatEach("metrics: [{type: Pods, pods: {metric: {name: qps}, target: {%s}}}]", metricTargets...),
		formatEach("metrics: [{type: Object, object: {describedObject: {kind: Service, name: a}, metric: {name: qps}, target: {%s}}}]", metricTargets...),
		formatEach("metrics: [{type: External, external: {metric: {name: qps}, target: {%s}}}]", metricTargets...),
		formatEach("metrics: [{type: External, external: {metric: {name: %s}, target: {type: Value, value: 1}}}]", `""`, "a/b", `"a|b"`),
		formatEach("metrics: [{type: ContainerResource, containerResource: {%s, target: {type: AverageValue, averageValue: 1}}}]",
			"name: cpu, container: App", "name: cpu", "name: gpu, container: app"),
		formatEach("metrics: [{type: Pods, pods: {metric: {name: qps}, target: {type: AverageValue, averageValue: %s}}}]", quantities...),
		formatEach("behavior: {scaleUp: {tolerance: %s}}", quantities...),
		formatEach("behavior: {scaleDown: {%s}}", "stabilizationWindowSeconds: 3600", "stabilizationWindowSeconds: 3601", "stabilizationWindowSeconds: -1",
			"selectPolicy: Min", "selectPolicy: Disabled", "selectPolicy: Most", "policies: []"),
		formatEach("behavior: {scaleUp: {policies: [{%s}]}}", "type: Pods, value: 1, periodSeconds: 1800", "type: Pods, value: 1, periodSeconds: 1801",
			"type: Pods, value: 0, periodSeconds: 1", "type: Pods, value: 3000000000, periodSeconds: 1", "type: Nodes, value: 1, periodSeconds: 1", "type: Percent, value: 1"),
	)
	acceptedCount := 0
	for _, fields := range specs {
		hpa, hpaErr := f.dryRunCreate(hpaKind, fields)
		autoscaler, autoscalerErr := f.dryRunCreate(autoscalerKind, fields)
		switch {
		case (hpa == nil) != (autoscaler == nil):
			t.Errorf("%s:\nHPA: %v\nHorizontalAutoscaler: %v", fields, hpaErr, autoscalerErr)
		case autoscaler == nil:
		case !equality.Semantic.DeepEqual(autoscaler.HorizontalPodAutoscalerSpec, hpa.HorizontalPodAutoscalerSpec):
			t.Errorf("%s:\nHPA: %s\nHorizontalAutoscaler: %s", fields, &hpa.HorizontalPodAutoscalerSpec, &autoscaler.HorizontalPodAutoscalerSpec)
		default:
			acceptedCount++
		}
	}
	if acceptedCount < len(specs)/4 {
		t.Errorf("only %d of %d specs were accepted", acceptedCount, len(specs))
	}
}

func TestCRDDefaultsAndValidatesExtensionFields(t *testing.T) {
	f := newParallelFixture(t)
	const scheduleFormat = `schedules: [{name: a, cron: "@daily", %s}]`
	spec, err := f.dryRunCreate(autoscalerKind, "burst: {}, "+fmt.Sprintf(scheduleFormat, "duration: 1h30m, minReplicas: 2"))
	f.RequireNoError(err)
	f.RequireNoError(fixture.CheckEqual("the defaults", fmt.Sprintln(spec.Mode, spec.Burst.Factor), "Scale 4\n"))

	for field, specs := range map[string][]string{
		"spec.mode":                     {"mode: observe"},
		"external.metric.name":          formatEach("metrics: [{type: External, external: {metric: {name: %s}, target: {type: Value, value: 1}}}]", strings.Repeat("a", 1025)),
		"selector.matchLabels.a":        formatEach("metrics: [{type: External, external: {metric: {name: a, selector: {matchLabels: {a: %s}}}, target: {type: Value, value: 1}}}]", strings.Repeat("a", 1025)),
		"scaleUp.policies":              formatEach("behavior: {scaleUp: {policies: [%s]}}", strings.Repeat("{type: Pods, value: 1, periodSeconds: 1},", 101)),
		"spec.burst.factor":             formatEach("burst: {factor: %s}", "1", "21"),
		"spec.warmUpSeconds":            formatEach("warmUpSeconds: %s", "-1", "3601"),
		"spec.schedules[0].duration":    formatEach(scheduleFormat, "minReplicas: 2", "duration: 1 month, minReplicas: 2"),
		"spec.schedules[0].minReplicas": formatEach(scheduleFormat, "duration: 1h, minReplicas: 0", "duration: 1h, minReplicas: 3000000000"),
		"spec.schedules[1]":             formatEach(scheduleFormat, `duration: 1h, minReplicas: 2}, {name: a, cron: "@hourly", duration: 1h, minReplicas: 2`),
	} {
		for _, fields := range specs {
			_, err := f.dryRunCreate(autoscalerKind, fields)
			f.RequireNoError(fixture.CheckContains(fields, fmt.Sprint(err), field))
		}
	}
}

func TestCRDRejectsBadSchedulesWithMessageAndAcceptsWhatParses(t *testing.T) {
	f := newParallelFixture(t)
	schedules := [][3]string{
		{"CRON_TZ=Asia/Tokyo @daily", "", "1d"}, {"TZ=Asia/Tokyo 0 8 * * *", "Asia/Tokyo", "9H"}, {"CRON_TZ=Asia/Tokyo @daily", "UTC", "1h"},
		{"@daily", "PST", "1h"}, {"@daily", "Local", "1h"}, {"@daily", "+01:00", "1h"}, {"@daily", " America/Los_Angeles", "2 hours 30 min"},
		{"@daily", "", "0s"}, {"@daily", "", "90"}, {"@daily", "", "1.5w"},
	}
	for _, cron := range []string{
		"every day", "at 8 on each day", "@DAILY", "@every 1h", "0 8 * *", "0 0 8 * * *", "60 8 * * *", "0 24 * * *", "0 8 32 * *", "0 8 0 * *", "0 8 * 13 *", "0 8 * * 8", "0 8 L * *",
		"0 8 * * 7", "0 8 * * friday", "0 8 * * FRI-mon", " */15 08-17,22 1,15 jan-March ? ", "0-59/5 22-6 */2 * 1-5/2", "0 8 * * weekdays",
	} {
		schedules = append(schedules, [3]string{cron, "UTC", "1h"})
	}
	for _, s := range schedules {
		_, parseErr := schedule.Parse(s[0], s[1], s[2])
		_, err := f.dryRunCreate(autoscalerKind, fmt.Sprintf("schedules: [{name: a, minReplicas: 2, cron: %q, timeZone: %q, duration: %q}]", s[0], s[1], s[2]))
		if (err == nil) != (parseErr == nil) || err != nil && (!strings.Contains(err.Error(), "must ") || strings.Contains(err.Error(), "^")) {
			t.Errorf("%q:\nAPI server: %v\nparser: %v", s, err, parseErr)
		}
	}
	_, err := f.dryRunCreate(autoscalerKind, "metrics: [{type: Pods, pods: {metric: {name: qps}, target: {type: AverageValue, averageValue: 1GB}}}]")
	f.AssertContains(fmt.Sprint(err), "a positive quantity such as")
}

func TestAggregatedRolesCoverCRDExceptStatusWrites(t *testing.T) {
	f := newParallelFixture(t)
	const reads = "get horizontalautoscalers, get horizontalautoscalers/status, list horizontalautoscalers, list horizontalautoscalers/status, " +
		"watch horizontalautoscalers, watch horizontalautoscalers/status, " +
		"get horizontalautoscalercheckpoints, list horizontalautoscalercheckpoints, watch horizontalautoscalercheckpoints"
	writes := formatEach("%s horizontalautoscalers", "create", "update", "patch", "delete", "deletecollection")
	for role, extraPermissions := range map[string][]string{"view": nil, "edit": writes, "admin": writes} {
		f.RunKubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+role)
		user, err := f.Cluster.NewUserConfig(role)
		f.RequireNoError(err)
		expected := sets.New(strings.Split(reads, ", ")...).Insert(extraPermissions...)
		f.WaitUntil(func() error {
			actual := slices.DeleteFunc(sets.List(listPermissions(t, user, f.Namespace)), func(permission string) bool { return !strings.Contains(permission, "horizontalautoscaler") })
			return fixture.CheckEqual(role, fmt.Sprint(actual), fmt.Sprint(sets.List(expected)))
		})
	}
}
