package recommend

import (
	"cmp"
	"encoding/csv"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

type responses = clustertest.Responses

func TestRunProposesSafeResources(t *testing.T) {
	const (
		cpuMetric    = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}`
		memoryMetric = `{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}`
		appMetric    = `{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}}`
		valueMetric  = `{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 90m}}}`
		withSidecar  = `containers: [{name: app, resources: {requests: {cpu: 1, memory: 300Mi}}}],
			initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: 10m}}}]`
	)
	forbidden := clustertest.NewError(http.StatusForbidden, "forbidden", "")
	small := formatApp(`requests: {cpu: 50m, memory: 100Mi}, limits: {cpu: 2, memory: 200Mi}`)
	guaranteed := formatApp(`limits: {cpu: 1, memory: 1Gi}`)
	editBasis := func(cpuDemand int64, edit func(*v1alpha1.RecommendationBasis)) clustertest.Response {
		basis := newBasis("app", cpuDemand)
		edit(&basis)
		return newCheckpointList(basis)
	}
	editVPA := func(old, replacement string) string {
		return strings.Replace(formatVPA("Deployment", "web", "", appRecommendation), old, replacement, 1)
	}
	withHPA := func(metric string, bases ...v1alpha1.RecommendationBasis) responses {
		return responses{hpasPath: newList(formatHorizontal(2, 10, metric)), checkpointsPath: newCheckpointList(bases...)}
	}
	// A row is: resource, request, limit, usage, advice, change, bound.
	for _, testCase := range []struct {
		name, podSpec, policies string
		overrides               responses
		expected                []string
	}{
		{name: "cut", expected: []string{"deployment/web: over-provisioned, 2 replicas app, 7d of history", "cpu 1000m - 87m 100m -1800m", "memory 1024Mi - 260Mi 300Mi -1448Mi", "shop 2.00 -1.80 2.00 -1.41"}},
		{name: "dead band", podSpec: formatApp(`requests: {cpu: 110m, memory: 280Mi}`), expected: []string{"right-sized", "cpu 110m - 87m 100m - memory"}},
		{name: "raise above the limit", podSpec: small, expected: []string{"under-provisioned", "cpu 50m 2000m 87m 100m +100m", "memory 100Mi 200Mi→600Mi 260Mi 300Mi +400Mi"}},
		{name: "raise with RequestsOnly", podSpec: small, policies: `{containerName: app, controlledValues: RequestsOnly}`, expected: []string{"memory 100Mi 200Mi 260Mi 200Mi +200Mi Limit"}},
		{name: "cut keeps the limit", podSpec: formatApp(`requests: {cpu: 1}, limits: {memory: 1Gi}`), expected: []string{"memory 1024Mi 1024Mi 260Mi 300Mi -1448Mi"}},
		{name: "no requests", podSpec: formatApp(``), expected: []string{"under-provisioned", "cpu - - 87m 100m +200m", "from BestEffort to Burstable"}},
		{name: "Guaranteed", podSpec: guaranteed, expected: []string{"cpu 1000m 1000m→100m 87m 100m", "stay Guaranteed"}},
		{name: "Guaranteed with RequestsOnly", podSpec: guaranteed, policies: `{containerName: "*", controlledValues: RequestsOnly}`, expected: []string{"no change proposed", "would end the Guaranteed"}},
		{name: "limit of zero", podSpec: formatApp(`limits: {cpu: 0}`), expected: []string{"cpu - - 87m - - memory"}},
		{name: "controlledResources", policies: `{containerName: app, controlledResources: [memory]}`, expected: []string{"cpu 1000m - 87m - - memory"}},
		{name: "mode Off", policies: `{containerName: app, mode: "Off"}`, expected: []string{"no recommendation", "shop 2.00 - 2.00 -"}},
		{name: "pod-level limit", podSpec: formatApp(`requests: {memory: 100Mi}`) + `, resources: {limits: {memory: 200Mi}}`, expected: []string{"200Mi +200Mi PodResources"}},
		{
			name: "LimitRange", podSpec: formatApp(``),
			overrides: responses{limitRangesPath: newList(`{metadata: {namespace: shop}, spec: {limits: [{type: Container, min: {cpu: 200m},
				default: {memory: 128Mi}, defaultRequest: {cpu: 500m, memory: 128Mi}}]}}`)},
			expected: []string{"cpu 500m - 87m 200m -600m LimitRange", "memory 128Mi 128Mi→300Mi"},
		},
		{
			name: "short history raises but does not cut", podSpec: formatApp(`requests: {cpu: 1, memory: 100Mi}`),
			overrides: responses{checkpointsPath: editBasis(0, func(b *v1alpha1.RecommendationBasis) { b.HistorySeconds = 24*3600 - 1 })},
			expected:  []string{"23h of history", "cpu 1000m - 87m 100m - memory", "+400Mi", "No cut is proposed with under 24h of history"},
		},
		{
			name: "OOM kill", overrides: responses{checkpointsPath: editBasis(0, func(b *v1alpha1.RecommendationBasis) { b.Memory.Bound = v1alpha1.BoundOOMKill })},
			expected: []string{"-1800m", "memory 1024Mi - 260Mi 300Mi - OOMKill", "not lowered after its OOM kill"},
		},
		{
			name: "ResourceQuota", podSpec: small, expected: []string{"under-provisioned", "100m +100m", "200Mi 260Mi 300Mi - ResourceQuota", "needs 800Mi of limits.memory", "shop 0.10 +0.10 0.20 -"},
			overrides: responses{quotasPath: newList(`{metadata: {namespace: shop}, spec: {hard: {cpu: 200m, limits.memory: 1Gi}}, status: {used: {cpu: 100m, limits.memory: 400Mi}}}`)},
		},
		{
			name: "maxAllowed below the need", expected: []string{"100m -1800m MaxAllowed", "300Mi - MaxAllowed", "needs more than the capped recommendation"},
			overrides: responses{vpasPath: newList(formatVPA("Deployment", "web", `{containerName: app, maxAllowed: {cpu: 100m, memory: 300Mi}}`,
				`{containerName: app, target: {cpu: 100m, memory: 300Mi}, uncappedTarget: {cpu: 200m, memory: 900Mi}}`))},
		},
		{name: "forbidden checkpoints", overrides: responses{checkpointsPath: forbidden}, expected: []string{"too little history", "history unknown", "cpu 1000m - - 100m -", "shop 2.00 - 2.00 -"}},
		{name: "forbidden LimitRanges", overrides: responses{limitRangesPath: forbidden}, expected: []string{"no change proposed", "shop 2.00 - 2.00 -"}},
		{name: "forbidden CronJobs", overrides: responses{cronJobsPath: forbidden}, expected: []string{"-1800m", "Listing CronJobs is forbidden"}},
		{
			name: "forbidden HPAs", podSpec: formatApp(`requests: {memory: 1Gi}`), overrides: responses{hpasPath: forbidden, "/apis/autoscaling/v2": clustertest.NewObject("{}")},
			expected: []string{"cannot be listed", "shop 0.00 - 2.00 -"},
		},
		{name: "no VPA", overrides: responses{vpasPath: newList()}, expected: []string{"for deployment/web.", "kubectl label namespace shop autoscaling.plimsoll.dev/recommend=true"}},
		{
			name: "second VPA applies", overrides: responses{vpasPath: newList(editVPA("", ""), strings.Replace(editVPA(`"Off"`, "InPlace"), `"web"`, "zone", 1))},
			expected: []string{"autoscaled", "Of 2 VerticalPodAutoscalers", "vpa/zone sets the pods' requests", "shop 0.00 - 0.00 -"},
		},
		{name: "invalid VPA", overrides: responses{vpasPath: newList(editVPA("status: {", `status: {conditions: [{type: ConfigUnsupported, status: "True", reason: InvalidSpec, message: bad}], `))}, expected: []string{"is invalid: bad", "shop 2.00 - 2.00 -"}},
		{name: "unsupported kind", overrides: responses{vpasPath: newList(formatVPA("Rollout", "web", "", appRecommendation))}, expected: []string{"because of their kind: Rollout/web"}},
		{
			name: "owned by an operator", expected: []string{"Database/main controls this workload", "shop 2.00 - 2.00 -"},
			overrides: responses{deploymentsPath: newList(strings.Replace(formatDeployment("web", guaranteed), "metadata: {", "metadata: {ownerReferences: [{kind: Database, name: main, controller: true}], ", 1))},
		},
		{name: "sidecar without a recommendation", podSpec: withSidecar, expected: []string{"proxy (sidecar), history unknown", "The native sidecar proxy has no recommendation"}},

		{name: "HPA at minReplicas", overrides: withHPA(cpuMetric, newBasis("app", 200)), expected: []string{"cpu 1000m - 87m 250m -1500m MinReplicas", "sized for minReplicas (2)", "-1448Mi"}},
		{name: "HPA within its range", overrides: withHPA(cpuMetric, newBasis("app", 3000)), expected: []string{"cpu 1000m - 87m 1000m - Utilization", "6 of at most 10 replicas"}},
		{name: "HPA at maxReplicas", overrides: withHPA(cpuMetric, newBasis("app", 8000)), expected: []string{"cpu 1000m - 87m 2000m +2000m MaxReplicas"}},
		{name: "HPA with default metric", overrides: withHPA("", newBasis("app", 320)), expected: []string{"targets 80% cpu", "250m -1500m"}},
		{name: "HPA without demand", overrides: withHPA(cpuMetric, newBasis("app", 0)), expected: []string{"1000m - Utilization", "demand of app is not known"}},
		{name: "HPA on memory without demand", overrides: withHPA(memoryMetric, newBasis("app", 200)), expected: []string{"-1800m", "1024Mi - Utilization"}},
		{name: "HPA on a value", overrides: withHPA(valueMetric, newBasis("app", 0)), expected: []string{"100m -1800m"}},
		{name: "HPA without a request", podSpec: formatApp(``), overrides: withHPA(cpuMetric, newBasis("app", 200)), expected: []string{"cpu - - 87m 250m +500m"}},
		{name: "HPA with minAllowed", policies: `{containerName: app, minAllowed: {cpu: 400m}}`, overrides: withHPA(cpuMetric, newBasis("app", 200)), expected: []string{"400m -1200m MinAllowed"}},
		{name: "HPA with maxAllowed", policies: `{containerName: app, maxAllowed: {cpu: 1500m}}`, overrides: withHPA(cpuMetric, newBasis("app", 8000)), expected: []string{"1500m +1000m MaxAllowed"}},
		{name: "HPA with a sidecar of unknown demand", podSpec: withSidecar, overrides: withHPA(cpuMetric, newBasis("app", 200)), expected: []string{"demand of proxy is not known", "shop 2.02 - "}},
		{name: "HPA with a busy sidecar", podSpec: withSidecar, overrides: withHPA(cpuMetric, newBasis("app", 200), newBasis("proxy", 400)), expected: []string{"740m -520m MinReplicas"}},
		{name: "HPA with an injected container", overrides: withHPA(cpuMetric, newBasis("app", 200), newBasis("mesh", 400)), expected: []string{"750m -500m MinReplicas"}},
		{name: "HPA on one container", podSpec: withSidecar, overrides: withHPA(appMetric, newBasis("app", 200)), expected: []string{"50% cpu of app", "250m -1500m"}},
		{
			name: "HorizontalAutoscaler with short demand history", expected: []string{"1000m - Utilization", "under 24h of demand history for ha/front"},
			overrides: responses{horizontalPath: newList(formatHorizontal(2, 10, cpuMetric)), checkpointsPath: editBasis(200, func(b *v1alpha1.RecommendationBasis) { b.CPU.DemandSeconds = 60 })},
		},
		{
			name: "HPA with a weekly peak", expected: []string{"800m -400m"},
			overrides: responses{hpasPath: newList(formatHorizontal(2, 10, cpuMetric)), checkpointsPath: editBasis(200, func(b *v1alpha1.RecommendationBasis) { b.CPU.MaxDemand = 4000 })},
		},
		{
			name: "HPA with a limit that follows, beside an idle sidecar", expected: []string{"1000m→795m"},
			podSpec: `containers: [{name: app, resources: {limits: {cpu: 1, memory: 300Mi}}}],
				initContainers: [{name: proxy, restartPolicy: Always, resources: {limits: {cpu: 200m, memory: 10Mi}}}]`,
			overrides: withHPA(cpuMetric, newBasis("app", 200), newBasis("proxy", 2)),
		},
		{
			name: "preferredReplicas", expected: []string{"100m -1800m Preferred"},
			overrides: responses{horizontalPath: newList(formatHorizontal(2, 10, cpuMetric)), checkpointsPath: editBasis(300, func(b *v1alpha1.RecommendationBasis) { b.CPU.Bound = v1alpha1.BoundPreferredReplicas })},
		},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			overrides := responses{
				deploymentsPath: newList(formatDeployment("web", cmp.Or(testCase.podSpec, formatApp(`requests: {cpu: 1, memory: 1Gi}`)))),
				vpasPath:        newList(formatVPA("Deployment", "web", testCase.policies, appRecommendation)),
			}
			for path, response := range testCase.overrides {
				overrides[path] = response
			}
			stdout, stderr := runCommand(t, overrides, newOptions(), terminal.Text)
			clustertest.AssertContains(t, stdout+stderr, testCase.expected...)
			assertFitsTerminal(t, stdout+stderr)
		})
	}
}

func assertFitsTerminal(t *testing.T, output string) {
	t.Helper()
	for line := range strings.SplitSeq(output, "\n") {
		if utf8.RuneCountInString(line) > 80 || line != terminal.EscapeControlChars(line) {
			t.Errorf("line exceeds 80 columns or has a control character: %q", line)
		}
	}
}

func TestRunFailsWithoutRequiredLists(t *testing.T) {
	for path, testCase := range map[string]struct {
		statusCode int
		expected   string
	}{
		vpasPath:        {http.StatusNotFound, "--set verticalAutoscaling=recommend"},
		deploymentsPath: {http.StatusForbidden, "the cause"},
		hpasPath:        {http.StatusInternalServerError, "listing HorizontalPodAutoscalers: the cause"},
		checkpointsPath: {http.StatusInternalServerError, "listing VerticalPodAutoscalerCheckpoints: the cause"},
	} {
		client := clustertest.NewClient(t, newResponses(responses{path: clustertest.NewError(testCase.statusCode, "the cause", "")}))
		var stdout strings.Builder
		err := Run(t.Context(), client, newOptions(), terminal.NewOutput(&stdout, io.Discard, terminal.Patch))
		if err == nil || !strings.Contains(err.Error(), testCase.expected) || stdout.Len() > 0 {
			t.Errorf("%s: expected error %q and no output, actual %v and %q", path, testCase.expected, err, stdout.String())
		}
	}
}

// newMixedResponses returns workloads of several kinds and statuses. One has a long name with control characters.
func newMixedResponses() responses {
	name := "=1+1\x1b[2J" + strings.Repeat("x", 50)
	return responses{
		deploymentsPath: newList(formatDeployment("web", formatApp(`requests: {cpu: 1, memory: 1Gi}`)), formatDeployment("1e5", formatApp(``))),
		daemonSetsPath: newList(`{metadata: {namespace: shop, name: "` + terminal.EscapeControlChars(name) + `"}, status: {desiredNumberScheduled: 5000},
			spec: {template: {spec: {` + formatApp(`requests: {cpu: 100m, memory: 100Mi}, limits: {memory: 250Mi}`) + `}}}}`),
		cronJobsPath: newList(`{metadata: {namespace: shop, name: mar-1}, spec: {jobTemplate: {spec: {template: {spec: {` + formatApp(`requests: {cpu: 90m, memory: 200Mi}`) + `}}}}}}`),
		vpasPath: newList(formatVPA("Deployment", "web", "", appRecommendation), formatVPA("DaemonSet", name, "", appRecommendation),
			formatVPA("CronJob", "mar-1", "", appRecommendation)),
	}
}

func TestRunPrintsTotalsAndEscapesNames(t *testing.T) {
	o := newOptions()
	o.Prices, _ = ParsePrices("$20/month", "2/month")
	stdout, _ := runCommand(t, newMixedResponses(), o, terminal.Text)
	assertFitsTerminal(t, stdout)
	clustertest.AssertContains(t, stdout, `=1+1\x1b[2J`, "$/MONTH CHANGE shop 502.00 -1.80 490.28 +975.15 11020.56 +1914.30", "The totals omit CronJobs")

	stdout, _ = runCommand(t, newMixedResponses(), o, terminal.JSON)
	clustertest.AssertContains(t, stdout, `"cpu": { "request": 1, "usage": 0.087, "recommended": 0.1, "newRequest": 0.1, "change": -1.8, "monthlyCostChange": -36 }`)
}

func TestRunOrdersCSVAndKeepsCellsText(t *testing.T) {
	stdout, _ := runCommand(t, newMixedResponses(), newOptions(), terminal.CSV)
	records, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	if err != nil || len(records) != 9 {
		t.Fatalf("expected 9 records, actual %d and error %v", len(records), err)
	}
	for i, expected := range []string{
		`DaemonSet,'=1+1\x1b[2Jxxx`, "CronJob,'mar-1,UnderProvisioned", "Deployment,web,OverProvisioned,2,app,cpu,cores,1,,0.087,0.1,0.1,,-1.8,,604800,,", "Deployment,'1e5,NoRecommendation",
	} {
		clustertest.AssertContains(t, strings.Join(records[1+2*i], ","), expected)
	}
}
