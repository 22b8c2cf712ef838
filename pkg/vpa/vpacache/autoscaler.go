package vpacache

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
	"unique"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// Autoscaler is the immutable cached record of a VerticalPodAutoscaler.
type Autoscaler struct {
	types.NamespacedName
	UID             types.UID
	ResourceVersion string
	Generation      int64

	Target workload.Ref
	Policy *policy.Policy
	// IsUsable is false if the spec has an error that prevents reconciling it.
	IsUsable bool
	// ValidationMessage lists the spec's errors, and UnsupportedFields its fields that have no effect.
	ValidationMessage, UnsupportedFields string
	// IsDeprecated is true if updateMode is Auto.
	IsDeprecated bool
	// PausedUntil is from a valid v1alpha1.PauseAnnotation, or zero.
	PausedUntil time.Time
	// HasManagedByLabel is true if the object has the label app.kubernetes.io/managed-by=plimsoll.
	HasManagedByLabel bool

	// Status has no Recommendation while IsRetargeted is true.
	Status Status
	// IsRetargeted is true if the stored recommendation was computed for a previous spec.targetRef.
	IsRetargeted bool
	// LastUpstreamWrite is when the upstream recommender last changed the status, by the API server's clock.
	LastUpstreamWrite time.Time

	creationTime time.Time
	// staleRecommendation is the stored recommendation while IsRetargeted is true.
	staleRecommendation recommender.Recommendation
}

// Status is the status of a VerticalPodAutoscaler.
type Status struct {
	ObservedGeneration int64
	Recommendation     recommender.Recommendation
	Conditions         []vpav1.VerticalPodAutoscalerCondition
}

// FindCondition returns the condition of type conditionType, or nil.
func (s *Status) FindCondition(conditionType vpav1.VerticalPodAutoscalerConditionType) *vpav1.VerticalPodAutoscalerCondition {
	for i := range s.Conditions {
		if s.Conditions[i].Type == conditionType {
			return &s.Conditions[i]
		}
	}
	return nil
}

// GetObjectMeta lets an informer cache the record instead of the object.
func (a *Autoscaler) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: a.Namespace, Name: a.Name, UID: a.UID, ResourceVersion: a.ResourceVersion}
}

// Reference returns the involvedObject for an event.
func (a *Autoscaler) Reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: vpav1.SchemeGroupVersion.String(), Kind: "VerticalPodAutoscaler", Namespace: a.Namespace, Name: a.Name, UID: a.UID,
	}
}

func compareByAge(a, b *Autoscaler) int {
	return cmp.Or(a.creationTime.Compare(b.creationTime), cmp.Compare(a.Name, b.Name))
}

// newAutoscaler takes an unstructured object, so that one undecodable object does not fail a whole list.
func newAutoscaler(object *unstructured.Unstructured, defaults *policy.Defaults) *Autoscaler {
	validation := policy.Validate(object.Object["spec"])
	a := &Autoscaler{
		NamespacedName:    types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()},
		UID:               object.GetUID(),
		ResourceVersion:   object.GetResourceVersion(),
		Generation:        object.GetGeneration(),
		Policy:            defaults.NewPolicy(&validation.Spec, object.GetAnnotations()),
		IsUsable:          validation.IsUsable(),
		UnsupportedFields: strings.Join(validation.UnsupportedFields, ", "),
		IsDeprecated:      validation.IsDeprecated,
		HasManagedByLabel: object.GetLabels()["app.kubernetes.io/managed-by"] == "plimsoll",
		Status:            newStatus(object.Object["status"]),
		creationTime:      object.GetCreationTimestamp().Time,
	}
	if err := validation.Errors.ToAggregate(); err != nil {
		a.ValidationMessage = err.Error()
	}
	if target := validation.Spec.TargetRef; a.IsUsable {
		var err error
		if a.Target, err = parseTargetRef(a.Namespace, target); err != nil {
			a.IsUsable, a.ValidationMessage = false, "spec.targetRef: "+err.Error()
		}
	}
	if text, hasAnnotation := object.GetAnnotations()[v1alpha1.PauseAnnotation]; hasAnnotation {
		pause, err := v1alpha1.ParsePause(text)
		if a.PausedUntil = pause.Until.Time; err != nil {
			a.ValidationMessage = cmp.Or(a.ValidationMessage, err.Error())
		}
	}
	a.checkStatusTarget()
	for _, entry := range object.GetManagedFields() {
		// A field manager's name defaults to the name of its binary.
		isUpstream := entry.Manager == "recommender" || entry.Manager == "vpa-recommender"
		if isUpstream && entry.Subresource == "status" && entry.Time != nil && entry.Time.After(a.LastUpstreamWrite) {
			a.LastUpstreamWrite = entry.Time.Time
		}
	}
	return a
}

// parseTargetRef identifies built-in workloads by kind alone, as the upstream recommender does, since manifests often
// omit the API group or use the removed extensions group.
func parseTargetRef(namespace string, target *autoscalingv1.CrossVersionObjectReference) (workload.Ref, error) {
	ref, err := workload.NewRef(namespace, target.APIVersion, target.Kind, target.Name)
	for _, kind := range listBuiltInKinds() {
		if ref.Kind == kind.Kind && (ref.Group == "" || ref.Group == "extensions") {
			ref.Group = kind.Group
		}
	}
	return ref, err
}

func listBuiltInKinds() []schema.GroupKind {
	return []schema.GroupKind{
		{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "ReplicaSet"},
		{Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"},
		{Group: "batch", Kind: "Job"}, {Group: "batch", Kind: "CronJob"}, {Kind: "ReplicationController"},
	}
}

// newStatus returns an empty Status if rawStatus cannot be decoded. The recommender then replaces it.
func newStatus(rawStatus any) Status {
	var status vpav1.VerticalPodAutoscalerStatus
	encoded, err := json.Marshal(rawStatus)
	if err != nil || resources.CheckExponents(rawStatus, "target", "lowerBound", "upperBound", "uncappedTarget") != nil || json.Unmarshal(encoded, &status) != nil {
		return Status{}
	}
	s := Status{Recommendation: recommender.FromStatus(status.Recommendation), Conditions: status.Conditions}
	if status.ObservedGeneration != nil {
		s.ObservedGeneration = *status.ObservedGeneration
	}
	for i := range s.Conditions {
		s.Conditions[i].Message = unique.Make(s.Conditions[i].Message).Value()
	}
	return s
}
