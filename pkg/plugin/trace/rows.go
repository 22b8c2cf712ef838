package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxCells bounds the memory of a file with many short cells, each of which has a 16-byte string header.
const maxCells = 10 * MaxRows

// maxValueLength is the length in bytes above which a cell is neither a timestamp nor a number, and is not scanned.
const maxValueLength = 100

// row is a non-empty record. number is the line on which it starts.
type row struct {
	number int
	// cells omits trailing empty cells, and width counts them.
	cells []string
	width int
}

// getText returns the cell at index, or "" if the row is shorter.
func (r row) getText(index int) string {
	if index < len(r.cells) {
		return r.cells[index]
	}
	return ""
}

// cell is the trimmed text of one cell.
type cell struct {
	rowNumber int
	text      string
}

// wrapError prefixes err, a predicate such as "is negative", with the cell's row and text.
func (c cell) wrapError(err error) error {
	return fmt.Errorf("row %d: %.60q %w", c.rowNumber, c.text, err)
}

func checkRowLengths(text string) error {
	rowNumber := 0
	for line := range strings.Lines(text) {
		if rowNumber++; len(line) > MaxRowBytes {
			return fmt.Errorf("row %d exceeds the limit of %d KiB", rowNumber, MaxRowBytes>>10)
		}
	}
	return nil
}

// readRows returns at most rowLimit rows of text. It omits empty rows and comments.
func readRows(text string, delimiter rune, rowLimit int) (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.LazyQuotes = delimiter, '#', -1, true
	reader.TrimLeadingSpace = delimiter != '\t' // It would also trim the tab after an empty cell.
	for len(rows) < rowLimit {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		width := len(cells)
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 {
			number, _ := reader.FieldPos(0)
			rows = append(rows, row{number, cells, width})
		}
	}
	return rows, nil
}
