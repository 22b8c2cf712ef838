package trace

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"golang.org/x/text/encoding/unicode"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
)

var (
	startTime      = time.Date(2026, 3, 13, 8, 0, 0, 0, time.UTC) // 1773388800
	expectedPoints = []forecast.Point{{Time: startTime, Demand: 12.5}, {Time: startTime.Add(2 * time.Minute), Demand: 1234}}

	equivalentFiles = map[string]string{
		"Unix seconds":        "timestamp,value\n1773388800,12.5\n1773388920,1234\n",
		"milliseconds":        "1773388800000,12.5\n1773388920000,1234",
		"nanoseconds":         "1773388800000000000,12.5\n1773388920000000000,1.234e3",
		"float timestamps":    "1773388800.000,12.5\n1.773388920e+09,1234",
		"RFC 3339":            "2026-03-13T08:00:00Z,12.5\n2026-03-13T09:32:00.000+01:30,1234",
		"negative offset":     "2026-03-13 03:00:00 -0500 EST,12.5\n2026-03-13 08:02 UTC,1234",
		"Grafana":             "\ufeffsep=,\r\n\"Time\",\"sum(rate(x{a=\"\"b\"\"}[1m]))\"\r\n2026-03-13 08:00:00,12.5\r\n2026-03-13 08:01:00,\r\n2026-03-13 08:02:00,1234",
		"Grafana series":      "sep=;\nSeries;Time;Value\n\"web\";2026-03-13T08:00:00Z;12.5\n\"web\";2026-03-13T08:01:00Z;null\n\"web\";2026-03-13T08:02:00Z;1234",
		"formatted values":    "Time,A\n1773388800,12.5 req/s\n1773388860,NaN\n1773388920,1.234K req/s",
		"quantities":          "1773388800,12500m\n1773388920,1.205078125 KiB",
		"decimal comma":       "Zeit;Wert\n13.03.2026 08:00;12,5\n13.03.2026 08:02;1.234",
		"quoted comma":        "1773388800,\"12,5\"\n1773388920,\"1\u202f234,0\"",
		"thousands":           "\"3/13/2026 8:00:00 AM\", \"12.5\"\n\"3/13/2026 8:02:00 AM\", \"1,234\"",
		"day first":           "13/03/2026 08:00|12.5\n13/03/2026 08:02|1'234",
		"month name":          "\"Mar 13, 2026 @ 08:00:00.000\",12.5\n13 March 2026 08:02,1234",
		"tabs":                "note\ttime\tvalue\n\t1773388800\t12,5\nx\t1773388920\t1234",
		"spaces":              "2026-03-13 08:00:00   12.5\n2026-03-13 08:02:00   1234",
		"date and time":       "Date,Time,Load\n2026-03-13,08:00,12.5\n2026-03-13,08:02,1234",
		"title":               "Load; \"web\", 2026\nExported,2026-03-20\n\n,,\ntime,value,\n1773388800,12.5,\n,,\n# note\n1773388920,1234,\n",
		"title and no header": "Load\n1773388800,12.5\n1773388920,1234",
		"leading gap":         "t,v\n" + strings.Repeat("1773388740,\n", 2*detectionRows) + "1773388800,12.5\n1773388920,1234",
		"unsorted duplicates": "time,value\r1773388920,1234\r1773388800,12.5\rtime,value\r1773388920,1234.0\r1773388800,null",
		"numbers in title":    "Load; web,2026,3\nt,v\n1773388920,1234\n1773388800,12.5",
		"annotations":         "time,value,\n(UTC),req/s,\n1773388800,12.5,deploy\n1773388920,1234,\nTotal,1246.5,",
		"row index":           ",time,value\n0,1773388800,12.5\n1,1773388920,1234",
		"value first":         "value,time\n12.5,1773388800\n1234,1773388920",
	}
)

func assertPoints(t *testing.T, content string, options Options, expected []forecast.Point) {
	t.Helper()
	if actual, err := Read(strings.NewReader(content), options); err != nil || !slices.Equal(actual, expected) {
		t.Errorf("%.200q: expected %v, actual %v, %v", content, expected, actual, err)
	}
}

func TestReadGivesSameResultForEachNotation(t *testing.T) {
	for name, content := range equivalentFiles {
		t.Run(name, func(t *testing.T) {
			assertPoints(t, content, Options{}, expectedPoints)
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content)
			assertPoints(t, encoded, Options{}, expectedPoints)
		})
	}
}

func TestReadAppliesOptions(t *testing.T) {
	const twoColumns = "Time,web,api\n1773388800,1,12.5\n1773388920,2,1234"
	assertPoints(t, twoColumns, Options{Column: "API"}, expectedPoints)
	assertPoints(t, twoColumns, Options{Column: "3"}, expectedPoints)
	assertPoints(t, "1773388800;12,500\n1773388920;1.234", Options{DecimalSeparator: ','}, expectedPoints)
	assertPoints(t, "2026-03-13 10:00,12.5\n2026-03-13T08:02Z,1234", Options{Location: time.FixedZone("", 7200)}, expectedPoints)
	for order, month := range map[DateOrder]time.Month{DayFirst: 2, MonthFirst: 1} {
		date := time.Date(2026, month, 3-int(month), 0, 0, 0, 0, time.UTC)
		assertPoints(t, "1/2/2026,0\n1/2/2026 1:00,1", Options{DateOrder: order}, []forecast.Point{{Time: date}, {Time: date.Add(time.Hour), Demand: 1}})
	}
}

func TestReadResolvesDaylightSavingChanges(t *testing.T) {
	location, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	options := Options{Location: location}
	for _, date := range []time.Time{time.Date(2026, 3, 28, 22, 0, 0, 0, time.UTC), time.Date(2026, 10, 24, 22, 0, 0, 0, time.UTC)} {
		var expected []forecast.Point
		var lines []string
		for i := range 12 {
			expected = append(expected, forecast.Point{Time: date.Add(time.Duration(i) * 30 * time.Minute), Demand: float64(i)})
			lines = append(lines, fmt.Sprintf("%s,%d\n", expected[i].Time.In(location).Format(time.DateTime), i))
		}
		assertPoints(t, strings.Join(lines, ""), options, expected)
		slices.Reverse(lines)
		assertPoints(t, strings.Join(lines, ""), options, expected)
	}
	for content, expected := range map[string]string{
		"2026-03-29 01:30,1\n2026-03-29 02:30,1":                     `row 2: "2026-03-29 02:30" does not exist in Europe/Berlin`,
		"2026-10-25 01:00,1\n2026-10-25 04:00,1\n2026-10-25 02:30,1": `row 3: "2026-10-25 02:30" is ambiguous`,
	} {
		assertReadError(t, strings.NewReader(content), options, expected)
	}
}

func assertReadError(t *testing.T, reader io.Reader, options Options, expected string) {
	t.Helper()
	if points, err := Read(reader, options); err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("expected error %q, actual %v, %v", expected, points, err)
	}
}

func TestReadReportsRowAndCause(t *testing.T) {
	for content, expected := range map[string]string{
		" \n":                      "the file is empty",
		"1773388800,\n1773388860,": "timestamps, but no values",
		"t,v\n" + strings.Repeat("1", MaxRowBytes+1): "row 2 exceeds the limit of 64 KiB",
		"time,value\n":                                        "no row has a timestamp and a value",
		"PK\x03\x04\x00":                                      "NUL bytes",
		"value\n1\n2":                                         `row 2: "1" is not a timestamp and a value`,
		"1773388800,1\n1773388860,":                           "2 or more distinct times, found 1",
		"1773388800,1\n1773388860,x":                          `row 2: "x" is not a number`,
		"1773388800,x\n1773388860,1":                          `row 1: "x" is not a number`,
		"1773388800,1\n\n1773388860,-1":                       `row 3: "-1" is negative`,
		"1773388800,1\n1773388860,1e999":                      `row 2: "1e999" exceeds the maximum`,
		"1773388800,45%\n1773388860,1":                        `row 1: "45%" has the unsupported unit "%"`,
		"sep=;\nt;v\n1773388800;1,234\n1773388860;5":          `row 3: "1,234" is ambiguous`,
		"1773388800;1.234\n1773388860;5":                      `row 1: "1.234" is ambiguous`,
		"1773388800;1.5\n1773388860;2,5":                      `row 2: "2,5" is not a number with the decimal separator '.', which "1.5" in row 1 sets`,
		"time,value\n1773388800,1\n1773388860,1,5":            "row 3 has 3 cells, but the header in row 1 has 2",
		"Time,web,api\n1773388800,1,\n1773388860,,2":          `row 1: there are 2 value columns, "web" (2), "api" (3); select one with --column`,
		"1773388800,1\n1773388860,2\n1773388800,3":            "row 3: duplicate timestamp 2026-03-13T08:00:00Z has the value 3, but 1 in row 1",
		"time,value\nyesterday,1\n1773388800,1\n1773388860,2": `row 2: "yesterday" is not a timestamp`,
		"2026-02-30,1\n2026-03-01,1\n2026-03-02,1":            `row 1: "2026-02-30" is not a timestamp`,
		"2026-03-01 08:00,1\n2026-03-01 25:00,1":              "row 2: \"2026-03-01 25:00\" has an invalid time of day",
		"2026-03-01 08:00 CST,1":                              `unsupported zone "CST"`,
		"01/02/2026 08:00,1\n01/02/2026 09:00,1":              `row 1: "01/02/2026 08:00" is ambiguous`,
		"1.77339E+12,1\n1.77340E+12,1":                        `row 1: "1.77339E+12" is a timestamp rounded`,
		"46094.25,1\n46094.5,1":                               "spreadsheet serial dates",
		"20260301,1\n20260302,1":                              `row 1: "20260301" is not a timestamp`,
		"1773388800,1,a\n1773388860,1,\"b\n1773388920,1,c\n":  "row 2: a quoted cell does not end on its line",
		"2026-03-01,1\n2062-03-01,1":                          "to row 2 (2062-03-01T00:00:00Z) exceeds the limit of 400 days",
	} {
		assertReadError(t, strings.NewReader(content), Options{}, expected)
	}
	assertReadError(t, strings.NewReader("Time,web\n1773388800,1"), Options{Column: "api"}, `--column "api" is not a value column; the file has "web" (2)`)
}

func TestParseAmountAcceptsQuantities(t *testing.T) {
	const invalid = -1
	for text, expected := range map[string]float64{
		"12.5": 12.5, "  12,5  ": 12.5, "500m": 0.5, "1Gi": 1 << 30, "1.250": 1.25, "2e3": 2000, "1,250": invalid, "-1": invalid, "NaN": invalid, "": invalid,
	} {
		if actual, err := ParseAmount(text); (err != nil) != (expected == invalid) || err == nil && actual != expected {
			t.Errorf("%q: expected %v, actual %v, %v", text, expected, actual, err)
		}
	}
}

func TestReadTextEnforcesSizeLimit(t *testing.T) {
	if _, err := ReadText(strings.NewReader(strings.Repeat("1", 1<<20+1)), 1<<20); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("expected a size error, actual %v", err)
	}
}

func TestReadFileNamesPathInError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "demand.csv")
	if err := os.WriteFile(path, []byte("1773388800,1\n1773388860,x"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadFile(path); err == nil || !strings.HasPrefix(err.Error(), path+": row 2") {
		t.Errorf("expected the path and the row, actual %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, content := range equivalentFiles {
		f.Add(content, "")
	}
	f.Fuzz(func(t *testing.T, content, column string) {
		points, err := Read(strings.NewReader(content), Options{Column: column, Location: time.UTC})
		if err != nil {
			return
		}
		if len(points) < 2 || points[len(points)-1].Time.Sub(points[0].Time) > MaxSpan {
			t.Fatalf("invalid span: %v", points)
		}
		for i, p := range points {
			if math.IsNaN(p.Demand) || p.Demand < 0 || p.Demand > maxDemand || i > 0 && !p.Time.After(points[i-1].Time) {
				t.Fatalf("invalid point %d of %v", i, points)
			}
		}
	})
}
