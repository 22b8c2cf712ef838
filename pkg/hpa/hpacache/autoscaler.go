package hpacache

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// Key identifies a HorizontalPodAutoscaler or a HorizontalAutoscaler.
type Key struct {
	Namespace, Name string
	// IsHPA is true for a HorizontalPodAutoscaler, and false for a HorizontalAutoscaler.
	IsHPA bool
}

// Kind returns the autoscaler's kind.
func (k Key) Kind() string {
	if k.IsHPA {
		return "HorizontalPodAutoscaler"
	}
	return v1alpha1.Kind
}

// String returns kind/name.
func (k Key) String() string { return k.Kind() + "/" + k.Name }

// Autoscaler is the cached record of a horizontal autoscaler of either kind.
type Autoscaler struct {
	Key
	UID             types.UID
	ResourceVersion string
	Generation      int64
	// Target is the zero Ref if the spec's apiVersion is invalid.
	Target workload.Ref
	// Spec of an HPA has only HorizontalPodAutoscalerSpec set.
	Spec v1alpha1.HorizontalAutoscalerSpec
	// Annotations holds only those of this project.
	Annotations map[string]string
	// Status lacks currentMetrics, which is large and which no decision reads.
	Status autoscalingv2.HorizontalPodAutoscalerStatus
	// History is empty for an HPA.
	History []v1alpha1.Rescale
	// StatusWrites has the last write of each field manager that owns part of the status.
	StatusWrites []StatusWrite
}

// StatusWrite is when a field manager last changed a status, by the API server's clock.
type StatusWrite struct {
	Manager string
	Time    time.Time
}

// IsScalingEnabled reports whether the autoscaler is allowed to change its target's replicas.
func (a *Autoscaler) IsScalingEnabled() bool { return a.Spec.Mode != v1alpha1.ModeObserve }

// FindActivePause returns the pause that applies at time now, or nil.
func (a *Autoscaler) FindActivePause(now time.Time) (*v1alpha1.Pause, error) {
	return v1alpha1.FindActivePause(a.Annotations, now)
}

// HasSameConfiguration reports whether other is the same object, with the same Spec and Annotations.
func (a *Autoscaler) HasSameConfiguration(other *Autoscaler) bool {
	return a == other || a.UID == other.UID && maps.Equal(a.Annotations, other.Annotations) && equality.Semantic.DeepEqual(&a.Spec, &other.Spec)
}

// GetObjectMeta implements metav1.ObjectMetaAccessor, so that an informer can cache the record.
func (a *Autoscaler) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: a.Namespace, Name: a.Name, UID: a.UID, ResourceVersion: a.ResourceVersion}
}

func transformAutoscaler(object metav1.Object) *Autoscaler {
	a := &Autoscaler{
		Key:             Key{Namespace: object.GetNamespace(), Name: object.GetName()},
		UID:             object.GetUID(),
		ResourceVersion: object.GetResourceVersion(),
		Generation:      object.GetGeneration(),
	}
	for key, value := range object.GetAnnotations() {
		if strings.Contains(key, v1alpha1.GroupName+"/") {
			if a.Annotations == nil {
				a.Annotations = map[string]string{}
			}
			a.Annotations[key] = value
		}
	}
	switch o := object.(type) {
	case *v1alpha1.HorizontalAutoscaler:
		a.Spec, a.Status, a.History = o.Spec, o.Status.HorizontalPodAutoscalerStatus, o.Status.History
	case *autoscalingv2.HorizontalPodAutoscaler:
		a.IsHPA, a.Spec.HorizontalPodAutoscalerSpec, a.Status = true, o.Spec, o.Status
		for _, entry := range o.ManagedFields {
			if entry.Subresource == "status" && entry.Time != nil {
				a.StatusWrites = append(a.StatusWrites, StatusWrite{Manager: intern(entry.Manager), Time: entry.Time.Time})
			}
		}
	}
	a.compact()
	target := a.Spec.ScaleTargetRef
	a.Target = workload.NewRefOrZero(a.Namespace, target.APIVersion, target.Kind, target.Name)
	return a
}

// compact drops currentMetrics and the decoder's spare capacity, and interns the strings that many autoscalers share.
func (a *Autoscaler) compact() {
	target := &a.Spec.ScaleTargetRef
	a.Namespace, target.APIVersion, target.Kind = intern(a.Namespace), intern(target.APIVersion), intern(target.Kind)
	a.Status.CurrentMetrics, a.Status.Conditions = nil, slices.Clone(a.Status.Conditions)
	for i := range a.Status.Conditions {
		c := &a.Status.Conditions[i]
		c.Type, c.Status, c.Reason, c.Message = intern(c.Type), intern(c.Status), intern(c.Reason), intern(c.Message)
	}
	for i := range a.History {
		r := &a.History[i]
		r.Metric, r.Target, r.Rule = intern(r.Metric), intern(r.Target), intern(r.Rule)
	}
}

func intern[S ~string](text S) S { return unique.Make(text).Value() }
