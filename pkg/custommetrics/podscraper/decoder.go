package podscraper

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/prometheus/common/model"
)

// batchBytes is the size at which the pending lines are parsed.
const batchBytes = 4 << 10

type bodyFormat struct {
	isOpenMetrics bool
	// hasLength is false if only the closing of the connection ends the body, which a crash of the pod does too.
	hasLength bool
}

// decoder is a line filter. It passes only the lines of the requested metrics to the parser.
type decoder struct {
	format  bodyFormat
	queries []Query
	// metrics has an entry for each name that can answer a query or that declares the type of one.
	metrics map[string]*metric

	// currentName is the metric name of the last sample line, and current is its entry, or nil if no query needs it.
	currentName []byte
	current     *metric
	// batch holds batchLineCount lines of current that are not parsed yet.
	batch          []byte
	batchLineCount int
	// names lists the metric names of the body, each followed by a newline, up to maxNameListBytes.
	names []byte

	hasSample, hasRequestedSample bool
	// firstSampleErr is the syntax error of the first sample line. It identifies a body in another format, such as HTML.
	firstSampleErr error
	isAfterEOFLine bool
}

// decodeLines reads reader to EOF. After a success, buildResults answers queries.
func (d *decoder) decodeLines(reader *bufio.Reader, format bodyFormat, queries []Query) error {
	*d = decoder{
		format: format, queries: queries, metrics: indexMetrics(queries),
		currentName: d.currentName[:0], batch: d.batch[:0], names: d.names[:0],
	}
	// isContinuation is set while the remainder of a line that exceeds the buffer is skipped.
	for isFirstLine, isContinuation := true, false; ; isFirstLine = false {
		line, err := reader.ReadSlice('\n')
		isPartial := err != nil && errors.Is(err, bufio.ErrBufferFull)
		isLast := err != nil && !isPartial
		if isLast && !errors.Is(err, io.EOF) {
			return explainBodyError(err)
		}
		if isFirstLine {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		if !isContinuation {
			d.filterLine(line, isPartial)
		}
		if isLast {
			return d.finishBody(isContinuation || len(bytes.TrimSpace(line)) > 0)
		}
		isContinuation = isPartial
	}
}

func (d *decoder) finishBody(hasUnterminatedLine bool) error {
	d.parseBatch()
	switch {
	case d.firstSampleErr != nil && !d.hasRequestedSample:
		return fmt.Errorf("the response is not in the Prometheus text or OpenMetrics format: %s; %s", quoteText(d.firstSampleErr.Error()), endpointRemedy)
	case d.format.isOpenMetrics && !d.isAfterEOFLine:
		return errMissingEOF
	case hasUnterminatedLine && !d.format.hasLength && !d.isAfterEOFLine:
		return errUnterminated
	}
	return nil
}

// filterLine handles one line, or the start of one that exceeds maxLineBytes if isPartial is set.
func (d *decoder) filterLine(line []byte, isPartial bool) {
	// Most lines continue a metric that no query needs.
	if d.current == nil && hasMetricName(line, d.currentName) {
		d.isAfterEOFLine = false
		return
	}
	if line = bytes.Trim(line, " \t\r\n"); len(line) == 0 {
		return
	}
	if d.isAfterEOFLine = string(line) == "# EOF"; line[0] == '#' {
		d.recordType(line[1:])
		return
	}
	if !d.hasSample && !isPartial {
		d.firstSampleErr = parseSamples(append(append(d.batch[:0], line...), '\n'), 1, d.format.isOpenMetrics, nil)
	}
	d.hasSample = true
	if name := extractMetricName(line); !bytes.Equal(name, d.currentName) {
		d.selectMetric(name)
	}
	if d.current == nil || !d.current.admitLine(isPartial) {
		return
	}
	d.batch = append(append(d.batch, line...), '\n')
	if d.batchLineCount++; len(d.batch) >= batchBytes {
		d.parseBatch()
	}
}

func (d *decoder) selectMetric(name []byte) {
	d.parseBatch()
	d.currentName, d.current = append(d.currentName[:0], name...), nil
	if entry := d.metrics[string(name)]; entry != nil && len(entry.selections) > 0 {
		d.current, d.hasRequestedSample = entry, true
	}
	if len(d.names)+len(name) < maxNameListBytes {
		d.names = append(append(d.names, name...), '\n')
	}
}

func (d *decoder) parseBatch() {
	if d.batchLineCount > 0 {
		if err := parseSamples(d.batch, d.batchLineCount, d.format.isOpenMetrics, d.current.addSample); err != nil {
			d.current.err = fmt.Errorf("the metric %s has a malformed line: %s; fix the exporter", quoteText(d.current.name), quoteText(err.Error()))
		}
	}
	d.batch, d.batchLineCount = d.batch[:0], 0
}

// recordType handles a comment, given without its "#".
func (d *decoder) recordType(comment []byte) {
	declaration, isType := bytes.CutPrefix(bytes.TrimLeft(comment, " \t"), []byte("TYPE"))
	separatorIndex := bytes.LastIndexAny(declaration, " \t")
	if !isType || separatorIndex < 0 || declaration[0] != ' ' && declaration[0] != '\t' {
		return
	}
	if entry := d.metrics[string(bytes.Trim(declaration[:separatorIndex], " \t\""))]; entry != nil {
		entry.declaredType = model.MetricType(strings.ToLower(string(declaration[separatorIndex+1:])))
	}
}

func isNameDelimiter(character byte) bool {
	return character == '{' || character == ' ' || character == '\t'
}

func hasMetricName(line, name []byte) bool {
	return len(name) > 0 && len(line) > len(name) && isNameDelimiter(line[len(name)]) && bytes.HasPrefix(line, name)
}

// extractMetricName returns the metric name of a sample line, which is not empty.
func extractMetricName(line []byte) []byte {
	if line[0] == '{' {
		return extractQuotedName(line)
	}
	for index, character := range line {
		if isNameDelimiter(character) {
			return line[:index]
		}
	}
	return line
}

// extractQuotedName returns the name in a line such as {"http.requests",code="200"} 1: the first quoted string that is
// not adjacent to "=".
func extractQuotedName(line []byte) []byte {
	for {
		before, rest, isFound := bytes.Cut(line, []byte(`"`))
		end := 0
		for ; end < len(rest) && rest[end] != '"'; end++ {
			if rest[end] == '\\' {
				end++
			}
		}
		if !isFound || end >= len(rest) {
			return nil
		}
		line = bytes.TrimLeft(rest[end+1:], " \t")
		if !bytes.HasSuffix(bytes.TrimRight(before, " \t"), []byte("=")) && !bytes.HasPrefix(line, []byte("=")) {
			return rest[:end]
		}
	}
}
