package kubelet

import (
	"bytes"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// parsedLine is one line of the Prometheus text format, with only the labels that name a container.
// Its slices point into the line, and label values keep their escapes.
type parsedLine struct {
	name                      []byte
	namespace, pod, container []byte
	value                     float64
	timestamp                 int64
	hasTimestamp              bool
	// labelText is the labels as they were written, unless the name is among them.
	labelText []byte
	// cachedSample is the container's sample, if the labels matched a cached labelText and were not parsed.
	cachedSample *store.Sample
}

// cursor is the unread remainder of a line.
type cursor []byte

func (c *cursor) skipWhitespace() {
	for len(*c) > 0 && ((*c)[0] == ' ' || (*c)[0] == '\t') {
		*c = (*c)[1:]
	}
}

// acceptDelimiter consumes delimiter and the whitespace around it, and reports whether it was present.
func (c *cursor) acceptDelimiter(delimiter byte) bool {
	c.skipWhitespace()
	if len(*c) == 0 || (*c)[0] != delimiter {
		return false
	}
	*c = (*c)[1:]
	c.skipWhitespace()
	return true
}

func (c *cursor) readBytes(n int) []byte {
	consumed := (*c)[:n]
	*c = (*c)[n:]
	return consumed
}

// readIdentifier consumes an unquoted name, which may be empty.
func (c *cursor) readIdentifier() []byte {
	for i, b := range *c {
		if letter := b | 0x20; (letter < 'a' || letter > 'z') && b != '_' && b != ':' && (i == 0 || b < '0' || b > '9') {
			return c.readBytes(i)
		}
	}
	return c.readBytes(len(*c))
}

// readWord consumes up to the next whitespace.
func (c *cursor) readWord() []byte {
	c.skipWhitespace()
	for i, b := range *c {
		if b == ' ' || b == '\t' {
			return c.readBytes(i)
		}
	}
	return c.readBytes(len(*c))
}

// readQuoted consumes a string in quotes, and returns what is between them.
func (c *cursor) readQuoted() ([]byte, bool) {
	text := *c
	if len(text) == 0 || text[0] != '"' {
		return nil, false
	}
	for end := 0; ; {
		next := bytes.IndexByte(text[end+1:], '"')
		if next < 0 {
			return nil, false
		}
		end += next + 1
		backslashCount := 0
		for text[end-1-backslashCount] == '\\' {
			backslashCount++
		}
		if backslashCount%2 == 0 {
			*c = text[end+1:]
			return text[1:end], true
		}
	}
}

// parseAfterName parses the line after the metric name. It reports whether the line is well formed.
func (s *parsedLine) parseAfterName(c cursor) bool {
	start, hasName := c, len(s.name) > 0
	if c.acceptDelimiter('{') && !s.parseLabels(&c) || len(s.name) == 0 {
		return false
	}
	if hasName {
		s.labelText = start[:len(start)-len(c)]
	}
	return s.parseNumbers(c)
}

// parseNumbers reads the value, and the timestamp if there is one.
func (s *parsedLine) parseNumbers(c cursor) bool {
	var ok bool
	if s.value, ok = c.readValue(); !ok {
		return false
	}
	if c.skipWhitespace(); len(c) > 0 {
		s.timestamp, ok = c.readInteger()
		s.hasTimestamp = true
	}
	return ok && len(c.readWord()) == 0
}

// parseLabels reads up to and including the closing brace.
func (s *parsedLine) parseLabels(c *cursor) bool {
	for !c.acceptDelimiter('}') {
		if !s.parseLabel(c) {
			return false
		}
		if !c.acceptDelimiter(',') {
			return c.acceptDelimiter('}')
		}
	}
	return true
}

func (s *parsedLine) parseLabel(c *cursor) bool {
	name, isQuoted := c.readQuoted()
	if !isQuoted {
		name = c.readIdentifier()
	}
	if !c.acceptDelimiter('=') {
		// The format also allows the metric's name, in quotes, among the labels.
		isFirstName := len(s.name) == 0
		s.name = name
		return isQuoted && isFirstName
	}
	value, ok := c.readQuoted()
	var destination *[]byte
	switch string(name) {
	case "namespace":
		destination = &s.namespace
	case "pod":
		destination = &s.pod
	case "container":
		destination = &s.container
	default:
		return ok && len(name) > 0
	}
	isDuplicate := *destination != nil
	*destination = value
	return ok && !isDuplicate
}

// appendUnescaped appends a label value without its escapes.
func appendUnescaped(destination, value []byte) []byte {
	for {
		i := bytes.IndexByte(value, '\\')
		if i < 0 {
			return append(destination, value...)
		}
		// readQuoted leaves no backslash at the end.
		escaped := value[i+1]
		if escaped == 'n' {
			escaped = '\n'
		}
		destination, value = append(append(destination, value[:i]...), escaped), value[i+2:]
	}
}
