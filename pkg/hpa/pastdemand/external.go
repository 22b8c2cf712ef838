package pastdemand

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
)

// readExternalMetric returns the sum of the selected series of a query.
func readExternalMetric(ctx context.Context, reader rangeReader, metric *custommetrics.Description) (totalsByTime, error) {
	selectors, hasDefault, err := inspectQuery(metric.Query)
	if err != nil {
		return nil, err
	}
	totals, err := reader.sumSeries(ctx, metric.Query, time.Minute, metric.SeriesSelector)
	if err != nil || !hasDefault {
		return totals, err
	}
	// A default such as "or vector(0)" also fills the time before the retention period, and each outage of Prometheus. So
	// a total counts only while Prometheus has one of the query's series, or scrapes a target in the namespace.
	selectors = append(selectors, fmt.Sprintf("up{%s=%q}", reader.namespaceLabel, reader.namespace))
	counts, err := reader.readMinuteTotals(ctx, "count("+strings.Join(selectors, ") or count(")+")")
	maps.DeleteFunc(totals, func(unixSeconds int64, _ float64) bool { return counts[unixSeconds] == 0 })
	return totals, err
}

// inspectQuery returns the selectors of query, and whether it can have a result when they match no series.
func inspectQuery(query string) (selectors []string, hasDefault bool, err error) {
	if len(query) > promquery.MaxQueryBytes {
		return nil, false, newUnsupportedError("the query has %d bytes, and the limit is %d", len(query), promquery.MaxQueryBytes)
	}
	expression, err := parser.NewParser(parser.Options{}).ParseExpr(query)
	if err != nil {
		return nil, false, newUnsupportedError("the query is not valid PromQL without experimental features")
	}
	var usesRangeBounds bool
	parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
		switch node := node.(type) {
		case *parser.VectorSelector:
			selectors, usesRangeBounds = append(selectors, node.String()), usesRangeBounds || node.StartOrEnd != 0
		case *parser.SubqueryExpr:
			usesRangeBounds = usesRangeBounds || node.StartOrEnd != 0
		case *parser.Call:
			// A date function without an argument, such as hour(), returns a vector too.
			hasDefault = hasDefault || len(node.Args) == 0 || slices.Contains([]string{"vector", "absent", "absent_over_time"}, node.Func.Name)
		}
		return nil
	})
	if usesRangeBounds {
		return nil, false, newUnsupportedError("@ start() and @ end() have another meaning in a range query")
	}
	return selectors, hasDefault || expression.Type() == parser.ValueTypeScalar, nil
}
