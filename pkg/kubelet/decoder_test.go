package kubelet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	cpuFamily    = "container_cpu_usage_seconds_total"
	memoryFamily = "container_memory_working_set_bytes"
	appLabels    = `{container="app",namespace="shop",pod="web"}`
	appCPU       = cpuFamily + appLabels + " 1.5 1800000000000\n"
	appMemory    = memoryFamily + appLabels + " 1e6 1800000002000\n"
	appSample    = `"shop" "web" "app" cpu=1.5 at=1800000000000 memory=1e+06`
)

func formatResult(result *store.ScrapeResult) string {
	var lines []string
	for _, c := range result.Containers {
		line := fmt.Sprintf("%q %q %q cpu=%v at=%d memory=%v", c.Namespace, c.Pod, c.Container, c.CPU, c.At, c.Memory)
		if c.Has&store.Duplicate != 0 {
			line += " duplicate"
		}
		lines = append(lines, line)
	}
	if result.MalformedLineCount > 0 {
		lines = append(lines, fmt.Sprint("malformed=", result.MalformedLineCount))
	}
	return strings.Join(lines, "; ")
}

func TestDecoderParsesTextFormat(t *testing.T) {
	for name, c := range map[string]struct{ body, expected string }{
		"a sample has the CPU series' timestamp": {appCPU + appMemory, appSample},
		"memory may precede CPU":                 {appMemory + appCPU, appSample},
		"labels are read by name":                {appCPU + memoryFamily + `{pod="web",container="app",namespace="shop"} 1e6` + "\n", appSample},
		"an extra label is ignored": {
			appCPU + memoryFamily + `{app_pod="x",container="app",namespace="shop",note="pod=\"y\"} 7",pod="web",} 1e6` + "\n", appSample},
		"escapes are decoded": {
			cpuFamily + `{container="a\\",namespace="b\"",pod="c\n"} 2` + "\n", `"b\"" "c\n" "a\\" cpu=2 at=0 memory=0`},
		"CRLF is a line break":               {strings.ReplaceAll("# HELP\n\n"+appCPU+appMemory, "\n", "\r\n"), appSample},
		"whitespace is allowed":              {appCPU + "\t" + memoryFamily + ` { container = "app" , namespace="shop",pod="web" }  1e6 ` + "\n", appSample},
		"names may be quoted":                {appCPU + `{"` + memoryFamily + `","container"="app",namespace="shop",pod="web"} 1e6` + "\n", appSample},
		"a longer name is another family":    {appCPU + appMemory + cpuFamily + "_extra" + appLabels + " 9\n", appSample},
		"a series with no labels is counted": {cpuFamily + " 3\n" + appCPU + appMemory, appSample + "; malformed=1"},
		"a malformed line is counted":        {appCPU + cpuFamily + `{container="x` + "\n" + appMemory, appSample + "; malformed=1"},
		"a non-decimal value is counted":     {appCPU + appMemory + cpuFamily + appLabels + " 0x10\n", appSample + "; malformed=1"},
		"a duplicate label is counted":       {appCPU + appMemory + cpuFamily + `{container="app",namespace="shop",pod="web",pod="x"} 1` + "\n", appSample + "; malformed=1"},
		"an overlong line is counted":        {appCPU + strings.Repeat("x", 3*maxLineBytes) + "\n" + appMemory, appSample + "; malformed=1"},
		"two series for one container":       {appCPU + appCPU + appMemory, appSample + " duplicate"},
		"a node may have no pods":            {"node_cpu_usage_seconds_total 1 1800000000000\n", ""},
		"an empty virtual node":              {"scrape_error 0\n", ""},
		"an empty node without a newline":    {"scrape_error 0", ""},
		"only pod series":                    {`pod_cpu_usage_seconds_total{namespace="shop",pod="web"} 1` + "\n", ""},
		"the final newline may be missing":   {appCPU + appMemory + "resource_scrape_error 0", appSample},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := NewDecoder().Decode(iotest.HalfReader(strings.NewReader(c.body)))
			if err != nil {
				t.Fatal(err)
			}
			if actual := formatResult(result); actual != c.expected {
				t.Errorf("actual   %s\nexpected %s", actual, c.expected)
			}
		})
	}
}

// repeatingReader repeats text indefinitely.
type repeatingReader struct {
	text   string
	offset int
}

func (e *repeatingReader) Read(destination []byte) (int, error) {
	n := copy(destination, e.text[e.offset:])
	e.offset = (e.offset + n) % len(e.text)
	return n, nil
}

func TestDecoderRejectsInvalidBody(t *testing.T) {
	for name, c := range map[string]struct {
		body     io.Reader
		expected reason.Code
	}{
		"empty":                   {strings.NewReader(""), reason.NotMetrics},
		"a web page":              {strings.NewReader("<html>\n<body>Sign in</body>\n</html>\n"), reason.NotMetrics},
		"other metrics":           {strings.NewReader("go_goroutines 7\n"), reason.NotMetrics},
		"resource_scrape_error":   {strings.NewReader("resource_scrape_error 1\n"), reason.NoStatistics},
		"scrape_error":            {strings.NewReader("scrape_error 1"), reason.NoStatistics},
		"truncated within a line": {strings.NewReader(appCPU + appMemory[:len(appMemory)-17]), reason.Truncated},
		"truncated after a line":  {io.MultiReader(strings.NewReader(appCPU), iotest.ErrReader(io.ErrUnexpectedEOF)), reason.Truncated},
		"endless lines":           {&repeatingReader{text: appCPU}, reason.TooLarge},
		"one endless line":        {&repeatingReader{text: strings.Repeat("x", 1000)}, reason.TooLarge},
		"too many containers":     {bytes.NewReader(buildCPULines(maxContainers + 1)), reason.TooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := NewDecoder().Decode(c.body)
			if actual, ok := errors.AsType[*Error](err); !ok || actual.Code != c.expected {
				t.Errorf("actual %v, expected %s", err, c.expected)
			}
		})
	}
}

func buildCPULines(containerCount int) (body []byte) {
	for i := range containerCount {
		body = fmt.Appendf(body, "%s{container=\"c\",namespace=\"n\",pod=\"%d\"} 1\n", cpuFamily, i)
	}
	return body
}

// buildResponse returns a response for the given number of two-container pods, with all the families of a real kubelet.
func buildResponse(podCount int) (body []byte) {
	for _, family := range []string{cpuFamily, memoryFamily, "container_start_time_seconds", "container_swap_limit_bytes", "container_swap_usage_bytes"} {
		for i := range 2 * podCount {
			body = fmt.Appendf(body, "%s{container=\"c%d\",namespace=\"team-%d\",pod=\"service-7458d8b75d-%05x\"} %v %d\n",
				family, i%2, i/2%7, i/2*7919, 1234.567891*float64(i+1), 1800000000000+int64(i)*37)
		}
	}
	for _, family := range []string{"pod_cpu_usage_seconds_total", "pod_memory_working_set_bytes", "pod_swap_usage_bytes"} {
		for i := range podCount {
			body = fmt.Appendf(body, "%s{namespace=\"team-%d\",pod=\"service-7458d8b75d-%05x\"} 1.5 1800000000000\n", family, i%7, i*7919)
		}
	}
	return append(body, "resource_scrape_error 0\n"...)
}

func TestDecoderDoesNotAllocateWhenReused(t *testing.T) {
	decoder, body, reader := NewDecoder(), buildResponse(30), new(bytes.Reader)
	allocations := testing.AllocsPerRun(10, func() {
		reader.Reset(body)
		if result, err := decoder.Decode(reader); err != nil || len(result.Containers) != 60 || len(result.DecodePods()) != 30 {
			t.Fatal("decoding failed:", err)
		}
	})
	if allocations > 0 {
		t.Errorf("Decode allocates %v times, expected 0", allocations)
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, pods := range []int{30, 300} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			decoder, body, reader := NewDecoder(), buildResponse(pods), new(bytes.Reader)
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				reader.Reset(body)
				if _, err := decoder.Decode(reader); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReadFamily(b *testing.B) {
	lines := slices.Collect(bytes.Lines(buildResponse(30)))
	for _, isCached := range []bool{true, false} {
		b.Run(fmt.Sprint("cached=", isCached), func(b *testing.B) {
			var cache familyCache
			for b.Loop() {
				for _, line := range lines {
					if !isCached {
						cache.name = cache.name[:0]
					}
					cache.readFamily((*cursor)(&line))
				}
			}
		})
	}
}
