package recommend

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// convertiblePattern matches the text that a spreadsheet may convert: anything that does not start with a letter,
// which covers formulas and numbers, and also booleans and dates such as "mar-1".
var convertiblePattern = regexp.MustCompile(`(?i)^(\PL|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-. /]*[0-9][-. /0-9]*$)`)

// encodeCSV returns one record per container and resource.
func encodeCSV(report *Report) []byte {
	records := [][]string{{
		"namespace", "kind", "name", "status", "replicas", "container", "resource", "unit", "request", "limit", "usage",
		"recommended", "newRequest", "newLimit", "change", "monthlyCostChange", "historySeconds", "bound", "notes",
	}}
	for _, w := range report.Items {
		for _, c := range w.Containers {
			for k := range resources.KindCount {
				r := c.getResource(k)
				record := []string{
					formatTextCell(w.Namespace), w.Kind, formatTextCell(w.Name), string(w.Status), strconv.Itoa(int(w.Replicas)),
					formatTextCell(c.Name), string(k.Name()), []string{"cores", "bytes"}[k],
				}
				for _, value := range []float64{r.Request, r.Limit, r.Usage, r.Recommended, r.NewRequest, r.NewLimit, r.Change, r.MonthlyCostChange, float64(c.HistorySeconds)} {
					record = append(record, formatNumberCell(value))
				}
				records = append(records, append(record, formatTextCell(string(r.Bound)), formatTextCell(strings.Join(w.Notes, " "))))
			}
		}
	}
	var encoded bytes.Buffer
	_ = csv.NewWriter(&encoded).WriteAll(records) // Writes to a bytes.Buffer do not fail.
	return encoded.Bytes()
}

// formatTextCell prefixes an apostrophe where a spreadsheet would not keep text as it is. It replaces semicolons,
// at which a spreadsheet in a decimal-comma locale would start a new cell.
func formatTextCell(text string) string {
	if text = strings.ReplaceAll(terminal.EscapeControlChars(text), ";", ","); convertiblePattern.MatchString(text) {
		return "'" + text
	}
	return text
}

// formatNumberCell leaves the cell empty for zero, which means unknown or unset.
func formatNumberCell(value float64) string {
	if value == 0 {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
