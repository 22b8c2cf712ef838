package top

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// refreshInterval is the maximum delay before the screen reflects a change in the caches or the terminal size.
const refreshInterval = time.Second

// liveView is the state of the full-screen --watch view.
type liveView struct {
	layout   layout
	snapshot snapshot
	// scrollOffset is the index of the first visible row, and pageSize is the number of rows that fit.
	scrollOffset, pageSize int
}

func runLiveView(ctx context.Context, v *view, in io.Reader, out *terminal.Output) error {
	screen, err := out.OpenScreen(in)
	if err != nil {
		return err
	}
	defer screen.Close()
	l := &liveView{layout: layout{options: v.options, isRich: true, isWide: out.Format == terminal.Wide}}
	l.layout.options.SortBy = cmp.Or(l.layout.options.SortBy, "cpu")
	l.setSnapshot(v.takeSnapshot())
	l.layout.history = l.layout.history.appendPoints(l.snapshot.appendTotal(l.snapshot.rows))

	refreshTicker, historyTicker := time.NewTicker(refreshInterval), time.NewTicker(v.options.Interval)
	defer refreshTicker.Stop()
	defer historyTicker.Stop()
	for {
		if err := screen.Draw(l.renderFrame(out.Size())); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case key := <-screen.Keys:
			if key == 'q' || key == terminal.KeyInterrupt {
				return nil
			}
			l.handleKey(key)
		case <-refreshTicker.C:
			if v.hasChangedSince(l.snapshot) {
				l.setSnapshot(v.takeSnapshot())
			}
		case <-historyTicker.C:
			l.setSnapshot(v.takeSnapshot())
			l.layout.history = l.layout.history.appendPoints(l.snapshot.appendTotal(l.snapshot.rows))
		}
	}
}

func (l *liveView) setSnapshot(s snapshot) {
	l.snapshot = s
	l.layout.options.sortRows(s.rows)
}

func (l *liveView) handleKey(key rune) {
	switch key {
	case 'j', terminal.KeyDown:
		l.scrollOffset++
	case 'k', terminal.KeyUp:
		l.scrollOffset--
	case ' ':
		l.scrollOffset += l.pageSize
	case 'b':
		l.scrollOffset -= l.pageSize
	case 's':
		sortKeys := ListSortKeys(l.layout.options.Subject)
		l.layout.options.SortBy, l.scrollOffset = sortKeys[(slices.Index(sortKeys, l.layout.options.SortBy)+1)%len(sortKeys)], 0
		l.setSnapshot(l.snapshot)
	case 'r':
		l.layout.options.IsReversed, l.scrollOffset = !l.layout.options.IsReversed, 0
		l.setSnapshot(l.snapshot)
	}
}

// renderFrame renders only the visible rows, so its cost is independent of the row count. It also updates pageSize
// and clamps scrollOffset.
func (l *liveView) renderFrame(width, height int) []terminal.Line {
	width, height = cmp.Or(width, 80), cmp.Or(height, 24) // Some terminals report a size of zero.
	var warningLines []terminal.Line
	for _, warning := range l.snapshot.warnings {
		warningLines = append(warningLines, terminal.WrapIndented(nil, terminal.Span{Text: warning, Color: terminal.Red}, width)...)
	}
	reservedLineCount := 3 // The title, header and footer.
	if l.snapshot.total != nil {
		reservedLineCount++
	}
	warningLines = warningLines[:min(len(warningLines), height/3)]
	rows := l.snapshot.rows
	l.pageSize = max(1, height-len(warningLines)-reservedLineCount)
	l.scrollOffset = max(0, min(l.scrollOffset, len(rows)-l.pageSize))
	visibleRows := rows[l.scrollOffset:min(len(rows), l.scrollOffset+l.pageSize)]

	noun := string(l.layout.options.Subject)
	if l.layout.options.ShowContainers {
		noun = "container"
	}
	var scope string
	if l.layout.options.Subject.IsNamespaced() {
		scope = l.layout.options.formatScope()
	}
	title := fmt.Sprintf("%s%s, sorted by %s", terminal.FormatCount(len(rows), noun), scope, l.layout.options.SortBy)
	if l.layout.options.IsReversed {
		title += ", reversed"
	}
	if len(visibleRows) < len(rows) {
		title = fmt.Sprintf("%d-%d of %s", l.scrollOffset+1, l.scrollOffset+len(visibleRows), title)
	}
	table, hasBars := l.layout.renderTable(l.snapshot.appendTotal(visibleRows), width)
	lines := slices.Concat([]terminal.Line{{{Text: title, Color: terminal.Bold}}}, warningLines, table)
	lines = append(lines, make([]terminal.Line, l.pageSize-len(visibleRows))...)
	footer := terminal.Line{{Text: "q quit  s sort  r reverse  ↑↓ scroll  ", Color: terminal.Faint}}
	if withLegend := slices.Concat(footer, renderLegend()); hasBars && len([]rune(withLegend.Render(false))) <= width {
		footer = withLegend
	}
	lines = append(lines, footer)
	return lines[:min(len(lines), height)]
}
