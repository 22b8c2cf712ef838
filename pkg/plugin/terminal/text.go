// Package terminal formats the plugin's output. Invariants: control characters in input text are always escaped, so
// the only escape sequences written are this package's own, and plain output contains none.
package terminal

import (
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// EscapeControlChars replaces each control or non-graphic character in text with its Go escape sequence.
func EscapeControlChars(text string) string {
	isNonGraphic := func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, isNonGraphic) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if isNonGraphic(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToGraphic(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// NewEscapingWriter returns a writer that applies EscapeControlChars to each line and writes it to w. Each Write
// must contain complete UTF-8 characters.
func NewEscapingWriter(w io.Writer) io.Writer { return escapingWriter{w} }

type escapingWriter struct{ destination io.Writer }

func (w escapingWriter) Write(p []byte) (int, error) {
	lines := strings.Split(string(p), "\n")
	for i := range lines {
		lines[i] = EscapeControlChars(lines[i])
	}
	if _, err := io.WriteString(w.destination, strings.Join(lines, "\n")); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Color is a parameter of the terminal's "select graphic rendition" sequence.
type Color string

// Colors from the basic ANSI palette, which follows the user's theme.
const (
	Default Color = ""
	Bold    Color = "1"
	Faint   Color = "2"
	Red     Color = "31"
	Green   Color = "32"
	Yellow  Color = "33"
	Cyan    Color = "36"
)

// Span is text in one color.
type Span struct {
	Text  string
	Color Color
}

// Line is the spans of one line.
type Line []Span

// Render returns the line's escaped text, with color sequences if useColor is true.
func (l Line) Render(useColor bool) string {
	var out strings.Builder
	for _, span := range l {
		if useColor && span.Color != Default && span.Text != "" {
			out.WriteString("\x1b[" + string(span.Color) + "m" + EscapeControlChars(span.Text) + "\x1b[0m")
		} else {
			out.WriteString(EscapeControlChars(span.Text))
		}
	}
	return strings.TrimRight(out.String(), " ")
}

// measureText returns the display width of text at one cell per rune, which is exact for Kubernetes object names.
func measureText(text string) int { return utf8.RuneCountInString(EscapeControlChars(text)) }

func makePadding(n int) Span { return Span{Text: strings.Repeat(" ", max(n, 0))} }

// truncateMiddle shortens text to width by removing its middle, because generated names differ in their suffix.
func truncateMiddle(text string, width int) string {
	runes := []rune(EscapeControlChars(text))
	if len(runes) <= width {
		return text
	}
	suffixLength := (width - 1) / 2
	return string(runes[:width-1-suffixLength]) + "…" + string(runes[len(runes)-suffixLength:])
}

// WrapIndented wraps text at spaces. The first line starts with prefix, and later lines are indented by its width. A
// width of zero disables wrapping.
func WrapIndented(prefix Line, text Span, width int) []Line {
	indent := 0
	for _, span := range prefix {
		indent += measureText(span.Text)
	}
	var lines []Line
	var words []string
	usedWidth := indent
	flush := func() {
		lines = append(lines, append(prefix[:len(prefix):len(prefix)], Span{strings.Join(words, " "), text.Color}))
		prefix, words, usedWidth = Line{makePadding(indent)}, nil, indent
	}
	for word := range strings.FieldsSeq(text.Text) {
		if width > 0 && len(words) > 0 && usedWidth+measureText(word) > width {
			flush()
		}
		words, usedWidth = append(words, word), usedWidth+measureText(word)+1
	}
	flush()
	return lines
}

// FormatCount returns n followed by noun, pluralized: "1 pod" or "2 pods".
func FormatCount[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(int(n)) + " " + noun
}

// JoinTruncated joins the first three names and counts the remainder of total, which may exceed len(names).
func JoinTruncated(names []string, total int) string {
	const maxNames = 3
	names = names[:min(len(names), maxNames)]
	list := strings.Join(names, ", ")
	if omittedCount := total - len(names); omittedCount > 0 {
		list += " and " + strconv.Itoa(omittedCount) + " more"
	}
	return list
}
