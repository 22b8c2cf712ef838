package report

import (
	"errors"
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	margin       = 20
	labelWidth   = 270
	barWidth     = 210
	panelWidth   = barWidth + 90
	barHeight    = 14
	rowHeight    = 44
	headerHeight = 84
)

const (
	peerColor     = "#a9b1ba"
	plimsollColor = "#0b62b0"
)

// RenderChart draws the headline measurements as an SVG image, with one panel per result. Each pair of bars has
// its own scale, from zero to the greater value.
func RenderChart(results []*Result) (string, error) {
	var rows []Metric
	for _, r := range results {
		for _, measurement := range r.Measurements {
			isListed := slices.ContainsFunc(rows, func(m Metric) bool { return m.formatLabel() == measurement.formatLabel() })
			if _, hasRatio := measurement.Ratio(); measurement.IsHeadline && hasRatio && !isListed {
				rows = append(rows, measurement.Metric)
			}
		}
	}
	if len(rows) == 0 {
		return "", errors.New("no saved result has measurements of both servers: run the benchmark with -peer first")
	}

	var c canvas
	width, height := 2*margin+labelWidth+len(results)*panelWidth, headerHeight+len(rows)*rowHeight+margin/2
	fmt.Fprintf(&c.svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328" role="img">`+"\n", width, height)
	c.svg.WriteString("<title>What Plimsoll and kubernetes-sigs/metrics-server cost in the same benchmark</title>\n")
	c.drawRect(0, 0, float64(width), height, "#ffffff") // An opaque background keeps the text readable on dark pages.
	c.drawLegend()
	for i, row := range rows {
		rowY := headerHeight + i*rowHeight
		c.drawRect(margin, rowY-7, float64(width-2*margin), 1, "#e4e7eb")
		c.drawText(margin, rowY+barHeight+5, "normal", row.formatLabel())
	}
	for panel, r := range results {
		left := margin + labelWidth + panel*panelWidth
		c.drawText(left, headerHeight-18, "bold", r.Title)
		for i, row := range rows {
			c.drawBars(left, headerHeight+i*rowHeight, r.FindMeasurement(row.Name, row.Aspect))
		}
	}
	c.svg.WriteString("</svg>\n")
	return c.svg.String(), nil
}

type canvas struct {
	svg strings.Builder
}

func (c *canvas) drawLegend() {
	const secondEntryX = margin + labelWidth
	c.drawRect(margin, margin, barHeight, barHeight, peerColor)
	c.drawText(margin+barHeight+6, margin+12, "normal", "kubernetes-sigs/metrics-server")
	c.drawRect(secondEntryX, margin, barHeight, barHeight, plimsollColor)
	c.drawText(secondEntryX+barHeight+6, margin+12, "bold", string(Plimsoll))
	c.drawText(margin, headerHeight-18, "normal", "Shorter is better")
}

func (c *canvas) drawBars(left, top int, measurement Measurement) {
	ratio, hasRatio := measurement.Ratio()
	if !hasRatio {
		return
	}
	drawBar := func(top int, fraction float64, color, weight, label string) {
		barLength := max(1, barWidth*fraction)
		c.drawRect(left, top, barLength, barHeight, color)
		c.drawText(left+int(barLength)+6, top+12, weight, label)
	}
	drawBar(top, min(1, 1/ratio), peerColor, "normal", measurement.formatValue(Peer))
	drawBar(top+barHeight+2, min(1, ratio), plimsollColor, "bold", measurement.formatValue(Plimsoll)+" ("+measurement.formatPeerRatio()+")")
}

func (c *canvas) drawRect(x, y int, width float64, height int, color string) {
	fmt.Fprintf(&c.svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", x, y, width, height, color)
}

func (c *canvas) drawText(x, y int, weight, text string) {
	fmt.Fprintf(&c.svg, `<text x="%d" y="%d" font-weight="%s">%s</text>`+"\n", x, y, weight, html.EscapeString(text))
}
