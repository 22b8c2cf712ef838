package terminal_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func TestOutputEscapesControlCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\x1b[2J\u009b\x7f"
		var plain, encoded bytes.Buffer
		out := terminal.NewOutput(&plain, &plain, terminal.Text)
		out.PrintNote(text)
		err := out.Print(terminal.WrapIndented(terminal.Line{{Text: text}}, terminal.Span{Text: text, Color: terminal.Red}, 40))
		if err == nil {
			err = terminal.NewOutput(&encoded, &plain, terminal.JSON).Encode(text)
		}
		if output := plain.String() + encoded.String(); err != nil || strings.ContainsFunc(output, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
			t.Fatalf("expected no control characters and no error, actual %q, %v", output, err)
		}
		var decoded string
		if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil || decoded != text {
			t.Fatalf("decoded JSON: expected %q, actual %q, %v", text, decoded, err)
		}
	})
}

func TestRenderTableFitsWidthAndKeepsRequiredColumns(t *testing.T) {
	newConstantCell := func(text string) func(string) terminal.Span {
		return func(string) terminal.Span { return terminal.Span{Text: text} }
	}
	columns := []terminal.Column[string]{
		{Header: "NAME", IsName: true, Text: func(name string) terminal.Span { return terminal.Span{Text: name} }},
		{Header: "CPU", Text: newConstantCell("1234m")},
		{Priority: terminal.PriorityHigh, Draw: func(_ string, width int) terminal.Line { return terminal.Line{{Text: strings.Repeat("█", width)}} }},
		{Header: "REQUEST", Priority: terminal.PriorityMedium, Text: newConstantCell("200m")},
		{Header: "RATIO", Priority: terminal.PriorityLowest, Text: newConstantCell("50%")},
	}
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`[a-z-]{1,120}`), 1, 5).Draw(t, "names")
		width := rapid.IntRange(14, 200).Draw(t, "width")
		for _, line := range terminal.RenderTable(columns, names, width)[1:] {
			if text := line.Render(false); utf8.RuneCountInString(text) > width || !strings.Contains(text, "1234m") {
				t.Fatalf("expected at most %d cells including the CPU column, actual %q", width, text)
			}
		}
	})
}
