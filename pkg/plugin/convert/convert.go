// Package convert prints HorizontalAutoscalers for native HPAs, and the reverse. It changes nothing in the cluster.
// Manifests go to stdout, and warnings and instructions to stderr.
package convert

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// Options selects the autoscalers and the direction.
type Options struct {
	// Query is NAME or KIND/NAME of an autoscaler or its target. Empty selects every autoscaler.
	Query string
	// Namespace is empty for all namespaces.
	Namespace string
	// To is the kind to print. If it is empty, HPAs are converted, unless Query matches only HorizontalAutoscalers.
	To cluster.Kind
	// Observe prints HorizontalAutoscalers in Observe mode.
	Observe bool
}

// manifest is an autoscaler of either kind without a status. Its spec omits every unset extension.
type manifest struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta                 `json:"metadata"`
	Spec            v1alpha1.HorizontalAutoscalerSpec `json:"spec"`
}

// Run prints one manifest for each selected autoscaler. out.Format must be structured.
func Run(ctx context.Context, c *cluster.Client, options Options, out *terminal.Output) error {
	autoscalers, forbiddenKinds, err := c.ListAutoscalers(ctx, options.Namespace)
	if err != nil {
		return err
	}
	for _, kind := range forbiddenKinds {
		if kind != cluster.KindVPA {
			out.PrintNote(cluster.FormatForbiddenKind(kind, options.Namespace))
		}
	}
	autoscalers = cluster.Filter(autoscalers, cluster.Autoscaler.IsHorizontal)
	sources, err := selectSources(autoscalers, options)
	if err != nil {
		return err
	}
	if options.Observe && sources[0].Kind != cluster.KindHPA {
		return errors.New("--observe requires a conversion to HorizontalAutoscaler, because an HPA has no Observe mode")
	}
	for _, source := range sources {
		if err := out.Encode(newManifest(source, options.Observe)); err != nil {
			return err
		}
	}
	byName := indexByName(autoscalers)
	for _, source := range sources {
		for _, warning := range listWarnings(source, byName) {
			out.PrintNote(fmt.Sprintf("Warning: %s in %s: %s.", source, source.Metadata.Namespace, warning))
		}
	}
	printInstructions(sources, options.Observe, out)
	return nil
}

// selectSources returns at least one autoscaler, all of one kind.
func selectSources(autoscalers []cluster.Autoscaler, options Options) (sources []cluster.Autoscaler, err error) {
	scope := "in " + cluster.FormatScope(options.Namespace)
	if options.Query != "" {
		if autoscalers, err = cluster.FindAutoscalers(autoscalers, options.Query, options.Namespace); err != nil {
			return nil, err
		}
		scope = fmt.Sprintf("for %q %s", options.Query, scope)
	}
	sourceKind := cluster.KindHPA
	hasHPA := slices.ContainsFunc(autoscalers, func(a cluster.Autoscaler) bool { return a.Kind == cluster.KindHPA })
	if options.To == cluster.KindHPA || options.To == "" && options.Query != "" && !hasHPA {
		sourceKind = cluster.KindHorizontalAutoscaler
	}
	if sources = cluster.Filter(autoscalers, func(a cluster.Autoscaler) bool { return a.Kind == sourceKind }); len(sources) > 0 {
		return sources, nil
	}
	if len(autoscalers) > 0 {
		scope += "; for the other direction, use --to " + sourceKind.ShortName()
	}
	return nil, fmt.Errorf("found no %s %s", sourceKind, scope)
}

func newManifest(source cluster.Autoscaler, observe bool) manifest {
	m := manifest{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.Kind},
		Metadata: metav1.ObjectMeta{
			Name: source.Metadata.Name, Namespace: source.Metadata.Namespace,
			Labels: copyPortableKeys(source.Metadata.Labels), Annotations: copyPortableKeys(source.Metadata.Annotations),
		},
		Spec: v1alpha1.HorizontalAutoscalerSpec{HorizontalPodAutoscalerSpec: source.Horizontal.Spec.HorizontalPodAutoscalerSpec},
	}
	if source.Kind == cluster.KindHorizontalAutoscaler {
		m.TypeMeta = metav1.TypeMeta{APIVersion: autoscalingv2.SchemeGroupVersion.String(), Kind: string(cluster.KindHPA)}
	}
	if observe {
		m.Spec.Mode = v1alpha1.ModeObserve
	}
	return m
}

// nonPortableKeyPrefixes match the labels and annotations that hold the source's state, or that mark it as the property
// of a tool, which could prune a copy.
var nonPortableKeyPrefixes = []string{
	v1alpha1.PauseAnnotation, "kubectl.kubernetes.io/last-applied-configuration", "autoscaling.alpha.kubernetes.io/",
	"app.kubernetes.io/managed-by", "applyset.kubernetes.io/", "meta.helm.sh/", "scaledobject.keda.sh/",
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "app.kubernetes.io/instance",
	"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name", // These also match ".../namespace".
}

func copyPortableKeys(values map[string]string) map[string]string {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(key, _ string) bool {
		return slices.ContainsFunc(nonPortableKeyPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return values
}

// printInstructions relies on the controller's rule that a HorizontalAutoscaler does not scale while an HPA has its target.
func printInstructions(sources []cluster.Autoscaler, observe bool, out *terminal.Output) {
	if observe {
		out.PrintNote("Apply this output, and compare the decisions with kubectl plimsoll explain.")
		out.PrintNote("To switch, set spec.mode to Scale, and then delete the originals:")
	} else {
		out.PrintNote("A HorizontalAutoscaler does not scale while an HPA has the same target.")
		out.PrintNote("To switch, apply this output, and then delete the originals:")
	}
	namesByNamespace := map[string][]string{}
	for _, source := range sources {
		namesByNamespace[source.Metadata.Namespace] = append(namesByNamespace[source.Metadata.Namespace], source.String())
	}
	for _, namespace := range slices.Sorted(maps.Keys(namesByNamespace)) {
		out.PrintNote(fmt.Sprintf("  kubectl delete -n %s %s", namespace, strings.Join(namesByNamespace[namespace], " ")))
	}
}
