package report

import (
	"encoding/xml"
	"strings"
	"testing"
)

func newComparedResult(name string, metric Metric, plimsoll, peer float64) *Result {
	result := &Result{Name: name, Title: name}
	result.Record(Plimsoll, metric, plimsoll)
	result.Record(Peer, metric, peer)
	return result
}

func TestMeasurementFormatsTargetStatus(t *testing.T) {
	for name, testCase := range map[string]struct {
		metric   Metric
		values   map[Variant]float64
		expected string
	}{
		"ratio equals the target":        {Metric{Target: NewUnitFraction(4)}, map[Variant]float64{Plimsoll: 1, Peer: 4}, "≤ 1/4, met"},
		"ratio exceeds the target":       {Metric{Target: Ratio{2, 3}}, map[Variant]float64{Plimsoll: 2.01, Peer: 3}, "≤ 2/3, **missed**"},
		"target without a peer value":    {Metric{Target: NewUnitFraction(4)}, map[Variant]float64{Plimsoll: 1}, "≤ 1/4"},
		"limit without a peer value":     {Metric{Limit: new(0.0)}, map[Variant]float64{Plimsoll: 1}, "≤ 0, **missed**"},
		"limit without a Plimsoll value": {Metric{Limit: new(0.0)}, map[Variant]float64{Peer: 0}, "≤ 0"},
		"target met and limit exceeded":  {Metric{Target: NewUnitFraction(5), Limit: new(4.0)}, map[Variant]float64{Plimsoll: 5, Prometheus: 30}, "≤ 4 and ≤ 1/5, **missed**"},
		"limit met and target exceeded":  {Metric{Target: NewUnitFraction(5), Limit: new(4.0)}, map[Variant]float64{Plimsoll: 3, Prometheus: 10}, "≤ 4 and ≤ 1/5, **missed**"},
		"above a baseline of zero":       {Metric{Target: NewUnitFraction(1)}, map[Variant]float64{Plimsoll: 1, Prometheus: 0}, "≤ 1, **missed**"},
		"equal to a baseline of zero":    {Metric{Target: NewUnitFraction(1)}, map[Variant]float64{Plimsoll: 0, Prometheus: 0}, "≤ 1, met"},
		"below the minimum":              {Metric{Minimum: new(2.0)}, map[Variant]float64{Plimsoll: 1.9}, "≥ 2, **missed**"},
		"no target or limit":             {Metric{}, map[Variant]float64{Plimsoll: 9, Peer: 1}, ""},
	} {
		if actual := (Measurement{Metric: testCase.metric, Values: testCase.values}).formatTargetStatus(); actual != testCase.expected {
			t.Errorf("%s: status = %q, expected %q", name, actual, testCase.expected)
		}
	}
}

func TestUnitFormatsValues(t *testing.T) {
	for expected, actual := range map[string]string{
		"21.3m":     Cores.Format(0.02134),
		"3,141 MiB": Bytes.Format(3141 << 20),
		"-2 MiB":    Bytes.Format(-2 << 20),
		"420 µs":    Seconds.Format(0.00042),
		"100 ms":    Seconds.Format(0.09999),
		"1,500,000": Count.Format(1.5e6),
	} {
		if actual != expected {
			t.Errorf("formatted value = %q, expected %q", actual, expected)
		}
	}
}

func TestFillSectionsRewritesOnlyMarkedSections(t *testing.T) {
	directory := t.TempDir()
	if err := newComparedResult("a", Metric{Name: "Time", Unit: Seconds, Target: NewUnitFraction(2)}, 1, 8).Save(directory); err != nil {
		t.Fatal(err)
	}
	page, err := FillSections("top\n<!-- results: a -->\nstale<!-- end -->\nmiddle\n<!-- results: b --><!-- end -->\nbottom", directory)
	if err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{"top\n", "| Time | 8 s | 1 s | 1/8.0 | ≤ 1/2, met |", "\nmiddle\n", notMeasured, "\nbottom"} {
		if !strings.Contains(page, expected) {
			t.Errorf("%q is missing from:\n%s", expected, page)
		}
	}
	if refilled, err := FillSections(page, directory); err != nil || refilled != page || strings.Contains(page, "stale") {
		t.Errorf("expected an idempotent replacement; first result:\n%s\nsecond result (error %v):\n%s", page, err, refilled)
	}
	for _, unterminated := range []string{"<!-- results: a --> prose", "<!-- results: a --> prose <!-- sizing: b --><!-- end -->"} {
		if _, err := FillSections(unterminated, directory); err == nil {
			t.Errorf("expected an error for the unterminated section in %q", unterminated)
		}
	}
}

func TestRenderMarkdownOmitsEmptyColumns(t *testing.T) {
	result := &Result{Title: "title"}
	result.Record(Plimsoll, Metric{Name: "Time", Unit: Seconds}, 2)
	if actual, expected := RenderMarkdown([]*Result{result}), "| title | Plimsoll |\n|---|--:|\n| Time | 2 s |\n"; !strings.HasPrefix(actual, expected) {
		t.Errorf("table = %q, expected prefix %q", actual, expected)
	}
}

func TestRenderMarkdownListsVariantsInOneCell(t *testing.T) {
	result := newComparedResult("title", Metric{Name: "step", Aspect: "Change", Unit: PercentChange}, -0.6, 0)
	result.Record(PlimsollWithBurst, result.Measurements[0].Metric, 8.2)
	if actual, expected := RenderMarkdown([]*Result{result}), "| step | +0% / -0.6% / +8.2% |"; !strings.Contains(actual, expected) {
		t.Errorf("table = %q, expected it to contain %q", actual, expected)
	}
}

func TestFitCostModelCoversLargeClusters(t *testing.T) {
	actualModel := costModel{base: 50, perNode: 0.06, perPod: 0.002}
	var results []*Result
	for _, size := range [][2]int{{1000, 30_000}, {3, 90}, {40, 10_000}, {5000, 150_000}} {
		result := newComparedResult("", Metric{Name: ResidentMemory}, actualModel.predictCost(size[0], size[1]), 0)
		result.NodeCount, result.PodCount = size[0], size[1]
		results = append(results, result)
	}
	fitted := fitCostModel(results, ResidentMemory)
	for _, r := range results {
		if fraction := fitted.predictCost(r.NodeCount, r.PodCount) / actualModel.predictCost(r.NodeCount, r.PodCount); fraction < 0.999 || fraction > 1.05 {
			t.Errorf("with %d nodes, model %+v predicts %.3f of the actual cost, expected 0.999 to 1.05", r.NodeCount, fitted, fraction)
		}
	}
}

func TestRenderChartDrawsWellFormedBarsToScale(t *testing.T) {
	chart, err := RenderChart([]*Result{newComparedResult("<a> & b", Metric{Name: "CPU", Unit: Cores, IsHeadline: true}, 1, 5)})
	if err != nil {
		t.Fatal(err)
	}
	var image struct {
		Rects []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(chart), &image); err != nil {
		t.Fatal(err)
	}
	if bars := image.Rects[len(image.Rects)-2:]; bars[0].Width != 5*bars[1].Width {
		t.Errorf("bar widths = %v, expected a ratio of 5 to 1", bars)
	}
}

func TestMergeRunsReportsMedianAndRangeOfEachCase(t *testing.T) {
	metric := Metric{Name: "Time", Unit: Seconds, Target: NewUnitFraction(2)}
	merged := MergeRuns([]*Result{
		newComparedResult("a", metric, 1, 10), newComparedResult("b", metric, 2, 2), newComparedResult("a", metric, 9, 10), newComparedResult("a", metric, 6, 10),
	})
	actual := RenderMarkdown(merged[:1])
	if len(merged) != 2 || !strings.Contains(actual, "| Time | 10 s | 6 s (1 s to 9 s) | 0.60 (1/10.0 to 0.90) | ≤ 1/2, **missed** |") || !strings.Contains(actual, "median of 3 runs") {
		t.Errorf("%d results, and the first is:\n%s", len(merged), actual)
	}
}

func TestMergeRunsEvaluatesTargetsWithTheMedianOfEachRunsRatio(t *testing.T) {
	metric := Metric{Name: "Time", Unit: Seconds, Target: NewUnitFraction(4)}
	// The ratio of the medians is 1/5, but two of the three runs miss the target.
	merged := MergeRuns([]*Result{newComparedResult("a", metric, 1, 3), newComparedResult("a", metric, 2, 20), newComparedResult("a", metric, 3, 10)})
	if actual := merged[0].Measurements[0].formatRow()[3:]; actual[0] != "1/3.3 (1/10.0 to 1/3.0)" || actual[1] != "≤ 1/4, **missed**" {
		t.Errorf("ratio and status = %q", actual)
	}
}

func TestFillSectionsShowsEachMeasurementInOneSection(t *testing.T) {
	directory := t.TempDir()
	for _, name := range []string{"a", "b"} {
		result := newComparedResult(name, Metric{Name: "Headline of " + name, IsHeadline: true}, 1, 2)
		result.Record(Plimsoll, Metric{Name: "Requests of " + name, Unit: KubeletRequests}, 1)
		result.Record(Plimsoll, Metric{Name: "Detail of " + name}, 1)
		if err := result.Save(directory); err != nil {
			t.Fatal(err)
		}
	}
	for kind, expected := range map[string]string{"comparison": "Headline", "kubelets": "Requests", "details": "Detail"} {
		page, err := FillSections("<!-- "+kind+": a,b --><!-- end -->", directory)
		if err != nil || strings.Count(page, " of ") != 2 || strings.Count(page, expected+" of ") != 2 {
			t.Errorf("%s: expected only the two rows %q, found (error %v):\n%s", kind, expected, err, page)
		}
	}
}
