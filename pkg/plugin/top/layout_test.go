package top

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// newMeasuredRow returns a row at 50% of its requests and 25% of its limits.
func newMeasuredRow(name string) *row {
	return &row{
		id: rowID{namespace: "payments-production", kind: "Deployment", name: name}, podCount: 2, measuredPodCount: 2,
		usage: usageValues{100e6, 64 << 20}, hasUsage: true,
		resources: requestsAndLimits{resources.Amounts{200, 128 << 20}, resources.Amounts{400, 256 << 20}},
	}
}

func joinLines(lines []terminal.Line) (text string) {
	for _, line := range lines {
		text += line.Render(false) + "\n"
	}
	return text
}

func TestRenderTableKeepsNameUsageAndPercentage(t *testing.T) {
	const podName = "checkout-service-backend-6c45868745-mhf6l"
	for _, test := range []struct {
		name, rowName string
		options       Options
		width         int
		expected      string
	}{
		{"both percentages", podName, Options{Subject: Pods, Namespace: "a"}, 80, podName + " 100m 50% 25% 64Mi 50% 25%"},
		{"request percentage only", podName + "-canary", Options{Subject: Pods, Namespace: "a"}, 80, podName + "-canary 100m 50% 64Mi 50%"},
		{"percentage of the sort key", podName + "-canary", Options{Subject: Pods, Namespace: "a", SortBy: "cpu/limit"}, 80, "-canary 100m 25% 64Mi 25%"},
		{"kind is dropped before the name", "checkout-service-backend", Options{Subject: Workloads}, 80, "payments-production checkout-service-backend 2/2 100m 50% 64Mi 50%"},
		{"name is truncated last", podName, Options{Subject: Pods}, 80, "…6c45868745-mhf6l 100m 50% 64Mi 50%"},
		{"all columns", "web", Options{Subject: Workloads}, 160, "deploy web 2/2 100m ██████░░░░░░············ 200m 400m 50% 25%"},
	} {
		t.Run(test.name, func(t *testing.T) {
			lines, _ := layout{options: test.options, isRich: true}.renderTable([]*row{newMeasuredRow(test.rowName)}, test.width)
			clustertest.AssertContains(t, joinLines(lines), test.expected)
			for _, line := range lines {
				if actual := utf8.RuneCountInString(line.Render(false)); actual > test.width {
					t.Errorf("expected at most %d cells, actual %d", test.width, actual)
				}
			}
		})
	}
}

func TestLiveViewPrintsLegendOnlyWithBars(t *testing.T) {
	for _, test := range []struct {
		name     string
		row      *row
		expected bool
	}{
		{"bars", newMeasuredRow("web"), true},
		{"bars do not fit", newMeasuredRow(strings.Repeat("a", 40)), false},
		{"no request or limit", &row{hasUsage: true}, false},
	} {
		l := &liveView{layout: layout{options: Options{Subject: Pods, Namespace: "a"}, isRich: true}, snapshot: snapshot{rows: []*row{test.row}}}
		if frame := joinLines(l.renderFrame(80, 6)); strings.Contains(frame, "over request") != test.expected {
			t.Errorf("%s: expected legend=%t, actual:\n%s", test.name, test.expected, frame)
		}
	}
}

func TestLiveViewReversesRowsAndKeepsTotalVisible(t *testing.T) {
	l := &liveView{layout: layout{options: Options{Subject: Pods, Namespace: "a", SortBy: "name"}}}
	rows := []*row{newMeasuredRow("a"), newMeasuredRow("b"), newMeasuredRow("c")}
	l.setSnapshot(snapshot{rows: rows, total: buildTotalRow(Pods, rows)})
	l.handleKey('r')
	clustertest.AssertContains(t, joinLines(l.renderFrame(80, 5)), "1-1 of 3 pods", "reversed", " c 100m", "TOTAL 300m", "q quit")
}

func TestRenderSparklineSpansRequest(t *testing.T) {
	if actual := newMeasuredRow("web").renderSparkline(resources.CPU, []float32{100e6, 100e6}, 2).Render(false); actual != "▅▅" {
		t.Errorf("expected half height at 50%% of the request, actual %q", actual)
	}
}

func TestRenderSparklineDoesNotMagnifyIdleUsage(t *testing.T) {
	for _, test := range []struct {
		name     string
		kind     resources.Kind
		points   []float32
		expected string
	}{
		{"zero", resources.CPU, []float32{0, 0, 0}, "▁▁▁"},
		{"below one millicore", resources.CPU, []float32{40e3, 900e3, 40e3}, "▁▁▁"},
		{"printed as 0Mi", resources.Memory, []float32{800e3, 800e3, 800e3}, "▁▁▁"},
		{"missing differs from zero", resources.CPU, []float32{0, missingPoint, 500e6}, "▁ █"},
	} {
		if actual := (&row{}).renderSparkline(test.kind, test.points, 3).Render(false); actual != test.expected {
			t.Errorf("%s: expected %q, actual %q", test.name, test.expected, actual)
		}
	}
}
