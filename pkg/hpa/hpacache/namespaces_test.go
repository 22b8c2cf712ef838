package hpacache_test

import (
	"testing"
	"testing/synctest"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
)

func TestCacheHidesAutoscalersOfExcludedNamespaces(t *testing.T) {
	for allowedNamespace, expectedCount := range map[string]int{hpacachetest.Namespace: 2, "other": 0} {
		synctest.Test(t, func(t *testing.T) {
			source := hpacachetest.NewSource(t)
			source.Apply(hpacachetest.NewHPA("a", "web"), hpacachetest.NewAutoscaler("a", "web"))
			c := newCache(t, source.NewListWatches())
			c.ConfineToNamespaces([]string{allowedNamespace})
			changes := make(chan struct{}, 2)
			c.AddHandler(func(_, _ *hpacache.Autoscaler) { changes <- struct{}{} })
			c.WaitForSync(t.Context())

			foundCount := 0
			for _, isHPA := range []bool{true, false} {
				key := hpacache.Key{IsHPA: isHPA}
				key.Namespace, key.Name = hpacachetest.Namespace, "a"
				if c.Get(key) != nil {
					foundCount++
				}
			}
			for method, actual := range map[string]int{
				"Get": foundCount, "List": len(c.List()), "ListByTarget": len(c.ListByTarget(webTarget)), "AddHandler": len(changes),
			} {
				if actual != expectedCount {
					t.Errorf("%s, confined to %s: actual %d autoscalers, expected %d", method, allowedNamespace, actual, expectedCount)
				}
			}
		})
	}
}
