package vpacache

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// NamespaceFilter selects the namespaces whose VerticalPodAutoscalers are reconciled. The zero value selects all.
type NamespaceFilter struct {
	Only    string
	Ignored []string
	// Allowed, unless empty, excludes every other namespace. It is the value of --autoscaling-namespaces.
	Allowed []string
}

// Includes reports whether the filter selects namespace.
func (f *NamespaceFilter) Includes(namespace string) bool {
	return (f.Only == "" || f.Only == namespace) && !slices.Contains(f.Ignored, namespace) &&
		(len(f.Allowed) == 0 || slices.Contains(f.Allowed, namespace))
}

// SplitNamespaces returns the names in list, which commas or whitespace separate.
func SplitNamespaces(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// AddFlags binds f to flags with the names of the upstream components.
func (f *NamespaceFilter) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.Only, "vpa-object-namespace", f.Only, "The only namespace whose VerticalPodAutoscalers are reconciled. Empty means all.")
	flags.Func("ignored-vpa-object-namespaces", "Comma-separated `namespaces` whose VerticalPodAutoscalers are not reconciled.", func(list string) error {
		f.Ignored = append(f.Ignored, SplitNamespaces(list)...)
		return nil
	})
}

// Validate returns an error for each invalid setting.
func (f *NamespaceFilter) Validate() (errs []error) {
	if f.Only != "" && len(f.Ignored) > 0 {
		errs = append(errs, errors.New("--vpa-object-namespace and --ignored-vpa-object-namespaces are mutually exclusive"))
	}
	if f.Only != "" && len(validation.IsDNS1123Label(f.Only)) > 0 {
		errs = append(errs, fmt.Errorf("--vpa-object-namespace must be the name of one namespace, not %q", f.Only))
	}
	for _, name := range f.Ignored {
		if len(validation.IsDNS1123Label(name)) > 0 {
			errs = append(errs, fmt.Errorf("--ignored-vpa-object-namespaces contains %q, which is not a namespace name", name))
		}
	}
	return errs
}
