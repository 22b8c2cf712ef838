package promquery

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/promql/parser"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

var confinementCases = []struct{ query, expected, expectedError string }{
	{query: `sum(depth)`, expected: `sum(depth{namespace="shop"})`},
	{query: "\n sum(depth) # other{namespace=\"bank\"}\r\n", expected: `sum(depth{namespace="shop"})`},
	{query: `a / on(x) group_left(y) b offset 1m`, expected: `a{namespace="shop"} / on (x) group_left (y) b{namespace="shop"} offset 1m`},
	{query: `max_over_time(rate(a[1m])[5m:10s])`, expected: `max_over_time(rate(a{namespace="shop"}[1m])[5m:10s])`},
	{query: `topk(scalar(a), -b)`, expected: `topk(scalar(a{namespace="shop"}), -b{namespace="shop"})`},
	{query: `{__name__=~".+"}`, expected: `{__name__=~".+",namespace="shop"}`},
	{query: `a{namespace="shop"}`, expected: `a{namespace="shop"}`},
	{query: `a{namespace=~".*",namespace!="bank"}`, expected: `a{namespace="shop"}`},
	{query: `a{x="\"} or b{y=\""}`, expected: `a{namespace="shop",x="\"} or b{y=\""}`},
	{query: `1 + 2`, expected: `1 + 2`},
	{query: `a{namespace="bank"}`, expectedError: `namespace="bank" selects another namespace`},
	{query: `a{"namespace"="bank"} + b`, expectedError: "--prometheus-unconfined-namespaces"},
	{query: `a + rate(b{namespace=~"shop|bank"}[1m])`, expectedError: "selects another namespace"},
	{query: `a{namespace!="shop"}`, expectedError: "selects another namespace"},
	{query: `a{namespace=""}`, expectedError: "selects another namespace"},
	{query: `info(a)`, expectedError: `function "info" is not enabled`},
	{query: `info(a, {x=~".+"})`, expectedError: `function "info" is not enabled`},
	{query: `a[1m]`, expectedError: "must be a scalar or an instant vector"},
	{query: `"text"`, expectedError: "must be a scalar or an instant vector"},
	{query: `sum(a`, expectedError: "not valid PromQL"},
	{query: ``, expectedError: "not valid PromQL"},
}

func TestConfineQueryAddsTheNamespaceOrNamesTheCause(t *testing.T) {
	for _, c := range confinementCases {
		t.Run(c.query, func(t *testing.T) {
			actual, err := confineQuery(c.query, "namespace", "shop")
			assertError(t, err, c.expectedError)
			if actual != c.expected {
				t.Errorf("actual %s, expected %s", actual, c.expected)
			}
		})
	}
}

// checkConfinement parses the output as a server with every feature would, and returns its selector count.
func checkConfinement(confined string) (selectorCount int, err error) {
	expression, err := parser.NewParser(parser.Options{
		EnableExperimentalFunctions: true, EnableExtendedRangeSelectors: true, EnableBinopFillModifiers: true,
	}).ParseExpr(confined)
	if err != nil {
		return 0, err
	}
	for _, matchers := range parser.ExtractSelectors(expression) {
		isConfined := false
		for _, matcher := range matchers {
			isConfined = isConfined || matcher.String() == `namespace="shop"`
		}
		if !isConfined {
			return 0, fmt.Errorf("the selector %v is not confined", matchers)
		}
		selectorCount++
	}
	return selectorCount, nil
}

// drawQuery returns a valid vector expression and its selector count.
func drawQuery(t *rapid.T, depth int) (query string, selectorCount int) {
	shapes := []string{
		`SELECTOR`, `SELECTOR offset -1m`, `SELECTOR @ end()`, `rate(SELECTOR[1m] offset 1h)`, `absent_over_time(SELECTOR[1m])`, `vector(1)`,
	}
	if depth > 0 {
		shapes = append([]string{
			`(QUERY) or (QUERY)`, `(QUERY) * on(namespace) group_right() (QUERY)`, `sum without(namespace) (QUERY)`, `-(QUERY)`,
			`quantile(scalar(QUERY), QUERY)`, `max_over_time((QUERY)[5m:])`, "(QUERY) # c\n", `clamp(QUERY, 0, scalar(QUERY))`,
			`label_replace(QUERY, "namespace", "bank", "", "")`,
		}, shapes...)
	}
	query = rapid.SampledFrom(shapes).Draw(t, "shape")
	if before, after, hasSelector := strings.Cut(query, "SELECTOR"); hasSelector {
		selector := rapid.SampledFrom([]string{`a{x=%q}`, `{"a.b",%q="y"}`, `{__name__=~".+",namespace!="bank",x!=%q}`}).Draw(t, "selector")
		return before + fmt.Sprintf(selector, "x"+rapid.String().Draw(t, "text")) + after, 1
	}
	parts := strings.Split(query, "QUERY")
	query = parts[0]
	for _, part := range parts[1:] {
		operand, count := drawQuery(t, depth-1)
		query, selectorCount = query+operand+part, selectorCount+count
	}
	return query, selectorCount
}

func TestConfineQueryConfinesEverySelectorOfGeneratedQueries(t *testing.T) {
	inventorytest.CheckProperty(t, 300, func(t *rapid.T) {
		query, expectedCount := drawQuery(t, 4)
		confined, err := confineQuery(query, "namespace", "shop")
		if err != nil {
			if strings.ContainsRune(query, '\ufffd') { // The PromQL lexer rejects the replacement character.
				return
			}
			t.Fatalf("%s: %v", query, err)
		}
		if count, err := checkConfinement(confined); err != nil || count != expectedCount {
			t.Fatalf("%s: %d selectors, expected %d; error: %v", confined, count, expectedCount, err)
		}
	})
}

func FuzzConfineQuery(f *testing.F) {
	for _, c := range confinementCases {
		f.Add(c.query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		confined, err := confineQuery(query, "namespace", "shop")
		if err != nil {
			assertPrintable(t, err)
		} else if _, err := checkConfinement(confined); err != nil {
			t.Fatalf("%q became %q: %v", query, confined, err)
		}
	})
}
