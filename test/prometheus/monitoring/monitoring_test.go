//go:build prometheus

// Package monitoring tests the chart's dashboard and alerts against a Prometheus that scrapes two replicas. It needs
// prometheus and promtool on PATH.
package monitoring

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const chartFilesPath = "../../../charts/metrics-server/files/"

// scrapeConfig has one job per replica, so that the job standby has no leader. The target labels are those that the
// Prometheus Operator sets.
const scrapeConfig = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: plimsoll
    scheme: https
    tls_config: {insecure_skip_verify: true}
    static_configs:
      - targets: [%q]
        labels: {job: leader, namespace: kube-system, pod: leader, container: metrics-server, service: metrics-server, endpoint: https}
      - targets: [%q]
        labels: {job: standby}
`

func TestAlertRulesPassTheirUnitTests(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "../../e2e/install/testdata/alerts_test.yaml").CombinedOutput()
	if err != nil {
		t.Fatalf("promtool test rules: %v\n%s", err, output)
	}
}

func TestMonitoring(t *testing.T) {
	cluster := sandboxtest.Start(t, sandbox.Options{
		Nodes: sandbox.NewNodeSpecs(1), Controllers: sandbox.ListWorkloadControllers(),
		RBAC: sandbox.RBACFromManifests("base/crds.yaml", "components.yaml", "features/vertical-recommend/crds.yaml",
			"features/vertical-recommend/rbac-vertical.yaml", "features/vertical-apply/rbac-vertical-apply.yaml"),
	})
	sandboxtest.RequireNoError(t, cluster.ApplyFiles(t.Context(), "testdata/autoscalers.yaml"))
	leader := startReplica(t, cluster)
	sandboxtest.RunKubectl(t, cluster, "wait", "deployment/web", "--for=jsonpath={.spec.replicas}=3", "--timeout="+sandboxtest.WaitTimeout.String())
	standby := startReplica(t, cluster, "--autoscaler-metrics=false")
	server, err := cluster.StartPrometheus(t.Context(), fmt.Sprintf(scrapeConfig, strings.TrimPrefix(leader.URL, "https://"), strings.TrimPrefix(standby.URL, "https://")))
	sandboxtest.RequireNoError(t, err)
	client, err := api.NewClient(api.Config{Address: server.URL})
	sandboxtest.RequireNoError(t, err)
	prometheus := queryClient{prometheusv1.NewAPI(client)}

	t.Run("each dashboard query returns data", func(t *testing.T) { testDashboard(t, prometheus) })
	t.Run("each alert selects the expected autoscalers", func(t *testing.T) { testAlerts(t, prometheus) })
	t.Run("no label collides with a target label", func(t *testing.T) {
		names, _, err := prometheus.api.LabelNames(t.Context(), []string{`{__name__=~"plimsoll_.+"}`}, time.Time{}, time.Time{})
		sandboxtest.RequireNoError(t, err)
		if text := fmt.Sprint(names); !strings.Contains(text, "container_name") || strings.Contains(text, "exported_") {
			t.Errorf("expected the label container_name and no label with the prefix exported_, actual %s", text)
		}
	})
	t.Run("a leader with --autoscaler-metrics=false exports only totals", func(t *testing.T) {
		sandboxtest.RequireNoError(t, leader.Stop())
		prometheus.waitForData(t, `plimsoll_horizontal_decisions_total{job="standby"} > 0 and plimsoll_vertical_running == 1`)
		prometheus.waitForData(t, `absent({__name__=~"plimsoll_(horizontal|vertical)_autoscaler_.+"})`)
	})
}

func startReplica(t *testing.T, cluster *sandbox.Cluster, flags ...string) *sandbox.Server {
	return sandboxtest.StartServer(t, cluster, sandbox.ServerOptions{HasOwnCertificate: true, IsStandalone: true, Flags: append([]string{
		sandbox.KubeletAccountFlag, "--metric-resolution=1s", "--authorization-always-allow-paths=/livez,/readyz,/metrics",
		"--horizontal-autoscaling=own", "--horizontal-pod-autoscaler-sync-period=1s",
		"--vertical-autoscaling=apply", "--vertical-autoscaling-interval=1s",
		"--serving-certificate-secret=kube-system/metrics-server-serving-certificate", "--serving-certificate-hosts=localhost",
	}, flags...)})
}

func testDashboard(t *testing.T, prometheus queryClient) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title, Type string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	readChartFile(t, "dashboards/plimsoll.json", &dashboard)
	if len(dashboard.Panels) == 0 || len(dashboard.Templating.List) == 0 {
		t.Fatal("the dashboard has no panels or no variables")
	}
	variables := strings.NewReplacer("$job", "leader", "$namespace", "default", "$horizontal", "web", "$vertical", "web", "$__rate_interval", "1m")
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			arguments := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variables.Replace(variable.Query))
			if arguments == nil {
				t.Fatalf("the query of variable %s is not a call of label_values: %s", variable.Name, variable.Query)
			}
			prometheus.waitForData(t, arguments[1], arguments[2])
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			var legendLabels []string
			for _, match := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				legendLabels = append(legendLabels, match[1])
			}
			prometheus.waitForData(t, variables.Replace(target.Expr), legendLabels...)
		}
	}
}

func testAlerts(t *testing.T, prometheus queryClient) {
	var ruleFile struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	readChartFile(t, "alerts.yaml", &ruleFile)
	// Each value lists the job and the autoscaler of the expected results. Any other alert must have none.
	expectedResults := map[string]string{
		"PlimsollHorizontalControllerAbsent":       "standby/",
		"PlimsollVerticalControllerAbsent":         "standby/",
		"PlimsollHorizontalAutoscalerUnreconciled": "leader/unreconciled",
		"PlimsollVerticalAutoscalerUnreconciled":   "leader/unreconciled",
		"PlimsollHorizontalAutoscalerFailing":      "leader/missing-target",
		"PlimsollVerticalAutoscalerFailing":        "leader/missing-target",
		"PlimsollHorizontalAutoscalerAtMaximum":    "leader/web",
	}
	for _, group := range ruleFile.Groups {
		for _, rule := range group.Rules {
			for _, name := range regexp.MustCompile(`plimsoll_\w+`).FindAllString(rule.Expr, -1) {
				prometheus.waitForData(t, name)
			}
			sandboxtest.WaitUntil(t, func() error {
				samples, err := prometheus.evaluateQuery(t.Context(), rule.Expr)
				if err != nil {
					return err
				}
				var results []string
				for _, sample := range samples {
					results = append(results, fmt.Sprintf("%s/%s", sample.Metric["job"], sample.Metric["autoscaler"]))
				}
				return fixture.CheckEqual(rule.Alert, strings.Join(results, " "), expectedResults[rule.Alert])
			})
			delete(expectedResults, rule.Alert)
		}
	}
	if len(expectedResults) > 0 {
		t.Errorf("alerts.yaml lacks these alerts: %v", expectedResults)
	}
}

func readChartFile(t *testing.T, name string, result any) {
	content, err := os.ReadFile(chartFilesPath + name)
	sandboxtest.RequireNoError(t, err)
	sandboxtest.RequireNoError(t, yaml.Unmarshal(content, result))
}

type queryClient struct{ api prometheusv1.API }

func (c queryClient) evaluateQuery(ctx context.Context, query string) (model.Vector, error) {
	value, _, err := c.api.Query(ctx, query, time.Time{})
	if err != nil {
		return nil, fmt.Errorf("evaluating %s: %w", query, err)
	}
	return value.(model.Vector), nil
}

// waitForData waits until query returns a sample that is not NaN and has all of labelNames.
func (c queryClient) waitForData(t *testing.T, query string, labelNames ...string) {
	t.Helper()
	sandboxtest.WaitUntil(t, func() error {
		samples, err := c.evaluateQuery(t.Context(), query)
		if err != nil {
			return err
		}
		for _, sample := range samples {
			isMissing := func(name string) bool { return sample.Metric[model.LabelName(name)] == "" }
			if !math.IsNaN(float64(sample.Value)) && !slices.ContainsFunc(labelNames, isMissing) {
				return nil
			}
		}
		return fmt.Errorf("%s: expected a sample with the labels %v, actual %v", query, labelNames, samples)
	})
}
