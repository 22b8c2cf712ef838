package top

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Characters of a usage bar.
const (
	usedCell        = "█"
	overRequestCell = "▓"
	requestedCell   = "░"
	freeCell        = "·"
)

const (
	// nearLimitRatio is the fraction of the limit at which usage is highlighted, because throttling or an OOM kill is
	// likely.
	nearLimitRatio = 0.9
	// maxHistoryPoints equals the maximum width of a sparkline.
	maxHistoryPoints = 24
	// minSparklineScale is the lowest full scale of a sparkline, in the table's units (millicores or mebibytes). One unit
	// then rounds to the lowest level.
	minSparklineScale = 16
	// missingPoint marks an interval without usage.
	missingPoint = -1
)

// effectiveLimit returns a node's allocatable or the row's limit, in nanocores or bytes. It is zero if neither is
// set.
func (r *row) effectiveLimit(kind resources.Kind) float64 {
	return cmp.Or(convertToUsageUnit(r.allocatable, kind), convertToUsageUnit(r.resources.limit, kind))
}

func (r *row) isNearLimit(kind resources.Kind) bool {
	return r.effectiveLimit(kind) > 0 && r.usage[kind] >= nearLimitRatio*r.effectiveLimit(kind)
}

// hasBar reports whether the row has usage, and a request or limit to compare it with.
func (r *row) hasBar(kind resources.Kind) bool {
	return r.hasUsage && (r.effectiveLimit(kind) > 0 || r.resources.request[kind] > 0)
}

// renderBar draws usage and request in width cells. Full scale is effectiveLimit or, if that is zero, the larger of
// usage and request.
func (r *row) renderBar(kind resources.Kind, width int) terminal.Line {
	usage, request := r.usage[kind], convertToUsageUnit(r.resources.request, kind)
	if !r.hasBar(kind) {
		return terminal.Line{{Text: strings.Repeat(" ", width)}}
	}
	fullScale := cmp.Or(r.effectiveLimit(kind), max(usage, request))
	countCells := func(amount float64) int { return int(math.Round(min(1, amount/fullScale) * float64(width))) }
	usedCellCount, requestedCellCount := countCells(usage), countCells(request)
	withinRequestColor, overRequestColor := terminal.Green, terminal.Yellow
	if r.isNearLimit(kind) {
		withinRequestColor, overRequestColor = terminal.Red, terminal.Red
	}
	return terminal.Line{
		{Text: strings.Repeat(usedCell, min(usedCellCount, requestedCellCount)), Color: withinRequestColor},
		{Text: strings.Repeat(overRequestCell, max(0, usedCellCount-requestedCellCount)), Color: overRequestColor},
		{Text: strings.Repeat(requestedCell, max(0, requestedCellCount-usedCellCount)), Color: terminal.Faint},
		{Text: strings.Repeat(freeCell, width-max(usedCellCount, requestedCellCount)), Color: terminal.Faint},
	}
}

func renderLegend() terminal.Line {
	return terminal.Line{
		{Text: usedCell, Color: terminal.Green}, {Text: " used  "},
		{Text: overRequestCell, Color: terminal.Yellow}, {Text: " over request  "},
		{Text: requestedCell, Color: terminal.Faint}, {Text: " request  "},
		{Text: freeCell, Color: terminal.Faint}, {Text: " free"},
	}
}

// usageHistory holds each row's usage at fixed intervals, oldest first.
type usageHistory map[rowID][resources.KindCount][]float32

// appendPoints returns the history with one more point per row. Entries that are not in rows are dropped.
func (h usageHistory) appendPoints(rows []*row) usageHistory {
	updated := make(usageHistory, len(rows))
	for _, r := range rows {
		series := h[r.id]
		for kind, points := range series {
			point := float32(missingPoint)
			if r.hasUsage {
				point = float32(r.usage[kind])
			}
			series[kind] = append(points[max(0, len(points)-maxHistoryPoints+1):], point)
		}
		updated[r.id] = series
	}
	return updated
}

// renderSparkline draws the last width points. The scale runs from zero to the largest of the peak, the request and
// minSparklineScale, so that neither noise nor the usage of an idle container is magnified.
func (r *row) renderSparkline(kind resources.Kind, points []float32, width int) terminal.Line {
	unit := [...]float64{resources.CPU: 1e6, resources.Memory: 1 << 20}[kind]
	minFullScale := float32(max(minSparklineScale*unit, convertToUsageUnit(r.resources.request, kind)))
	levels := []rune("▁▂▃▄▅▆▇█")
	points = points[max(0, len(points)-width):]
	cells := slices.Repeat([]rune{' '}, width)
	for i, point := range points {
		if point != missingPoint {
			height := float64(point / max(slices.Max(points), minFullScale))
			cells[i] = levels[int(math.Round(height*float64(len(levels)-1)))]
		}
	}
	return terminal.Line{{Text: string(cells), Color: terminal.Cyan}}
}
