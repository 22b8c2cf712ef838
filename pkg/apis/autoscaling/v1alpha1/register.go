// Package v1alpha1 defines the HorizontalAutoscaler kind: an autoscaling/v2 HorizontalPodAutoscaler with
// additional fields. kube-controller-manager does not reconcile it.
//
// +kubebuilder:object:generate=true
// +groupName=autoscaling.plimsoll.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names under which the API server serves the kind.
const (
	GroupName = "autoscaling.plimsoll.dev"
	Kind      = "HorizontalAutoscaler"
	Resource  = "horizontalautoscalers"
)

// SchemeGroupVersion is the group and version of this package's types.
var SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &HorizontalAutoscaler{}, &HorizontalAutoscalerList{}, &HorizontalAutoscalerCheckpoint{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
