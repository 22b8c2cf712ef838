package objectmetrics

import (
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plimsoll-k8s/plimsoll/pkg/objectmetrics/objectmetricstest"
)

// scrapeLabelValues writes one series of one object for each of labelValues, and returns those that are scraped.
func scrapeLabelValues(t testing.TB, labelValues ...string) []string {
	gauge := NewFamily("test_", "name").AddGauge("gauge", "A test gauge.", "text")
	return objectmetricstest.ListSeries(t, prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		writer := NewWriter(metrics)
		writer.StartObject("web")
		for i, value := range labelValues {
			writer.WriteSeries(gauge, float64(i), value)
		}
	}), "", `test_gauge{name="web",text=`)
}

func TestWriterSanitizesLabelsAndDropsDuplicates(t *testing.T) {
	prefix := strings.Repeat("a", maxLabelBytes-1)
	for name, test := range map[string]struct{ labelValues, expected []string }{
		"duplicate":                  {[]string{"a", "b", "a"}, []string{`"a"} 0`, `"b"} 1`}},
		"invalid UTF-8":              {[]string{"a\xff", "a"}, []string{`"a"} 0`}},
		"quote and newline":          {[]string{"a\"} 1\nb"}, []string{`"a\"} 1\nb"} 0`}},
		"duplicate after truncation": {[]string{prefix + "ab", prefix + "ac"}, []string{`"` + prefix + `a"} 0`}},
		"truncation within a rune":   {[]string{prefix + "é"}, []string{`"` + prefix + `"} 0`}},
	} {
		t.Run(name, func(t *testing.T) {
			objectmetricstest.AssertSeries(t, scrapeLabelValues(t, test.labelValues...), test.expected...)
		})
	}
}

func TestWriterLimitsSeriesPerGauge(t *testing.T) {
	var labelValues []string
	for i := range 10 * MaxSeriesPerGauge {
		labelValues = append(labelValues, strconv.Itoa(i))
	}
	if count := len(scrapeLabelValues(t, labelValues...)); count != MaxSeriesPerGauge {
		t.Errorf("expected %d series, actual %d", MaxSeriesPerGauge, count)
	}
}

func TestWriterSeparatesObjectsThatShareLabelValues(t *testing.T) {
	gauge := NewFamily("test_", "name").AddGauge("gauge", "A test gauge.", "container")
	series := objectmetricstest.ListSeries(t, prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		writer := NewWriter(metrics)
		for i := range MaxSeriesPerGauge + 1 {
			writer.StartObject(strconv.Itoa(i))
			writer.WriteSeries(gauge, float64(i%2), "1")
		}
	}), `name="3`, "test_gauge")
	objectmetricstest.AssertSeries(t, series,
		`{container="1",name="3"} 1`, `{container="1",name="30"} 0`, `{container="1",name="31"} 1`, `{container="1",name="32"} 0`)
}
