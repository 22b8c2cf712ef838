package server

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// namespacesFeature confines the autoscalers to a list of namespaces. It filters the caches of autoscaler objects,
// from which every status write, rescale, eviction, event and pod scrape derives.
type namespacesFeature struct {
	// namespaces is empty if the autoscalers are not confined.
	namespaces     []string
	verticalFilter *vpacache.NamespaceFilter
	// autoscalers are the features to confine. They must be registered after this one.
	autoscalers []feature
}

func (f *namespacesFeature) addFlags(sections *cliflag.NamedFlagSets) {
	sections.FlagSet("metrics server").Func("autoscaling-namespaces",
		"Comma-separated `namespaces` to which both autoscalers and application metrics are confined. Empty means all. The Metrics API is not confined.",
		func(list string) error {
			f.namespaces = append(f.namespaces, vpacache.SplitNamespaces(list)...)
			return nil
		})
}

func (f *namespacesFeature) validate() (errs []error) {
	for _, name := range f.namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			errs = append(errs, fmt.Errorf("--autoscaling-namespaces contains %q, which is not a namespace name", name))
		}
	}
	if only := f.verticalFilter.Only; only != "" && len(f.namespaces) > 0 && !slices.Contains(f.namespaces, only) {
		errs = append(errs, fmt.Errorf("--vpa-object-namespace=%s is not in --autoscaling-namespaces=%s", only, strings.Join(f.namespaces, ",")))
	}
	return errs
}

func (f *namespacesFeature) getEnablingFlag() string {
	hasAutoscaler := slices.ContainsFunc(f.autoscalers, func(autoscaler feature) bool { return autoscaler.getEnablingFlag() != "" })
	if len(f.namespaces) == 0 || !hasAutoscaler {
		return ""
	}
	return "--autoscaling-namespaces"
}

func (*namespacesFeature) configureInventory(*inventory.Options) {}

func (f *namespacesFeature) register(_ context.Context, c *components) error {
	c.autoscaling.hpas.ConfineToNamespaces(f.namespaces)
	f.verticalFilter.Allowed = f.namespaces
	return nil
}
