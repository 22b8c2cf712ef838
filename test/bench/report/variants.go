package report

import "strings"

// RenderVariants renders each result as a table with one row per metric name and one column per aspect.
// A cell lists the values of Peer, Plimsoll and PlimsollWithBurst, omitting those that were not recorded.
func RenderVariants(results []*Result) string {
	if len(results) == 0 {
		return notMeasured
	}
	var parts []string
	for _, result := range results {
		var g grid
		for _, measurement := range result.Measurements {
			var values []string
			for _, variant := range []Variant{Peer, Plimsoll, PlimsollWithBurst} {
				if _, ok := measurement.Values[variant]; ok {
					values = append(values, measurement.formatValue(variant))
				}
			}
			g.setCell(measurement.Name, measurement.Aspect, strings.Join(values, " / "))
		}
		parts = append(parts, g.renderTable(result.Title), result.formatConditions())
	}
	return strings.Join(parts, "\n")
}
