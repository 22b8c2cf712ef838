package pastdemand

import (
	"slices"
	"testing"

	promlabels "github.com/prometheus/prometheus/model/labels"
	"k8s.io/apimachinery/pkg/labels"
)

func TestConvertSelectorSelectsTheSameSeries(t *testing.T) {
	selectors := []labels.Selector{labels.SelectorFromValidatedSet(labels.Set{"path": `/a|"b`})}
	for _, text := range []string{"path=a.b", "path!=a.b", "path in (a.b,c)", "path notin (a.b,c)", "path", "!path", "path=", "path!=", "path notin (c,)"} {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		selectors = append(selectors, selector)
	}
	for _, selector := range selectors {
		for _, series := range []labels.Set{{}, {"path": "a.b"}, {"path": "axb"}, {"path": "c"}, {"path": "/a"}, {"path": `/a|"b`}} {
			actual := !slices.ContainsFunc(convertSelector(selector), func(m *promlabels.Matcher) bool {
				return !promlabels.MustNewMatcher(m.Type, m.Name, m.Value).Matches(series[m.Name])
			})
			if expected := selector.Matches(series); actual != expected {
				t.Errorf("selector %s and series {%s}: expected a match: %t, actual %t", selector, series, expected, actual)
			}
		}
	}
}
