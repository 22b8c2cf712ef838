package kubelet

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

var usedFamilies = map[string]store.Field{
	cpuFamily: store.CPU, memoryFamily: store.Memory, "container_swap_usage_bytes": store.Swap, "container_start_time_seconds": store.Start,
	"node_cpu_usage_seconds_total": store.CPU, "node_memory_working_set_bytes": store.Memory, "node_swap_usage_bytes": store.Swap,
	"pod_cpu_usage_seconds_total": store.CPU, "pod_memory_working_set_bytes": store.Memory, "pod_swap_usage_bytes": store.Swap,
}

// sampleTexts maps namespace, pod and container to a formatted sample, so that NaN equals NaN.
type sampleTexts map[[3]string]string

func (all sampleTexts) add(names [3]string, sample store.Sample) {
	if sample.Has != 0 {
		all[names] = fmt.Sprintf("%+v", sample)
	}
}

// partlyQuotedName matches a name such as a"b", which the format forbids but expfmt accepts.
var partlyQuotedName = regexp.MustCompile(`^(?:[^"#]|"(?:[^"\\]|\\.)*")*[\w:]"`)

// parseWithExpfmt parses body with Prometheus' own parser.
func parseWithExpfmt(body []byte) (all sampleTexts, ok bool) {
	// expfmt panics on some input that it should reject.
	defer func() { ok = recover() == nil && ok }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	if err != nil {
		return nil, false
	}
	for line := range bytes.Lines(body) {
		if partlyQuotedName.Match(line) {
			return nil, false
		}
		// expfmt assigns a line without a name to the preceding family, but rejects that line in isolation.
		if bytes.HasPrefix(bytes.TrimLeft(line, " \t"), []byte("{")) {
			lineParser := expfmt.NewTextParser(model.UTF8Validation)
			if _, err := lineParser.TextToMetricFamilies(bytes.NewReader(line)); err != nil {
				return nil, false
			}
		}
	}
	found := map[[3]string]store.Sample{}
	for name, family := range families {
		field, isUsed := usedFamilies[name]
		if !isUsed {
			continue
		}
		for _, m := range family.Metric {
			if m.Counter == nil && m.Gauge == nil && m.Untyped == nil {
				return nil, false // Declared as a histogram or summary, its value is lost.
			}
			var names [3]string
			if strings.HasPrefix(name, "container_") {
				if names = getContainerLabels(m); names[0] == "" || names[1] == "" || names[2] == "" {
					continue
				}
			} else if strings.HasPrefix(name, "pod_") {
				if names = getContainerLabels(m); names[0] == "" || names[1] == "" {
					continue
				}
				names[2] = ""
			}
			value := m.GetCounter().GetValue()
			if m.Gauge != nil {
				value = m.Gauge.GetValue()
			} else if m.Untyped != nil {
				value = m.Untyped.GetValue()
			}
			sample := found[names]
			setField(&sample, field, &parsedLine{value: value, timestamp: m.GetTimestampMs(), hasTimestamp: m.TimestampMs != nil})
			found[names] = sample
		}
	}
	all = sampleTexts{}
	for names, sample := range found {
		all.add(names, sample)
	}
	return all, true
}

func getContainerLabels(m *dto.Metric) [3]string {
	labels := map[string]string{}
	for _, label := range m.Label {
		labels[label.GetName()] = label.GetValue()
	}
	return [3]string{labels["namespace"], labels["pod"], labels["container"]}
}

// compareWithExpfmt fails unless decoder and expfmt agree on body. It returns false if they could not be compared.
func compareWithExpfmt(t rapid.TB, decoder *Decoder, body []byte) bool {
	result, err := decoder.Decode(bytes.NewReader(body))
	expected, ok := parseWithExpfmt(body)
	if !ok || errors.Is(err, errNoStatistics) {
		return false
	}
	actual := sampleTexts{}
	if err == nil {
		actual.add([3]string{}, result.Node)
		for _, c := range slices.Concat(result.Containers, result.DecodePods()) {
			actual.add([3]string{string(c.Namespace), string(c.Pod), string(c.Container)}, c.Sample)
		}
	}
	if !maps.Equal(actual, expected) {
		t.Fatalf("for %q\nthe decoder returns %q, %v\nand expfmt %q", body, actual, err, expected)
	}
	return true
}

// generateBody encodes random families with Prometheus' own encoder.
func generateBody(t *rapid.T) []byte {
	names := []string{"app", "web-0", "", `a"b`, `c\`, "line\nbreak", "x,pod=\"y\"} 1", "größe", " "}
	values := []float64{0, 1, -1, 1e-9, 1.799087008239e9, math.MaxUint64, math.NaN(), math.Inf(1), rapid.Float64().Draw(t, "anyValue"), rapid.Float64Range(0, 1e12).Draw(t, "typicalValue")}
	var body bytes.Buffer
	for _, name := range []string{
		cpuFamily, memoryFamily, "container_start_time_seconds", "container_swap_limit_bytes", "container_swap_usage_bytes",
		"node_cpu_usage_seconds_total", "node_memory_working_set_bytes", "pod_cpu_usage_seconds_total", "pod_memory_working_set_bytes", "a.dotted.name",
	} {
		family := &dto.MetricFamily{Name: &name, Help: new("Help {with} \"marks\"\n."), Type: dto.MetricType_GAUGE.Enum()}
		for range rapid.IntRange(1, 6).Draw(t, "seriesCount") {
			m := &dto.Metric{Gauge: &dto.Gauge{Value: new(rapid.SampledFrom(values).Draw(t, "value"))}}
			labels := rapid.Permutation([]string{"container", "namespace", "pod", "app_pod", "pod.name"}).Draw(t, "labels")
			for _, label := range labels[rapid.IntRange(0, 1).Draw(t, "omittedLabelCount"):] {
				m.Label = append(m.Label, &dto.LabelPair{Name: &label, Value: new(rapid.SampledFrom(names).Draw(t, label))})
			}
			if rapid.Bool().Draw(t, "hasTimestamp") {
				m.TimestampMs = new(rapid.Int64Range(-1e11, 2e12).Draw(t, "timestamp"))
			}
			family.Metric = append(family.Metric, m)
		}
		if _, err := expfmt.MetricFamilyToText(&body, family); err != nil {
			t.Fatal(err)
		}
	}
	return body.Bytes()
}

func TestDecoderMatchesExpfmt(t *testing.T) {
	decoder := NewDecoder()
	inventorytest.CheckProperty(t, 500, func(t *rapid.T) {
		if body := generateBody(t); !compareWithExpfmt(t, decoder, body) {
			t.Fatalf("expfmt rejects its own output:\n%s", body)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(readCapture(f, "01.txt")[:600])
	f.Add([]byte(appCPU + appMemory + "node_cpu_usage_seconds_total 1 2\nresource_scrape_error 0\n"))
	f.Add([]byte("# TYPE " + cpuFamily + " counter\n" + cpuFamily + `{container="a\\",x="\n",namespace="b\"",pod="c",} NaN -1` + "\n"))
	f.Add([]byte(`{"node_swap_usage_bytes", "a.b" = "c"} +Inf` + "\n"))
	f.Add([]byte(appCPU + "{}0\n"))
	f.Add([]byte(`pod_cpu_usage_seconds_total{namespace="a",pod="b"} 1 2` + "\n" + `{"pod_swap_usage_bytes",namespace="a",pod="b"} 3` + "\n"))
	decoder := NewDecoder()
	f.Fuzz(func(t *testing.T, body []byte) { compareWithExpfmt(t, decoder, body) })
}
