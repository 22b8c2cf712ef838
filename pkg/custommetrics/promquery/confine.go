package promquery

import (
	"fmt"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// confineQuery returns query with the matcher label="namespace" in every selector.
//
// The result is printed from the syntax tree, so the server receives nothing that this parser ignored. Experimental
// syntax is rejected, because it includes info(), which reads series without a selector.
func confineQuery(query, label, namespace string) (string, error) {
	expression, err := parser.NewParser(parser.Options{}).ParseExpr(query)
	if err != nil {
		return "", fmt.Errorf("the query is not valid PromQL without experimental features: %s", escapeText(err.Error()))
	}
	if resultType := expression.Type(); resultType != parser.ValueTypeVector && resultType != parser.ValueTypeScalar {
		return "", newResultTypeError(string(resultType))
	}
	parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
		if selector, ok := node.(*parser.VectorSelector); ok {
			err = confineSelector(selector, label, namespace)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return expression.String(), nil
}

func confineSelector(selector *parser.VectorSelector, label, namespace string) error {
	for _, matcher := range selector.LabelMatchers {
		if matcher.Name == label && selectsOtherNamespace(matcher, namespace) {
			return fmt.Errorf("the matcher %s selects another namespace, but queries are confined to %s=%q: "+
				"remove the matcher, or ask the administrator to add %s to --prometheus-unconfined-namespaces",
				escapeText(matcher.String()), label, namespace, namespace)
		}
	}
	selector.LabelMatchers = append(
		slices.DeleteFunc(selector.LabelMatchers, func(matcher *labels.Matcher) bool { return matcher.Name == label }),
		labels.MustNewMatcher(labels.MatchEqual, label, namespace))
	return nil
}

// selectsOtherNamespace reports whether matcher excludes namespace, or enumerates another one, as =~"a|b" does.
func selectsOtherNamespace(matcher *labels.Matcher, namespace string) bool {
	return !matcher.Matches(namespace) ||
		matcher.Type == labels.MatchRegexp && slices.ContainsFunc(matcher.SetMatches(), func(value string) bool { return value != namespace })
}
