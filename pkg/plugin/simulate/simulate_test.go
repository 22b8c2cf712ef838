package simulate

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// formatManifest returns a HorizontalAutoscaler with the default target of 80% CPU utilization.
func formatManifest(name, extraFields string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":"HorizontalAutoscaler","metadata":{"name":%q},
		"spec":{"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"},%s}}`, v1alpha1.SchemeGroupVersion, name, extraFields)
}

// newOptions writes the input files to a new working directory. The demand is 4 cores for 2 hours.
func newOptions(t *testing.T) Options {
	t.Chdir(t.TempDir())
	for path, content := range map[string]string{
		"demand.csv":    "time,cores\n2026-03-01 08:00:00,4\n2026-03-01 10:00:00,4\n",
		"web.yaml":      formatManifest("web", `"maxReplicas":10`),
		"capped.yaml":   formatManifest("web", `"maxReplicas":3`),
		"forecast.yaml": formatManifest("ahead", `"maxReplicas":10,"forecast":{}`),
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Options{SpecPaths: []string{"web.yaml", "capped.yaml", "forecast.yaml"}, DemandPath: "demand.csv", PodCapacity: 1, PodRequest: 1}
}

func runSimulation(t *testing.T, options Options, format terminal.Format) (stdout, stderr string) {
	t.Helper()
	var output, notes strings.Builder
	if err := Run(t.Context(), options, terminal.NewOutput(&output, &notes, format)); err != nil {
		t.Fatal(err)
	}
	return output.String(), notes.String()
}

func TestRunEncodesScores(t *testing.T) {
	options := newOptions(t)
	options.Excluded = time.Hour
	output, _ := runSimulation(t, options, terminal.JSON)
	var actual map[string][]map[string]any
	if err := json.Unmarshal([]byte(output), &actual); err != nil {
		t.Fatal(err)
	}
	expected := []map[string]any{
		{"name": "web (web.yaml)", "unservedFraction": 0.0, "replicaHours": 5.0, "reversals": 0.0},
		{"name": "web (capped.yaml)", "unservedFraction": 0.25, "replicaHours": 3.0, "reversals": 0.0},
		{"name": "ahead", "unservedFraction": 0.0, "replicaHours": 5.0, "reversals": 0.0},
	}
	if len(actual) != 1 || !slices.EqualFunc(actual["results"], expected, maps.Equal) {
		t.Errorf("expected %v, actual %v", expected, actual)
	}
}

func TestRunCapsMetricAtServedDemand(t *testing.T) {
	options := newOptions(t)
	options.SpecPaths, options.DemandPath, options.Excluded = []string{"-"}, "step.csv", time.Hour
	if err := os.WriteFile(options.DemandPath, []byte("0,1\n60,4\n7200,4\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	// A pod at its capacity is exactly at the target, so a capped metric never causes a scale-up.
	for isCapped, expected := range map[bool]string{false: `"replicaHours": 4,`, true: `"replicaHours": 1,`} {
		options.IsMetricCapped = isCapped
		options.Stdin = strings.NewReader(formatManifest("web", `"maxReplicas":10,"metrics":[{"type":"Pods","pods":{"metric":{"name":"rate"},"target":{"type":"AverageValue","averageValue":"1"}}}]`))
		if output, _ := runSimulation(t, options, terminal.JSON); !strings.Contains(output, expected) {
			t.Errorf("with IsMetricCapped %t, expected %s in %s", isCapped, expected, output)
		}
	}
}

func TestRunPrintsTextWithin80Columns(t *testing.T) {
	output, _ := runSimulation(t, newOptions(t), terminal.Text)
	clustertest.AssertContains(t, output, "Replayed 2h of demand from 2026-03-01 08:00 UTC", "start-up time of 1m", "unserved │███",
		"Forecast inactive:", "web (web.yaml) ha 0.00% 10.0 - 0", "web (capped.yaml) ha 25.00% 6.0 -40.0% 0")
	for line := range strings.SplitSeq(output, "\n") {
		if utf8.RuneCountInString(line) > defaultWidth {
			t.Errorf("line exceeds %d columns: %q", defaultWidth, line)
		}
	}
}

func TestRunNotesAssumptions(t *testing.T) {
	options := newOptions(t)
	const metric = `{"type":"Pods","pods":{"metric":{"name":"rps"},"target":{"type":"AverageValue","averageValue":1}}}`
	options.SpecPaths, options.Stdin = []string{"web.yaml", "-"}, strings.NewReader(formatManifest("api", `"maxReplicas":9,"metrics":[`+metric+","+metric+"]"))
	_, notes := runSimulation(t, options, terminal.JSON)
	clustertest.AssertContains(t, notes, "api has 2 metrics, and only the first, rps, is simulated", "api scales on rps and web on cpu")

	options.SpecPaths, options.DemandPath, options.Stdin = []string{"web.yaml"}, "-", strings.NewReader("0,1\n60,1\n120,1\n180,\n3720,1")
	_, notes = runSimulation(t, options, terminal.JSON)
	clustertest.AssertContains(t, notes, "the longest is 1h, from 1970-01-01 00:02 UTC")
}

func TestRunEscapesNamesInSVG(t *testing.T) {
	options := newOptions(t)
	options.SpecPaths, options.PlotPath = []string{"-"}, "plot.svg"
	options.Stdin = strings.NewReader(strings.Replace(formatManifest("NAME", `"maxReplicas":3`), "NAME", `<b>&\u001b`, 1))
	runSimulation(t, options, terminal.Text)
	content, err := os.ReadFile(options.PlotPath)
	var svg struct {
		Texts []string `xml:"g>text"`
	}
	if err == nil {
		err = xml.Unmarshal(content, &svg)
	}
	if expected := `<b>&\x1b: 25.00% unserved, 6.0 replica-hours, 0 reversals`; err != nil || !slices.Contains(svg.Texts, expected) {
		t.Errorf("expected the text %q, actual %q, %v", expected, svg.Texts, err)
	}
}

func TestPlotsKeepOneStepShortfallOf60Days(t *testing.T) {
	timeline := make([]simulator.Snapshot, 60*24*time.Hour/simulator.ReplayStep)
	for i := range timeline {
		timeline[i].Demand, timeline[i].Capacity = float64(i*i%997), float64(1000+i%991)
	}
	s := &scenario{points: []forecast.Point{{Time: time.Unix(0, 0)}, {Time: time.Unix(60*24*3600, 0)}}, location: time.UTC}
	render := func() (chart, svg string) {
		report := Report{Results: []Result{{chartBuckets: downsample(timeline, 70), svgBuckets: downsample(timeline, svgPlotWidth)}}}
		return renderChart(s, report.Results[0].chartBuckets, computeScale(report.Results))[chartHeight].Render(false), string(renderSVG(s, report))
	}
	for expectedCount, index := range []int{len(timeline) - 1, 12345, 0} {
		chart, svg := render()
		if actual := strings.Count(chart, "█"); actual != expectedCount || strings.Count(svg, ".5 192v-") != expectedCount || len(svg) > 32<<10 {
			t.Errorf("expected %d shortfalls in at most 32 KiB, actual %q and %d bytes:\n%s", expectedCount, chart, len(svg), svg)
		}
		timeline[index].Demand, timeline[index].Capacity = 1.001, 1
	}
}

func TestRunRejectsInvalidOptions(t *testing.T) {
	valid := newOptions(t)
	for expected, modify := range map[string]func(*Options){
		"give only one of them":                 func(o *Options) { o.Query = "web" },
		"simulate requires --demand":            func(o *Options) { o.DemandPath = "" },
		"--demand requires -f":                  func(o *Options) { o.SpecPaths = nil },
		"--pod-capacity is required":            func(o *Options) { o.PodCapacity = 0 },
		"requires --request":                    func(o *Options) { o.PodRequest = 0 },
		"must not be negative":                  func(o *Options) { o.StartupTime = new(-time.Second) },
		"shorter than the trace, which spans":   func(o *Options) { o.Excluded = 2 * time.Hour },
		"can read stdin":                        func(o *Options) { o.SpecPaths, o.DemandPath = []string{"-"}, "-" },
		"--plot would overwrite":                func(o *Options) { o.PlotPath = "./demand.csv" },
		"writing --plot":                        func(o *Options) { o.PlotPath = "absent/plot.svg" },
		"open absent.csv":                       func(o *Options) { o.DemandPath = "absent.csv" },
		"demand.csv: expected a Kubernetes obj": func(o *Options) { o.SpecPaths = []string{"demand.csv"} },
	} {
		options := valid
		modify(&options)
		if err := Run(t.Context(), options, terminal.NewOutput(io.Discard, io.Discard, terminal.Text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("expected error %q, actual %v", expected, err)
		}
	}
}

func TestRunReturnsOnCancellationWhileStdinBlocks(t *testing.T) {
	options := newOptions(t)
	reader, writer := io.Pipe()
	defer writer.Close()
	options.DemandPath, options.Stdin = "-", reader
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	clustertest.AssertError(t, Run(ctx, options, terminal.NewOutput(io.Discard, io.Discard, terminal.Text)), "context canceled")
}

func TestRunExplainsMissingHistory(t *testing.T) {
	prefix := "/apis/" + v1alpha1.SchemeGroupVersion.String() + "/namespaces/default/"
	c := clustertest.NewClient(t, clustertest.Responses{
		prefix + "horizontalautoscalers": clustertest.NewList(formatManifest("plain", `"maxReplicas":3`),
			formatManifest("new", `"forecast":{}`), formatManifest("future", `"forecast":{}`), formatManifest("private", `"forecast":{}`), formatManifest("stale", `"forecast":{}`)),
		prefix + v1alpha1.CheckpointResource + "/stale":   clustertest.NewObject(`{"data":{"version":1,"source":"Deployment/web: memory","demand":"RABEAA=="}}`),
		prefix + v1alpha1.CheckpointResource + "/future":  clustertest.NewObject(`{"data":{"version":99}}`),
		prefix + v1alpha1.CheckpointResource + "/private": clustertest.NewError(http.StatusForbidden, "forbidden", ""),
	})
	for query, expected := range map[string]string{
		"plain": "only a HorizontalAutoscaler with spec.forecast records one", "new": "ha/new has no recorded history yet",
		"future": "data.version 99", "private": "reading the checkpoint of ha/private: forbidden",
		"stale":      `is of "Deployment/web: memory", but its first metric is now cpu`,
		"deploy/web": "matches ha/new, ha/future, ha/private", "absent": `no autoscaler "absent"`,
	} {
		options := Options{Query: query, PodCapacity: 1, NewClient: func() (*cluster.Client, error) { return c, nil }}
		if err := Run(t.Context(), options, terminal.NewOutput(io.Discard, io.Discard, terminal.Text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: expected error %q, actual %v", query, expected, err)
		}
	}
}

func TestAssignNamesQualifiesOnlyDuplicates(t *testing.T) {
	// Each spec is source/kind/namespace/name.
	for input, expected := range map[string]string{
		"a///web a///api a///":                   "web,api,a",
		"a///web b///web a///api":                "web (a),web (b),api",
		"a///web a/HorizontalPodAutoscaler//web": "web (ha),web (hpa)",
		"a//shop/web a//test/web":                "web (shop),web (test)",
		"a///web a///web":                        "web (1),web (2)",
	} {
		var specs []spec
		for text := range strings.FieldsSeq(input) {
			fields, a := strings.Split(text, "/"), &v1alpha1.HorizontalAutoscaler{}
			a.Kind, a.Namespace, a.Name = fields[1], fields[2], fields[3]
			specs = append(specs, spec{autoscaler: a, source: fields[0]})
		}
		assignNames(specs)
		if !slices.EqualFunc(specs, strings.Split(expected, ","), func(s spec, name string) bool { return s.name == name }) {
			t.Errorf("%s: expected %s, actual %v", input, expected, specs)
		}
	}
}
