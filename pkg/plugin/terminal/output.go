package terminal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// Format is a value of --output.
type Format string

// Output formats.
const (
	Text  Format = ""
	Wide  Format = "wide"
	JSON  Format = "json"
	YAML  Format = "yaml"
	CSV   Format = "csv"
	Patch Format = "patch"
)

// IsStructured reports whether f is JSON or YAML.
func (f Format) IsStructured() bool { return f == JSON || f == YAML }

// Output writes a command's results to stdout and its notes to stderr.
type Output struct {
	// IsRich enables colors, charts and the live view.
	IsRich bool
	Format Format

	stdout, stderr io.Writer
}

// NewOutput returns an Output that is rich if format is not structured and stdout is a terminal, unless NO_COLOR is
// set or TERM is dumb.
func NewOutput(stdout, stderr io.Writer, format Format) *Output {
	return &Output{IsRich: !format.IsStructured() && printers.AllowsColorOutput(stdout), Format: format, stdout: stdout, stderr: stderr}
}

// Size returns the terminal's dimensions, or zeros if stdout is not a terminal.
func (o *Output) Size() (width, height int) {
	if file, ok := o.stdout.(*os.File); ok {
		width, height, _ = term.GetSize(int(file.Fd())) // GetSize returns zeros on error.
	}
	return width, height
}

// Print writes lines to stdout.
func (o *Output) Print(lines []Line) error {
	w := bufio.NewWriterSize(o.stdout, 64<<10)
	for _, line := range lines {
		fmt.Fprintln(w, line.Render(o.IsRich))
	}
	return w.Flush()
}

// PrintText writes text to stdout, and escapes every control character except newlines.
func (o *Output) PrintText(text []byte) error {
	_, err := NewEscapingWriter(o.stdout).Write(text)
	return err
}

// PrintNote writes text to stderr, so that it stays out of piped output.
func (o *Output) PrintNote(text string) { fmt.Fprintln(o.stderr, EscapeControlChars(text)) }

// Encode writes document as JSON or YAML. Consecutive calls produce a valid stream in either format.
func (o *Output) Encode(document any) error {
	encoded, err := json.MarshalIndent(document, "", "    ")
	if err != nil {
		return err
	}
	encoded = append(escapeNonGraphic(encoded), '\n')
	if o.Format == YAML {
		if encoded, err = yaml.JSONToYAML(encoded); err != nil {
			return err
		}
		encoded = append([]byte("---\n"), encoded...)
	}
	_, err = o.stdout.Write(encoded)
	return err
}

// escapeNonGraphic escapes the non-graphic characters that JSON allows unescaped, such as DEL and U+009B (the
// single-character form of "ESC [").
func escapeNonGraphic(encoded []byte) []byte {
	isNonGraphic := func(r rune) bool { return r >= 0x7f && r <= 0xffff && !unicode.IsGraphic(r) }
	var escaped []byte
	for {
		i := bytes.IndexFunc(encoded, isNonGraphic)
		if i < 0 {
			return append(escaped, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[i:])
		escaped = fmt.Appendf(append(escaped, encoded[:i]...), `\u%04x`, r)
		encoded = encoded[i+size:]
	}
}
