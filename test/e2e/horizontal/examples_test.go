package horizontal

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const examplesDirectory = "../../../examples/"

// example is the test of one file. name is that of its target and its autoscaler.
type example struct {
	name string
	run  func(*horizontalFixture)
}

func (e example) applyAndRun(f *horizontalFixture, file string) {
	f.RunKubectl("apply", "--filename="+examplesDirectory+file)
	e.run(f.withName(e.name))
}

func TestExamplesAllHaveTests(t *testing.T) {
	files, err := fs.Glob(os.DirFS(examplesDirectory), "*.yaml")
	testedFiles := slices.AppendSeq(slices.Collect(maps.Keys(listResourceExamples())), maps.Keys(listCustomMetricExamples()))
	if slices.Sort(testedFiles); err != nil || !slices.Equal(files, testedFiles) {
		t.Fatalf("the examples are %v, expected %v, error %v", files, testedFiles, err)
	}
}

func TestExamplesScaleAsDocumented(t *testing.T) {
	t.Parallel()
	for file, example := range listResourceExamples() {
		t.Run(file, func(t *testing.T) { example.applyAndRun(newParallelFixture(t), file) })
	}
}

// These examples have their own cluster, because an adapter holds the APIServices of the shared one.
func TestExamplesScaleOnCustomMetricsWithoutAdapter(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("simulated pods can listen on their own addresses only on Linux")
	}
	t.Parallel()
	prometheus := httptest.NewServer(http.HandlerFunc(serveOrderRate))
	t.Cleanup(prometheus.Close)
	cluster := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(1), Controllers: sandbox.ListWorkloadControllers()})
	sandboxtest.StartServer(t, cluster, buildServerOptions("own", "--custom-metrics=internal", "--prometheus-url="+prometheus.URL))
	for file, example := range listCustomMetricExamples() {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			example.applyAndRun(newFixture(t, cluster), file)
		})
	}
}

// serveOrderRate responds to the query of external-metric.yaml as Prometheus would, with a value of 54.
func serveOrderRate(w http.ResponseWriter, r *http.Request) {
	if query := r.FormValue("query"); !strings.HasPrefix(query, `sum(rate(shop_orders_total{namespace="`) {
		http.Error(w, "unexpected query", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"value":[%d,"54"]}]}}`, time.Now().Unix())
}

func listCustomMetricExamples() map[string]example {
	return map[string]example{
		"pods-metric.yaml": {"httpserver", func(f *horizontalFixture) {
			f.annotateTarget(fleet.RequestRate, "180")
			f.waitForState(hasReplicas(4))
			f.annotateTarget(fleet.RequestRate, "20")
			f.waitForState(hasReplicas(1))
		}},
		"object-metric.yaml": {"worker", func(f *horizontalFixture) {
			exporter := f.withName("queue-exporter")
			exporter.annotateTarget(fleet.QueueDepth, "0")
			f.waitForState(hasReplicas(0))
			exporter.annotateTarget(fleet.QueueDepth, "75")
			f.waitForState(hasReplicas(3), hasTargets("queue_depth of Service/queue-exporter: 25/30"))
		}},
		"external-metric.yaml": {"invoicing", func(f *horizontalFixture) {
			f.waitForState(hasReplicas(3), hasTargets("orders_per_second: 18/20"))
		}},
	}
}

func listResourceExamples() map[string]example {
	return map[string]example{
		"php-apache.yaml": {"php-apache", func(f *horizontalFixture) {
			f.setCPUDemand("270m")
			f.waitForState(hasReplicas(3))
			f.setCPUDemand("10m")
			f.waitForState(hasReplicas(1))
		}},
		"memory.yaml": {"cache", func(f *horizontalFixture) {
			f.annotateTarget(fleet.MemoryDemand, "540Mi")
			f.waitForState(hasReplicas(3), hasTargets("memory: 180Mi/200Mi"))
		}},
		"scale-down-policies.yaml": {"steady", func(f *horizontalFixture) {
			f.waitForState(hasCondition("ScaleDownStabilized", ""), hasRule("Window"), hasReplicas(6))
			f.Patch(autoscalerKind, "spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 4, periodSeconds: 1800}]}}}")
			f.waitForState(hasCondition("ScaleDownLimit", ""), hasRule("Policy"), hasReplicas(2))
		}},
		"burst.yaml": {"checkout", func(f *horizontalFixture) {
			f.waitForState(hasLeftOutPods(2, "WarmingUp"))
			f.setCPUDemand("5")
			f.Patch(autoscalerKind, "spec: {warmUpSeconds: 0, maxReplicas: 9}")
			// Without burst the result would be 4, because two pods cannot use more than their limits.
			f.waitForEvent("SuccessfulRescale", "New size: 9")
		}},
		"schedules.yaml": {"shop", func(f *horizontalFixture) {
			f.waitForState(hasCondition("ValidSchedules", ""), hasCondition("ValidMetricFound", ""))
		}},
	}
}
