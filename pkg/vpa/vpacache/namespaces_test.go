package vpacache

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestCacheHidesAutoscalersOfIgnoredNamespaces(t *testing.T) {
	cache := &Cache{filter: NamespaceFilter{Ignored: []string{"ignored"}}, namespaces: map[string]*namespaceIndex{}}
	var notifiedCount int
	cache.AddHandler(func(_, _ *Autoscaler) { notifiedCount++ })
	for _, namespace := range []string{"ignored", "default"} {
		cache.handleChange(nil, &Autoscaler{NamespacedName: types.NamespacedName{Namespace: namespace, Name: "web"}})
	}
	if cache.HasVPAInNamespace("ignored") || !cache.HasVPAInNamespace("default") || notifiedCount != 1 {
		t.Errorf("the cache has %v after %d notifications, expected only default/web", cache.List(), notifiedCount)
	}
}
