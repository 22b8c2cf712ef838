package trace

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// delimiters are in order of precedence. Commas and spaces are last, because they also occur in numbers and dates.
	delimiters = "\t;|, "
	// detectionRows is the number of leading rows in which the first timestamp must occur.
	detectionRows = 100
)

var (
	// Excel and Grafana write the directive "sep=;" on the first line.
	delimiterDirectivePattern = regexp.MustCompile(`^(?i)\s*?"?sep=([\t;|, ])"?[\t;|, ]*(?m:$)`)
	timeHeaderPattern         = regexp.MustCompile(`^(?i)[_@]?(time|date|ts$)`)
	summaryLabelPattern       = regexp.MustCompile(`^(?i)((grand )?totals?|sum|average|mean|min|max):?$`)
)

// rowCriteria identifies a data row by the rank of its timestamp and by a number in another cell.
type rowCriteria struct {
	minRank         int
	isValueOptional bool
}

// dataRowCriteria is in order of precedence. The second element matches a series that starts with a long gap.
var dataRowCriteria = []rowCriteria{{rankUnixTime, false}, {rankUnixTime, true}, {rankElapsedSeconds, false}}

// table is the data rows of a file, and the location of their timestamps.
type table struct {
	delimiter rune
	// header has no cells if the file has no header.
	header row
	rows   []row
	// A timestamp occupies timeWidth cells from timeIndex: 2 if the date and the time of day are separate columns.
	timeIndex, timeWidth int
}

func parseTable(text string) (*table, error) {
	candidates := delimiters
	if match := delimiterDirectivePattern.FindStringSubmatch(text); match != nil {
		// The newlines stay, to preserve the row numbers.
		candidates, text = match[1], strings.Repeat("\n", strings.Count(match[0], "\n"))+text[len(match[0]):]
	}
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the file is empty")
	}
	if err := checkRowLengths(text); err != nil {
		return nil, err
	}
	for _, criteria := range dataRowCriteria {
		for _, delimiter := range candidates {
			if strings.Count(text, string(delimiter)) > maxCells {
				return nil, fmt.Errorf("the file exceeds the limit of %d cells", maxCells)
			}
			rows, err := readRows(text, delimiter, detectionRows)
			if err != nil {
				return nil, err
			}
			t := &table{delimiter: delimiter}
			start := slices.IndexFunc(rows, func(r row) bool { return t.detectTimeColumn(r, criteria) })
			if start >= 0 && rows[start].width > t.timeWidth {
				return t, t.loadRows(text, t.detectHeader(rows, start))
			}
		}
	}
	return nil, describeUnknownLayout(text)
}

// describeUnknownLayout returns the error for a text in which no delimiter gives a timestamp and a value.
func describeUnknownLayout(text string) error {
	example := cell{}
	for line := range strings.Lines(text) {
		example = cell{example.rowNumber + 1, strings.TrimSpace(line)}
		if startsWithDigit(strings.TrimLeft(example.text, `"`)) {
			return example.wrapError(errors.New("is not a timestamp and a value, such as 2026-03-01 08:00:00,12.5"))
		}
	}
	return errors.New("no row has a timestamp and a value, such as 2026-03-01 08:00:00,12.5")
}

// detectHeader sets the header, given the index of a data row. It returns the index of the first data row.
func (t *table) detectHeader(rows []row, start int) int {
	// A named time column takes precedence, so that an invalid first row is reported and not used as the header.
	for i, r := range slices.Backward(rows[:start]) {
		index := slices.IndexFunc(r.cells, timeHeaderPattern.MatchString)
		if index < 0 || len(r.cells) < 2 || slices.ContainsFunc(r.cells, isDate) {
			continue
		}
		if !timeHeaderPattern.MatchString(r.getText(t.timeIndex)) && rankTimestamp(rows[start].getText(index)) > 0 {
			t.timeIndex, t.timeWidth = index, 1
		}
		t.header = r
		return i + 1
	}
	for start > 0 && len(rows[start-1].cells) > t.timeIndex && startsWithDigit(rows[start-1].cells[t.timeIndex]) {
		start--
	}
	if start > 0 && len(rows[start-1].cells) > 1 {
		t.header = rows[start-1]
	}
	return start
}

// detectTimeColumn selects the cell of r that is most likely a timestamp. It reports whether r meets criteria.
func (t *table) detectTimeColumn(r row, criteria rowCriteria) bool {
	bestRank := 0
	for i, text := range r.cells {
		if rank := rankTimestamp(text); rank > bestRank {
			bestRank, t.timeIndex, t.timeWidth = rank, i, 1
		}
	}
	if bestRank < criteria.minRank {
		return false
	}
	if next := r.getText(t.timeIndex + 1); strings.Contains(next, ":") && isDate(r.cells[t.timeIndex]+" "+next) {
		t.timeWidth = 2
	}
	return criteria.isValueOptional ||
		slices.ContainsFunc(r.cells[:t.timeIndex], isNumber) || slices.ContainsFunc(r.cells[t.timeIndex+t.timeWidth:], isNumber)
}

// loadRows reads the data rows, the first of which has the index start.
func (t *table) loadRows(text string, start int) error {
	rows, err := readRows(text, t.delimiter, start+MaxRows+1)
	if err != nil {
		return err
	}
	if len(rows) > start+MaxRows {
		return fmt.Errorf("the file exceeds the limit of %d rows", MaxRows)
	}
	t.rows = slices.DeleteFunc(rows[start:], t.isAnnotation)
	for _, r := range t.rows {
		if slices.ContainsFunc(r.cells, func(text string) bool { return strings.Contains(text, "\n") }) {
			return fmt.Errorf("row %d: a quoted cell does not end on its line", r.number)
		}
		if columnCount := t.header.width; columnCount > 0 && len(r.cells) > columnCount {
			return fmt.Errorf("row %d has %d cells, but the header in row %d has %d; quote each value that contains %q",
				r.number, len(r.cells), t.header.number, columnCount, t.delimiter)
		}
	}
	return nil
}

// isAnnotation reports whether r is a repeated header, a spreadsheet's summary, or a row of units below the header.
func (t *table) isAnnotation(r row) bool {
	isUnitRow := r.number == t.header.number+1 && !slices.ContainsFunc(r.cells, func(text string) bool { return strings.ContainsAny(text, "0123456789") })
	return isUnitRow || slices.Equal(r.cells, t.header.cells) || summaryLabelPattern.MatchString(r.getText(t.timeIndex))
}

// selectValueColumn returns the index of the column that selector identifies or, if it is empty, of the only numeric one.
func (t *table) selectValueColumn(selector string) (int, error) {
	var indexes, numericIndexes []int
	isNumeric := make([]bool, max(len(t.header.cells), t.timeIndex+t.timeWidth))
	for _, r := range t.rows {
		isNumeric = append(isNumeric, make([]bool, max(0, len(r.cells)-len(isNumeric)))...)
		for i, text := range r.cells {
			isNumeric[i] = isNumeric[i] || !t.isTimeColumn(i) && isNumber(text)
		}
	}
	for i := range isNumeric {
		// pandas and R export the row index as a first column without a header.
		if isRowIndex := i == 0 && len(t.header.cells) > 2 && t.header.cells[0] == ""; !isRowIndex && !t.isTimeColumn(i) {
			indexes = append(indexes, i)
			if isNumeric[i] {
				numericIndexes = append(numericIndexes, i)
			}
		}
	}
	switch {
	case selector != "":
		return t.findColumn(strings.TrimSpace(selector), indexes)
	case len(numericIndexes) > 1:
		return 0, fmt.Errorf("row %d: there are %d value columns, %s; select one with --column",
			cmp.Or(t.header.number, t.rows[0].number), len(numericIndexes), t.formatColumns(numericIndexes))
	case len(numericIndexes) == 1:
		return numericIndexes[0], nil
	}
	if len(indexes) == 0 {
		return 0, errors.New("the file has timestamps, but no values")
	}
	return indexes[len(indexes)-1], nil // Parsing it reports the first invalid value.
}

// findColumn returns the element of indexes whose header, or else whose 1-based index, is selector.
func (t *table) findColumn(selector string, indexes []int) (int, error) {
	matches := slices.DeleteFunc(slices.Clone(indexes), func(i int) bool { return !strings.EqualFold(t.header.getText(i), selector) })
	switch number, _ := strconv.Atoi(selector); {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return 0, fmt.Errorf("--column %q matches the columns %s; select one by its number", selector, t.formatColumns(matches))
	case slices.Contains(indexes, number-1):
		return number - 1, nil
	}
	return 0, fmt.Errorf("--column %q is not a value column; the file has %s", selector, t.formatColumns(indexes))
}

func (t *table) formatColumns(indexes []int) string {
	const maxNames = 20
	var names []string
	for _, i := range indexes[:min(len(indexes), maxNames)] {
		name := strconv.Itoa(i + 1)
		if header := t.header.getText(i); header != "" {
			name = fmt.Sprintf("%.60q (%s)", header, name)
		}
		names = append(names, name)
	}
	if len(indexes) > maxNames {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

func (t *table) isTimeColumn(index int) bool {
	return index >= t.timeIndex && index < t.timeIndex+t.timeWidth
}

func (t *table) listCells(index int) []cell {
	cells := make([]cell, len(t.rows))
	for i, r := range t.rows {
		cells[i] = cell{r.number, r.getText(index)}
	}
	return cells
}

func (t *table) listTimeCells() []cell {
	cells := t.listCells(t.timeIndex)
	if t.timeWidth == 2 {
		for i, r := range t.rows {
			cells[i].text += " " + r.getText(t.timeIndex+1)
		}
	}
	return cells
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }
