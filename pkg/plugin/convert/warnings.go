package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

// indexByName groups autoscalers, so that each group has at most one of each kind.
func indexByName(autoscalers []cluster.Autoscaler) map[types.NamespacedName][]cluster.Autoscaler {
	byName := map[types.NamespacedName][]cluster.Autoscaler{}
	for _, a := range autoscalers {
		key := types.NamespacedName{Namespace: a.Metadata.Namespace, Name: a.Metadata.Name}
		byName[key] = append(byName[key], a)
	}
	return byName
}

// listWarnings returns what the conversion of source loses or disturbs, given all horizontal autoscalers in scope.
func listWarnings(source cluster.Autoscaler, byName map[types.NamespacedName][]cluster.Autoscaler) (warnings []string) {
	if warning := describeOwner(source.Metadata); warning != "" {
		warnings = append(warnings, warning)
	}
	namespace, name := source.Metadata.Namespace, source.Metadata.Name
	for _, other := range byName[types.NamespacedName{Namespace: namespace, Name: name}] {
		if other.Kind != source.Kind {
			warnings = append(warnings, fmt.Sprintf("%s already exists, and applying the output changes it", other))
		}
	}
	// Flagger copies the HPA in a Canary's spec.autoscalerRef to NAME-primary.
	for _, other := range byName[types.NamespacedName{Namespace: namespace, Name: name + "-primary"}] {
		if canary := findOwner(other.Metadata, "flagger.app"); canary != nil && other.Kind == source.Kind {
			warnings = append(warnings, fmt.Sprintf("Flagger clones it to %s for Canary %s, and cannot clone a HorizontalAutoscaler; keep the HPA", other, canary.Name))
		}
	}
	if pause, _ := source.GetRequestedPause(time.Now()); pause != nil {
		warnings = append(warnings, "its pause is not copied")
	}
	if source.Kind == cluster.KindHorizontalAutoscaler {
		warnings = append(warnings, listUnsupportedFeatures(source.Horizontal)...)
	}
	return warnings
}

// describeOwner returns a warning if another tool would restore the object after its deletion.
func describeOwner(object *metav1.ObjectMeta) string {
	const changeSource = " manages it and would restore it; replace it in the source manifests"
	scaledObject, canary := findOwner(object, "keda.sh"), findOwner(object, "flagger.app")
	switch {
	case scaledObject != nil:
		return fmt.Sprintf("KEDA owns it through ScaledObject %s and would recreate it; keep the HPA", scaledObject.Name)
	case canary != nil:
		return fmt.Sprintf("Flagger owns it through Canary %s and would recreate it; keep the HPA", canary.Name)
	case len(object.OwnerReferences) > 0:
		return fmt.Sprintf("%s %s owns it and may recreate it", object.OwnerReferences[0].Kind, object.OwnerReferences[0].Name)
	case object.Annotations["argocd.argoproj.io/tracking-id"] != "", object.Labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD" + changeSource
	case object.Labels["kustomize.toolkit.fluxcd.io/name"] != "", object.Labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux" + changeSource
	case object.Annotations["meta.helm.sh/release-name"] != "":
		return "Helm" + changeSource
	}
	return ""
}

func findOwner(object *metav1.ObjectMeta, group string) *metav1.OwnerReference {
	for _, owner := range object.OwnerReferences {
		if strings.HasPrefix(owner.APIVersion, group+"/") {
			return &owner
		}
	}
	return nil
}

// listUnsupportedFeatures describes the parts of h that an HPA lacks, or supports only conditionally.
func listUnsupportedFeatures(h *v1alpha1.HorizontalAutoscaler) (warnings []string) {
	isFieldSet := map[string]bool{
		"spec.burst": h.Spec.Burst != nil, "spec.schedules": len(h.Spec.Schedules) > 0,
		"spec.preferredReplicas": h.Spec.PreferredReplicas != nil, "spec.warmUpSeconds": h.Spec.WarmUpSeconds != 0,
		"spec.forecast": h.Spec.Forecast != nil,
	}
	maps.DeleteFunc(isFieldSet, func(_ string, isSet bool) bool { return !isSet })
	if len(isFieldSet) > 0 {
		warnings = append(warnings, "fields that an HPA lacks are lost: "+strings.Join(slices.Sorted(maps.Keys(isFieldSet)), ", "))
	}
	if h.Spec.Mode == v1alpha1.ModeObserve {
		warnings = append(warnings, "an HPA has no Observe mode, so it will scale the target")
	}
	if ptr.Deref(h.Spec.MinReplicas, 1) == 0 {
		warnings = append(warnings, "minReplicas: 0 requires the feature gate HPAScaleToZero")
	}
	for _, key := range slices.Sorted(maps.Keys(copyPortableKeys(h.Annotations))) {
		if strings.Contains(key, v1alpha1.GroupName+"/") {
			warnings = append(warnings, "kube-controller-manager ignores the annotation "+key)
		}
	}
	return warnings
}
