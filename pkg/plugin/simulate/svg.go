package simulate

import (
	"bytes"
	"fmt"
	"html"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// The layout in pixels. Each bucket is one pixel wide, so the size of a file does not depend on the length of the trace.
const (
	svgWidth, svgMargin         = 960, 80
	svgPlotWidth, svgPlotHeight = 840, 160
	svgHeaderHeight             = 80
	svgPanelHeight              = 260
	// The strip of shortfalls lies between the plot and the time axis.
	svgStripHeight, svgStripBottom = 24, svgPlotHeight + 32
	// svgSummaryLength is the number of characters that fit in a line.
	svgSummaryLength = 125

	minDemandColor, demandColor, capacityColor, shortfallColor = "#9cc3e6", "#cfe2f3", "#1b7f4b", "#d1242f"
)

// renderSVG returns one panel for each result, on a shared scale.
func renderSVG(s *scenario, report Report) []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#333">`+"\n",
		svgWidth, svgHeaderHeight+len(report.Results)*svgPanelHeight)
	svg.WriteString(`<title>Demand and capacity</title><rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, entry := range [][2]string{{minDemandColor, "lowest demand"}, {demandColor, "peak demand"}, {capacityColor, "capacity at the peak"}, {shortfallColor, "shortfall"}} {
		fmt.Fprintf(&svg, `<rect x="%d" y="14" width="12" height="12" fill="%s"/>`, svgMargin+i*170, entry[0])
		writeText(&svg, svgMargin+i*170+18, 24, "", entry[1])
	}
	for i, line := range terminal.WrapIndented(nil, terminal.Span{Text: s.formatSummary()}, svgSummaryLength) {
		writeText(&svg, svgMargin, 46+16*i, "", line.Render(false))
	}
	sharedScale := computeScale(report.Results)
	for i, result := range report.Results {
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)">`+"\n", svgMargin, svgHeaderHeight+i*svgPanelHeight+28)
		writeText(&svg, 0, -12, ` font-weight="bold"`, fmt.Sprintf("%s: %s unserved, %.1f replica-hours, %s",
			result.Name, formatUnserved(result.UnservedFraction), result.ReplicaHours, terminal.FormatCount(result.Reversals, "reversal")))
		writeAxes(&svg, s, sharedScale)
		writeSeries(&svg, result.svgBuckets, sharedScale)
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

// writeText escapes text. XML forbids most control characters, even as references.
func writeText(svg *bytes.Buffer, x, y int, attributes, text string) {
	fmt.Fprintf(svg, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(terminal.EscapeControlChars(text)))
}

func writeAxes(svg *bytes.Buffer, s *scenario, sharedScale scale) {
	for i := range 3 {
		y := svgPlotHeight - i*svgPlotHeight/2
		fmt.Fprintf(svg, `<path d="M0 %dh%d" stroke="#ddd"/>`, y, svgPlotWidth)
		writeText(svg, -8, y+4, ` text-anchor="end"`, formatAmount(sharedScale.maxValue*float64(i)/2))
	}
	writeText(svg, -8, svgStripBottom-4, ` text-anchor="end"`, "unserved")
	fmt.Fprintf(svg, `<path d="M0 %dh%d" stroke="#999"/>`, svgStripBottom, svgPlotWidth)
	start, end := s.points[0].Time.Add(s.shared.Excluded).In(s.location), s.points[len(s.points)-1].Time
	ticks, layout := listTicks(start, end)
	for _, tick := range ticks {
		x := int(svgPlotWidth * tick.Sub(start).Seconds() / end.Sub(start).Seconds())
		fmt.Fprintf(svg, `<path d="M%d %dv5" stroke="#999"/>`, x, svgStripBottom)
		writeText(svg, x, svgStripBottom+18, ` text-anchor="middle"`, tick.Format(layout))
	}
}

// listTicks returns up to 9 round clock times from start to end, and the layout of their labels.
func listTicks(start, end time.Time) (ticks []time.Time, layout string) {
	const hour, day = 60, 24 * 60
	var stepMinutes int
	for _, stepMinutes = range []int{1, 5, 15, 30, hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day, 14 * day, 28 * day, 56 * day} {
		if end.Sub(start).Minutes() <= float64(8*stepMinutes) {
			break
		}
	}
	if layout = "Jan 2"; stepMinutes < day {
		layout += " 15:04"
	}
	for minutes := 0; ; minutes += stepMinutes {
		switch tick := time.Date(start.Year(), start.Month(), start.Day(), 0, minutes, 0, 0, start.Location()); {
		case tick.After(end):
			return ticks, layout
		case !tick.Before(start):
			ticks = append(ticks, tick)
		}
	}
}

func writeSeries(svg *bytes.Buffer, buckets []bucket, sharedScale scale) {
	minDemand, demand, capacity := make([]int, len(buckets)), make([]int, len(buckets)), make([]int, len(buckets))
	var shortfalls bytes.Buffer
	for x, b := range buckets {
		minDemand[x] = svgPlotHeight - computeHeight(b.minDemand, sharedScale.maxValue, svgPlotHeight)
		demand[x] = svgPlotHeight - computeHeight(b.demand, sharedScale.maxValue, svgPlotHeight)
		capacity[x] = svgPlotHeight - computeHeight(b.capacity, sharedScale.maxValue, svgPlotHeight)
		if capacity[x] > demand[x] {
			fmt.Fprintf(&shortfalls, "M%d.5 %dV%d", x, capacity[x], demand[x])
		}
		if b.shortfall > 0 {
			fmt.Fprintf(&shortfalls, "M%d.5 %dv-%d", x, svgStripBottom, max(3, computeHeight(b.shortfall, sharedScale.maxShortfall, svgStripHeight)))
		}
	}
	fmt.Fprintf(svg, `<path d="%sV%dH0z" fill="%s"/>`+"\n", formatStepPath(demand), svgPlotHeight, demandColor)
	fmt.Fprintf(svg, `<path d="%sV%dH0z" fill="%s"/>`+"\n", formatStepPath(minDemand), svgPlotHeight, minDemandColor)
	fmt.Fprintf(svg, `<path d="%s" fill="none" stroke="%s"/>`+"\n", formatStepPath(capacity), capacityColor)
	if shortfalls.Len() > 0 {
		fmt.Fprintf(svg, `<path d="%s" stroke="%s" stroke-width="1.5"/>`+"\n", &shortfalls, shortfallColor)
	}
}

// formatStepPath returns the path data of a step function, given its y coordinate for each x.
func formatStepPath(coordinates []int) []byte {
	path := fmt.Appendf(nil, "M0 %d", coordinates[0])
	for x := 1; x < len(coordinates); x++ {
		if coordinates[x] != coordinates[x-1] {
			path = fmt.Appendf(path, "H%dV%d", x, coordinates[x])
		}
	}
	return fmt.Appendf(path, "H%d", len(coordinates))
}
