package kubelet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	// maxBodyBytes caps a response, before and after decompression. A node of 1,000 pods sends about 2 MiB.
	maxBodyBytes = 16 << 20
	// maxContainers caps the containers of one response.
	maxContainers = 20_000
	// maxLineBytes is far above the length of a line with the longest names that Kubernetes allows.
	maxLineBytes = 32 << 10
)

var (
	errTooLarge     = &Error{reason.TooLarge, fmt.Errorf("the response exceeds %d MiB or %d containers", maxBodyBytes>>20, maxContainers)}
	errNoStatistics = &Error{reason.NoStatistics, errors.New("the kubelet reported resource_scrape_error 1")}
	errNotMetrics   = &Error{reason.NotMetrics, errors.New("the response holds no resource metrics")}
	errPartialLine  = &Error{reason.Truncated, errors.New("the response ends in the middle of a line")}
)

// Decoder parses the Prometheus text format into a ScrapeResult. It reuses its buffers, and is not safe for concurrent
// use.
type Decoder struct {
	lines   *bufio.Reader
	limited io.LimitedReader
	result  store.ScrapeResult

	containers, pods sampleTable
	lastFamily       familyCache
	// podLines holds the unparsed pod_* lines, which the store never requests for a healthy node.
	podLines []byte
	// hasResourceMetrics is set if any line belongs to a kubelet's resource metrics.
	hasResourceMetrics, hasScrapeError bool
}

// NewDecoder returns a decoder.
func NewDecoder() *Decoder {
	d := &Decoder{lines: bufio.NewReaderSize(nil, maxLineBytes), containers: newSampleTable(), pods: newSampleTable()}
	d.result.DecodePods = d.decodePods
	return d
}

// Decode parses one response. Malformed lines are skipped and counted. The result is valid until the next call.
func (d *Decoder) Decode(body io.Reader) (*store.ScrapeResult, error) {
	d.limited = io.LimitedReader{R: body, N: maxBodyBytes + 1}
	d.lines.Reset(&d.limited)
	d.result = store.ScrapeResult{DecodePods: d.result.DecodePods}
	d.podLines, d.hasResourceMetrics, d.hasScrapeError = d.podLines[:0], false, false
	d.containers.reset()

	partialLine, err := d.readLines()
	switch {
	case d.limited.N == 0 || d.containers.isOverLimit():
		return nil, errTooLarge
	case !errors.Is(err, io.EOF):
		return nil, &Error{reason.Truncated, err}
	case isScrapeErrorLine(partialLine):
		d.readLine(partialLine)
		partialLine = nil
	}
	switch {
	case d.hasScrapeError:
		return nil, errNoStatistics
	case !d.hasResourceMetrics:
		return nil, errNotMetrics
	case len(partialLine) > 0:
		return nil, errPartialLine
	}
	d.result.Containers = d.containers.samples
	return &d.result, nil
}

// isScrapeErrorLine matches the only lines that are known to be complete without a trailing newline.
func isScrapeErrorLine(line []byte) bool {
	line = bytes.TrimPrefix(line, []byte("resource_"))
	return string(line) == "scrape_error 0" || string(line) == "scrape_error 1"
}

// readLines reads until an error, and returns the bytes after the last newline.
func (d *Decoder) readLines() (partialLine []byte, err error) {
	for isOverlong := false; !d.containers.isOverLimit(); {
		line, err := d.lines.ReadSlice('\n')
		switch {
		case err == nil && isOverlong:
			d.result.MalformedLineCount++
			isOverlong = false
		case err == nil:
			d.readLine(bytes.TrimSuffix(line[:len(line)-1], []byte("\r")))
		case errors.Is(err, bufio.ErrBufferFull):
			isOverlong = true
		default:
			return bytes.TrimSpace(line), err
		}
	}
	return nil, errTooLarge
}

func (d *Decoder) readLine(line cursor) {
	line.skipWhitespace()
	if len(line) == 0 || line[0] == '#' {
		return
	}
	rest := line
	name, f := d.lastFamily.readFamily(&rest)
	if f.kind != podFamily && f.kind != unusedFamily {
		s := parsedLine{name: name}
		isWellFormed := d.containers.parseLine(&s, rest)
		if isWellFormed && len(name) == 0 { // The name is among the labels.
			f = familiesByName[string(s.name)]
		}
		if !isWellFormed || !d.recordSample(&s, f) {
			d.result.MalformedLineCount++
		}
	}
	if f.kind == podFamily {
		d.deferPodLine(line)
	}
}

func (d *Decoder) deferPodLine(line []byte) {
	d.podLines, d.hasResourceMetrics = append(append(d.podLines, line...), '\n'), true
}

// decodePods parses podLines, and skips malformed ones. It returns nil if they name more than maxContainers pods.
func (d *Decoder) decodePods() []store.ContainerSample {
	d.pods.reset()
	for line := range bytes.Lines(d.podLines) {
		rest := cursor(line[:len(line)-1])
		s := parsedLine{name: rest.readIdentifier()}
		if !d.pods.parseLine(&s, rest) {
			continue
		}
		s.container = nil
		if sample := d.pods.findOrAdd(&s); sample != nil {
			setField(sample, familiesByName[string(s.name)].field, &s)
		}
		if d.pods.isOverLimit() {
			return nil
		}
	}
	return d.pods.samples
}

// recordSample stores s in the sample of its container or node. It returns false if a container series lacks its labels.
func (d *Decoder) recordSample(s *parsedLine, f family) bool {
	switch f.kind {
	case containerFamily:
		sample := d.findOrAddContainer(s)
		if sample == nil {
			return false
		}
		setField(sample, f.field, s)
	case nodeFamily:
		setField(&d.result.Node, f.field, s)
	case scrapeErrorFamily:
		d.hasScrapeError = d.hasScrapeError || s.value != 0
	default:
		return true
	}
	d.hasResourceMetrics = true
	return true
}

func setField(sample *store.Sample, field store.Field, s *parsedLine) {
	if sample.Has&field != 0 {
		sample.Has |= store.Duplicate
	}
	sample.Has |= field
	switch field {
	case store.CPU:
		sample.CPU = s.value
		if s.hasTimestamp {
			sample.At, sample.Has = inventory.Time(s.timestamp), sample.Has|store.At
		}
	case store.Memory:
		sample.Memory = s.value
	case store.Swap:
		sample.Swap = s.value
	default:
		sample.Start = s.value
	}
}

// findOrAddContainer returns the sample of the container that s names, or nil if a label is missing.
func (d *Decoder) findOrAddContainer(s *parsedLine) *store.Sample {
	if s.cachedSample == nil && len(s.container) == 0 {
		return nil
	}
	return d.containers.findOrAdd(s)
}
