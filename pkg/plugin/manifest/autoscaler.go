package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	strictjson "sigs.k8s.io/json"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

// object is an autoscaler with a spec of type S. Its status is ignored.
type object[S any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            S                 `json:"spec"`
	Status          json.RawMessage   `json:"status"`
}

func decodeAutoscaler(ctx context.Context, encoded []byte, typeMeta metav1.TypeMeta) (*v1alpha1.HorizontalAutoscaler, error) {
	var source object[map[string]any]
	if err := decodeStrict(encoded, &source); err != nil {
		return nil, err
	}
	if source.Spec == nil {
		return nil, errors.New("spec is required")
	}
	isHPA := cluster.Kind(typeMeta.Kind) == cluster.KindHPA
	expectedVersion := v1alpha1.SchemeGroupVersion.String()
	if isHPA {
		expectedVersion = autoscalingv2.SchemeGroupVersion.String()
	}
	if isHPA && typeMeta.APIVersion == autoscalingv1.SchemeGroupVersion.String() {
		if err := convertV1Spec(encoded, source.Spec); err != nil {
			return nil, err
		}
	} else if typeMeta.APIVersion != expectedVersion {
		return nil, fmt.Errorf("apiVersion must be %s, not %q", expectedVersion, typeMeta.APIVersion)
	}
	// Validation precedes typed decoding, because it bounds the exponent of a quantity and so the time to parse it.
	if err := admitSpec(ctx, source.Spec); err != nil {
		return nil, err
	}
	autoscaler := &v1alpha1.HorizontalAutoscaler{TypeMeta: typeMeta, ObjectMeta: source.Metadata}
	defaulted, err := json.Marshal(source.Spec)
	if err == nil {
		err = decodeStrict(defaulted, &autoscaler.Spec)
	}
	if err == nil && typeMeta.APIVersion == autoscalingv2.SchemeGroupVersion.String() {
		err = decodeStrict(encoded, &object[autoscalingv2.HorizontalPodAutoscalerSpec]{}) // Rejects the fields that an HPA lacks.
	}
	autoscaler.Spec.Metrics = v1alpha1.GetMetricsOrDefault(&autoscaler.Spec.HorizontalPodAutoscalerSpec)
	return autoscaler, err
}

// convertV1Spec converts spec, which belongs to the autoscaling/v1 object in encoded, to autoscaling/v2.
func convertV1Spec(encoded []byte, spec map[string]any) error {
	var source object[autoscalingv1.HorizontalPodAutoscalerSpec]
	if err := decodeStrict(encoded, &source); err != nil {
		return err
	}
	for key := range source.Metadata.Annotations {
		if name, _ := strings.CutPrefix(key, "autoscaling.alpha.kubernetes.io/"); name != key && (name == "metrics" || name == "behavior") {
			return fmt.Errorf("the annotation %s is not supported; export the HPA as autoscaling/v2", key)
		}
	}
	delete(spec, "targetCPUUtilizationPercentage")
	if utilization := source.Spec.TargetCPUUtilizationPercentage; utilization != nil {
		target := map[string]any{"type": "Utilization", "averageUtilization": int64(*utilization)}
		spec["metrics"] = []any{map[string]any{"type": "Resource", "resource": map[string]any{"name": "cpu", "target": target}}}
	}
	return nil
}

// decodeStrict rejects unknown and duplicate fields.
func decodeStrict(encoded []byte, destination any) error {
	strictErrs, err := strictjson.UnmarshalStrict(encoded, destination)
	if err != nil {
		return err
	}
	return utilerrors.NewAggregate(strictErrs)
}
