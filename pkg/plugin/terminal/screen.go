package terminal

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const (
	// These sequences toggle the alternate screen, cursor visibility and line wrapping.
	enterAlternateScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveAlternateScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	cursorHome           = "\x1b[H"
	eraseLine            = "\x1b[K"
	eraseBelow           = "\x1b[J"
)

// Special keys. In raw mode Ctrl-C arrives as input, not as a signal.
const (
	KeyInterrupt = '\x03'
	KeyUp        = '↑'
	KeyDown      = '↓'
)

// Screen is a full-screen terminal session. Close restores the terminal's previous state.
type Screen struct {
	// Keys receives key presses. It receives nothing if the input is not a terminal.
	Keys <-chan rune

	out     io.Writer
	restore func()
}

// OpenScreen switches to the alternate screen and, if in is a terminal, to raw mode. It requires o.IsRich.
func (o *Output) OpenScreen(in io.Reader) (*Screen, error) {
	keys := make(chan rune)
	s := &Screen{Keys: keys, out: o.stdout, restore: func() {}}
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		previousState, err := term.MakeRaw(int(file.Fd()))
		if err != nil {
			return nil, fmt.Errorf("switching the terminal to raw mode: %w", err)
		}
		s.restore = func() { _ = term.Restore(int(file.Fd()), previousState) }
		// A blocked read cannot be canceled, so this goroutine runs until the process exits.
		go readKeys(bufio.NewReader(in), keys)
	}
	fmt.Fprint(s.out, enterAlternateScreen)
	return s, nil
}

// readKeys sends each rune of in to keys. It recognizes the arrow keys, "ESC [ A" and "ESC [ B", by their last two
// characters.
func readKeys(in io.RuneReader, keys chan<- rune) {
	for previous := rune(0); ; {
		key, _, err := in.ReadRune()
		switch {
		case err != nil:
			return
		case previous == '[' && key == 'A':
			keys <- KeyUp
		case previous == '[' && key == 'B':
			keys <- KeyDown
		default:
			keys <- key
		}
		previous = key
	}
}

// Draw replaces the screen's contents with lines, in a single write to avoid flicker.
func (s *Screen) Draw(lines []Line) error {
	rendered := make([]string, len(lines))
	for i, line := range lines {
		// Erase before writing: erasing after a full-width line would clear its last cell.
		erase := eraseLine
		if i == len(lines)-1 {
			erase = eraseBelow
		}
		rendered[i] = erase + line.Render(true)
	}
	_, err := io.WriteString(s.out, cursorHome+strings.Join(rendered, "\r\n"))
	return err
}

// Close leaves the alternate screen and restores the terminal mode.
func (s *Screen) Close() {
	fmt.Fprint(s.out, leaveAlternateScreen)
	s.restore()
}
