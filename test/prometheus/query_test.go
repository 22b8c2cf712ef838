//go:build prometheus

package prometheus

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestQueryIsEvaluatedOnOneNamespace(t *testing.T) {
	t.Parallel()
	client, err := promquery.New(promquery.Options{URL: shared.prometheus.URL, NamespaceLabel: "namespace", MaxSampleAge: time.Minute})
	sandboxtest.RequireNoError(t, err)
	setDepth("shop", "orders", 7)
	setDepth("warehouse", "orders", 1000)

	for query, expected := range map[string]string{
		`sum(queue_depth)`:                                    "[{map[] 7}]",
		`scalar(queue_depth)`:                                 "[{map[] 7}]",
		`max({__name__=~".+", namespace=~".*"})`:              "[{map[] 7}]",
		`max(max_over_time(queue_depth[1m]))`:                 "[{map[] 7}]",
		`max(max_over_time((queue_depth)[1m:1s] @ end()))`:    "[{map[] 7}]",
		`sum(queue_depth offset 1s) + sum(queue_depth) # sum`: "[{map[] 14}]",
		`sum(up) or vector(0)`:                                "[{map[] 0}]",
		`sum(up)`:                                             "returned no series",
		`(queue_depth - 7) / 0`:                               "has the value NaN",
		`queue_depth / 0`:                                     "has the value +Inf",
		`label_replace(queue_depth, "a", "", "b", "(")`:       "invalid regular expression",
	} {
		sandboxtest.WaitUntil(t, func() error {
			samples, err := client.Query(t.Context(), "shop", query, labels.Everything())
			return fixture.CheckContains(query, fmt.Sprint(samples, err), expected)
		})
	}
}
