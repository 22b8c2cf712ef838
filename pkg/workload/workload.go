// Package workload resolves an autoscaler's target to its selector and replicas, and a pod to its owners.
//
// Invariants:
//   - a built-in kind is watched from its first use, and then served from memory;
//   - any other kind's /scale response is cached for Config.ScaleTTL, which only ReadScale bypasses;
//   - Resolve never returns an older version than this process's cached read or write of /scale;
//   - only compact records are cached, not whole objects.
//
// All methods are safe for concurrent use. Callers must not modify the returned values.
package workload

import (
	"errors"
	"fmt"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// ErrNoSelector is the SelectorErr of a workload that has no selector.
var ErrNoSelector = errors.New("the target has no selector")

// Ref identifies a workload, independent of its API version. The zero Ref identifies none.
type Ref struct{ Namespace, Group, Kind, Name string }

// NewRef parses the fields of a scaleTargetRef, targetRef or owner reference.
func NewRef(namespace, apiVersion, kind, name string) (Ref, error) {
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return Ref{}, fmt.Errorf("parsing the apiVersion of %s/%s: %w", kind, name, err)
	}
	return Ref{Namespace: namespace, Group: version.Group, Kind: kind, Name: name}, nil
}

// GetPodOwner returns a pod's controller, or the zero Ref.
func GetPodOwner(pod *inventory.Pod) Ref {
	owner := pod.Owner()
	return NewRefOrZero(pod.Namespace, owner.APIVersion, owner.Kind, owner.Name)
}

// NewRefOrZero is NewRef, but returns the zero Ref if apiVersion is invalid or name is empty.
func NewRefOrZero(namespace, apiVersion, kind, name string) Ref {
	ref, err := NewRef(namespace, apiVersion, kind, name)
	if err != nil || name == "" {
		return Ref{}
	}
	return ref
}

// String returns kind/name.
func (r Ref) String() string { return r.Kind + "/" + r.Name }

// GroupKind returns the kind with its group.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Workload is the cached record of an object that controls pods.
type Workload struct {
	Ref
	UID types.UID
	// Selector is nil if SelectorErr is set. A CronJob's is built from its pod template's labels.
	Selector    labels.Selector
	SelectorErr error
	// Replicas is spec.replicas: for a DaemonSet status.desiredNumberScheduled, and for a Job or
	// CronJob zero. StatusReplicas is the number of existing pods.
	Replicas, StatusReplicas int32
	// Owner is the workload's controller. It is known for built-in kinds only.
	Owner Ref
	// OwnerAPIVersion is the apiVersion in the owner reference to Owner.
	OwnerAPIVersion string
	// RequiresSurge is set if a rollout has to add a pod before it may remove one.
	RequiresSurge bool
	// Template is set for the built-in kinds that create pods directly, and otherwise nil.
	Template *Template

	resourceVersion string
}

// GetObjectMeta implements metav1.ObjectMetaAccessor, so that an informer can cache the record.
func (w *Workload) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, UID: w.UID, ResourceVersion: w.resourceVersion}
}

// isNewerThan reports whether w has a later resourceVersion than other. It is false if either is nil.
func (w *Workload) isNewerThan(other *Workload) bool {
	if w == nil || other == nil {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(w.resourceVersion, other.resourceVersion)
	return err == nil && order > 0
}

// transformWorkload returns the record of a built-in object.
func transformWorkload(kind schema.GroupKind, object metav1.Object) *Workload {
	w := &Workload{
		Ref:             Ref{Namespace: object.GetNamespace(), Group: kind.Group, Kind: kind.Kind, Name: object.GetName()},
		UID:             object.GetUID(),
		resourceVersion: object.GetResourceVersion(),
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		w.Owner = NewRefOrZero(w.Namespace, owner.APIVersion, owner.Kind, owner.Name)
		w.OwnerAPIVersion = unique.Make(owner.APIVersion).Value()
	}
	var selector *metav1.LabelSelector
	switch o := object.(type) {
	case *appsv1.Deployment:
		selector, w.Replicas, w.StatusReplicas = o.Spec.Selector, ptr.Deref(o.Spec.Replicas, 1), o.Status.Replicas
		w.RequiresSurge = requiresSurge(o.Spec.Strategy.RollingUpdate, int(w.Replicas))
	case *appsv1.ReplicaSet:
		selector, w.Replicas, w.StatusReplicas = o.Spec.Selector, ptr.Deref(o.Spec.Replicas, 1), o.Status.Replicas
		w.Template = newTemplate(&o.Spec.Template)
	case *appsv1.StatefulSet:
		selector, w.Replicas, w.StatusReplicas = o.Spec.Selector, ptr.Deref(o.Spec.Replicas, 1), o.Status.Replicas
		w.Template = newTemplate(&o.Spec.Template)
	case *appsv1.DaemonSet:
		selector, w.Replicas, w.StatusReplicas = o.Spec.Selector, o.Status.DesiredNumberScheduled, o.Status.CurrentNumberScheduled
		w.Template = newTemplate(&o.Spec.Template)
	case *corev1.ReplicationController:
		selector, w.Replicas, w.StatusReplicas = &metav1.LabelSelector{MatchLabels: o.Spec.Selector}, ptr.Deref(o.Spec.Replicas, 1), o.Status.Replicas
		w.Template = newTemplate(o.Spec.Template)
	case *batchv1.Job:
		selector, w.StatusReplicas = o.Spec.Selector, o.Status.Active
		w.Template = newTemplate(&o.Spec.Template)
	case *batchv1.CronJob:
		selector = &metav1.LabelSelector{MatchLabels: o.Spec.JobTemplate.Spec.Template.Labels}
	}
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		w.SelectorErr = ErrNoSelector
	} else {
		w.Selector, w.SelectorErr = metav1.LabelSelectorAsSelector(selector)
	}
	return w
}

func requiresSurge(rollingUpdate *appsv1.RollingUpdateDeployment, replicas int) bool {
	if rollingUpdate == nil {
		return false
	}
	// The API server has validated maxUnavailable and maxSurge.
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rollingUpdate.MaxUnavailable, replicas, false)
	surge, _ := intstr.GetScaledValueFromIntOrPercent(rollingUpdate.MaxSurge, replicas, true)
	return unavailable == 0 && surge > 0
}

func convertScale(ref Ref, scale *autoscalingv1.Scale) *Workload {
	w := &Workload{
		Ref: ref, UID: scale.UID, resourceVersion: scale.ResourceVersion,
		Replicas: scale.Spec.Replicas, StatusReplicas: scale.Status.Replicas,
	}
	switch selector, err := labels.Parse(scale.Status.Selector); {
	case err != nil:
		w.SelectorErr = fmt.Errorf("parsing the target's status.selector: %w", err)
	case selector.Empty():
		w.SelectorErr = ErrNoSelector
	default:
		w.Selector = selector
	}
	return w
}
