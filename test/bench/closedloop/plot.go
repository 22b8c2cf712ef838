package closedloop

import (
	"fmt"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
)

// A panel's size in pixels, and its axis ranges in seconds and pods.
const (
	panelWidth, panelHeight = 380.0, 190.0
	gutterX, gutterY        = 60.0, 60.0
	firstSecond, lastSecond = 90, 540
	maxPlottedPods          = 80.0
)

// Plot returns an SVG image of demand and capacity for one seed of the step and ramp traces, at each CPU limit.
func Plot(seed uint64) string {
	colors := map[variant]string{upstreamVariant: "#d55e00", defaultVariant: "#56b4e9", burstVariant: "#0050a0"}
	var svg strings.Builder
	writeLine := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	writeLine(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %g %g" font-family="sans-serif" font-size="12">`, 2*(panelWidth+gutterX)+20, 2*(panelHeight+gutterY)+50)
	writeLine(`<rect width="100%%" height="100%%" fill="white"/>`)
	writeLine(`<rect x="60" y="11" width="22" height="10" fill="#ddd"/><text x="88" y="20">demand</text><text x="170" y="20">capacity of ready pods:</text>`)
	for i, v := range listVariants() {
		writeLine(`<path d="M%d 16h22" stroke="%s" stroke-width="2"/><text x="%d" y="20">%s</text>`, 325+100*i, colors[v], 353+100*i, v)
	}
	for row, t := range listTraces()[:2] {
		for column, limit := range listCPULimits() {
			writeLine(`<g transform="translate(%g %g)">`, gutterX+float64(column)*(panelWidth+gutterX), gutterY+float64(row)*(panelHeight+gutterY))
			writeLine(`<text y="-10" font-weight="bold">Tenfold %s, CPU limit %gx the request</text>`, t.name, limit)
			demand := formatPoints(simulateTrace(t, limit, upstreamVariant, seed), func(m simulator.Snapshot) float64 { return m.Demand / limit })
			writeLine(`<polygon fill="#ddd" points="0,%g %s %g,%g"/>`, panelHeight, demand, panelWidth, panelHeight)
			drawAxes(writeLine, limit)
			for _, v := range listVariants() {
				capacity := formatPoints(simulateTrace(t, limit, v, seed), func(m simulator.Snapshot) float64 { return m.Capacity / limit })
				writeLine(`<svg width="%g" height="%g"><polyline fill="none" stroke="%s" stroke-width="2" points="%s"/></svg>`, panelWidth, panelHeight, colors[v], capacity)
			}
			writeLine(`</g>`)
		}
	}
	writeLine(`</svg>`)
	return svg.String()
}

// drawAxes scales the y axis by limit, so that one pod has the same height in every panel.
func drawAxes(writeLine func(string, ...any), limit float64) {
	for pods := 0.0; pods <= maxPlottedPods; pods += 20 {
		writeLine(`<path d="M0 %.0fh%g" stroke="#0002"/><text x="-6" y="%.0f" text-anchor="end">%g</text>`, computeY(pods), panelWidth, computeY(pods)+4, pods*limit)
	}
	writeLine(`<text transform="translate(-32 %g) rotate(-90)" text-anchor="middle">cores</text>`, panelHeight/2)
	start := int(changeAt.Seconds())
	for second := start; second < lastSecond; second += 60 {
		writeLine(`<text x="%.0f" y="%g" text-anchor="middle">%d min</text>`, computeX(second), panelHeight+16, (second-start)/60)
	}
}

func computeX(second int) float64 {
	return panelWidth * float64(second-firstSecond) / (lastSecond - firstSecond)
}

func computeY(pods float64) float64 { return panelHeight * (1 - pods/maxPlottedPods) }

// formatPoints returns SVG polyline coordinates, omitting the interior points of constant segments.
func formatPoints(timeline []simulator.Snapshot, getValue func(simulator.Snapshot) float64) string {
	var points []string
	for second := firstSecond; second <= lastSecond; second++ {
		v := getValue(timeline[second])
		if second == firstSecond || second == lastSecond || v != getValue(timeline[second-1]) || v != getValue(timeline[second+1]) {
			points = append(points, fmt.Sprintf("%.0f,%.0f", computeX(second), computeY(v)))
		}
	}
	return strings.Join(points, " ")
}
