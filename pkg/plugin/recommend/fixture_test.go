package recommend

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const (
	deploymentsPath = "/apis/apps/v1/deployments"
	daemonSetsPath  = "/apis/apps/v1/daemonsets"
	cronJobsPath    = "/apis/batch/v1/cronjobs"
	limitRangesPath = "/api/v1/limitranges"
	quotasPath      = "/api/v1/resourcequotas"
	hpasPath        = "/apis/autoscaling/v2/horizontalpodautoscalers"
	horizontalPath  = "/apis/autoscaling.plimsoll.dev/v1alpha1/horizontalautoscalers"
	vpasPath        = "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers"
	checkpointsPath = "/apis/autoscaling.k8s.io/v1/verticalpodautoscalercheckpoints"

	weekSeconds = 7 * 24 * 3600
)

// newList converts YAML items to a list response.
func newList(items ...string) clustertest.Response {
	converted := make([]string, len(items))
	for i, item := range items {
		encoded, err := yaml.YAMLToJSON([]byte(item))
		if err != nil {
			panic(fmt.Sprint(item, err))
		}
		converted[i] = string(encoded)
	}
	return clustertest.NewList(converted...)
}

// formatDeployment returns a Deployment of 2 replicas in the namespace shop.
func formatDeployment(name, podSpec string) string {
	return fmt.Sprintf(`{metadata: {namespace: shop, name: %q}, spec: {replicas: 2, template: {spec: {%s}}}}`, name, podSpec)
}

// formatApp returns the pod spec fields for one container named app.
func formatApp(resources string) string {
	return `containers: [{name: app, resources: {` + resources + `}}]`
}

// formatVPA returns a VerticalPodAutoscaler in mode Off, named like its target.
func formatVPA(kind, name, containerPolicies, recommendations string) string {
	return fmt.Sprintf(`{metadata: {namespace: shop, name: %[2]q},
		spec: {targetRef: {kind: %[1]s, name: %[2]q}, updatePolicy: {updateMode: "Off"}, resourcePolicy: {containerPolicies: [%[3]s]}},
		status: {recommendation: {containerRecommendations: [%[4]s]}}}`, kind, name, containerPolicies, recommendations)
}

func formatHorizontal(minReplicas, maxReplicas int, metrics string) string {
	return fmt.Sprintf(`{metadata: {namespace: shop, name: front},
		spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: %d, maxReplicas: %d, metrics: [%s]}}`, minReplicas, maxReplicas, metrics)
}

func newCheckpointList(bases ...v1alpha1.RecommendationBasis) clustertest.Response {
	var items []string
	for _, basis := range bases {
		encoded, _ := json.Marshal(basis)
		items = append(items, fmt.Sprintf(`{"metadata":{"namespace":"shop","annotations":{%q:%q}}}`, v1alpha1.BasisAnnotation, encoded))
	}
	return clustertest.NewMetadataList(items...)
}

// newBasis returns a week of history for a container of web, with cpuDemand millicores of demand.
func newBasis(container string, cpuDemand int64) v1alpha1.RecommendationBasis {
	return v1alpha1.RecommendationBasis{
		Autoscaler: "web", Container: container, HistorySeconds: weekSeconds,
		CPU:    v1alpha1.ResourceBasis{Usage: 87, Demand: cpuDemand, DemandSeconds: weekSeconds},
		Memory: v1alpha1.ResourceBasis{Usage: 260 << 20},
	}
}

const appRecommendation = `{containerName: app, target: {cpu: 100m, memory: 300Mi}}`

// newResponses returns a cluster with the oversized Deployment web, and then applies overrides.
func newResponses(overrides clustertest.Responses) clustertest.Responses {
	responses := clustertest.Responses{
		deploymentsPath: newList(formatDeployment("web", formatApp(`requests: {cpu: 1, memory: 1Gi}`))),
		vpasPath:        newList(formatVPA("Deployment", "web", "", appRecommendation)),
		checkpointsPath: newCheckpointList(newBasis("app", 0)),
	}
	for _, path := range []string{"/apis/apps/v1/statefulsets", daemonSetsPath, cronJobsPath, limitRangesPath, quotasPath, hpasPath} {
		responses[path] = newList()
	}
	maps.Copy(responses, overrides)
	return responses
}

func newOptions() Options { return Options{MinHistory: 24 * time.Hour} }

// runCommand returns stdout and stderr.
func runCommand(t *testing.T, overrides clustertest.Responses, o Options, format terminal.Format) (string, string) {
	t.Helper()
	var stdout, stderr strings.Builder
	if err := Run(t.Context(), clustertest.NewClient(t, newResponses(overrides)), o, terminal.NewOutput(&stdout, &stderr, format)); err != nil {
		t.Fatal(err)
	}
	return stdout.String(), stderr.String()
}
