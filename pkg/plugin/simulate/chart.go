package simulate

import (
	"cmp"
	"fmt"
	"math"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const (
	chartHeight = 8
	// labelWidth fits the label "unserved".
	labelWidth                   = 8
	minChartWidth, maxChartWidth = 20, 200
)

var (
	minDemandGlyph = terminal.Span{Text: "▒", Color: terminal.Cyan}
	demandGlyph    = terminal.Span{Text: "░", Color: terminal.Cyan}
	capacityGlyph  = terminal.Span{Text: "─", Color: terminal.Green}
	shortfallGlyph = terminal.Span{Text: "█", Color: terminal.Red}
	barGlyphs      = []rune(" ▁▂▃▄▅▆▇█")
)

// computeChartWidth returns the number of buckets that fit beside the axis. terminalWidth is 0 in a pipe.
func computeChartWidth(terminalWidth int) int {
	return min(max(cmp.Or(terminalWidth, defaultWidth)-labelWidth-2, minChartWidth), maxChartWidth)
}

func renderLegend() terminal.Line {
	return terminal.Line{
		minDemandGlyph, {Text: " lowest demand  "}, demandGlyph, {Text: " peak demand  "},
		capacityGlyph, {Text: " capacity at the peak  "}, shortfallGlyph, {Text: " shortfall"},
	}
}

// renderChart returns the plot of demand and capacity, a row in which every shortfall has a bar, and the time axis.
func renderChart(s *scenario, buckets []bucket, sharedScale scale) (lines []terminal.Line) {
	for height := chartHeight; height > 0; height-- {
		label := ""
		if height%(chartHeight/2) == 0 {
			label = formatAmount(sharedScale.maxValue * float64(height) / chartHeight)
		}
		line := renderAxis(label)
		for _, b := range buckets {
			line = append(line, selectGlyph(b, height, sharedScale.maxValue))
		}
		lines = append(lines, line)
	}
	bars := make([]rune, len(buckets))
	for i, b := range buckets {
		bars[i] = barGlyphs[computeHeight(b.shortfall, sharedScale.maxShortfall, len(barGlyphs)-1)]
	}
	start, end := s.formatTime(s.points[0].Time.Add(s.shared.Excluded)), s.formatTime(s.points[len(s.points)-1].Time)
	return append(lines,
		append(renderAxis("unserved"), terminal.Span{Text: string(bars), Color: shortfallGlyph.Color}),
		terminal.Line{{Text: fmt.Sprintf("%*s%s %*s", labelWidth+2, "", start, max(0, len(buckets)-len(start)-1), end), Color: terminal.Faint}})
}

func renderAxis(label string) terminal.Line {
	return terminal.Line{{Text: fmt.Sprintf("%*s │", labelWidth, label), Color: terminal.Faint}}
}

// selectGlyph returns the cell of b at height, where 1 is the bottom row.
func selectGlyph(b bucket, height int, maxValue float64) terminal.Span {
	demandHeight, capacityHeight := computeHeight(b.demand, maxValue, chartHeight), computeHeight(b.capacity, maxValue, chartHeight)
	switch {
	case b.demand > b.capacity && height <= demandHeight && height >= min(capacityHeight+1, demandHeight):
		return shortfallGlyph
	case height == capacityHeight:
		return capacityGlyph
	case height <= computeHeight(b.minDemand, maxValue, chartHeight):
		return minDemandGlyph
	case height <= demandHeight:
		return demandGlyph
	}
	return terminal.Span{Text: " "}
}

// computeHeight scales value to at most maxHeight. It rounds up, so that a positive value is visible.
func computeHeight(value, maxValue float64, maxHeight int) int {
	if value <= 0 {
		return 0
	}
	return min(max(int(math.Ceil(value/maxValue*float64(maxHeight))), 1), maxHeight)
}
