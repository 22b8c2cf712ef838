package admission

import (
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

type partialVPA struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec any `json:"spec"`
}

// NewVPAHandler returns the handler that validates VerticalPodAutoscalers and defaults their updateMode.
func NewVPAHandler() http.Handler { return newReviewHandler(reviewVPA) }

func reviewVPA(r *request[partialVPA]) reviewResult {
	validation := policy.Validate(r.Object.Spec)
	validationErrors := validation.Errors
	if r.Operation == admissionv1.Update {
		// Errors that the stored object already has must not block other updates, such as removing a finalizer.
		existingErrors := policy.Validate(r.OldObject.Spec).Errors
		validationErrors = slices.DeleteFunc(validationErrors, func(err *field.Error) bool {
			return slices.ContainsFunc(existingErrors, func(existingErr *field.Error) bool { return existingErr.Error() == err.Error() })
		})
	}
	if len(validationErrors) > 0 {
		kind := vpav1.SchemeGroupVersion.WithKind("VerticalPodAutoscaler").GroupKind()
		return reviewResult{rejection: &apierrors.NewInvalid(kind, r.Object.Metadata.Name, validationErrors).ErrStatus}
	}
	var result reviewResult
	for _, path := range validation.UnsupportedFields {
		result.warnings = append(result.warnings, path+" is not supported and has no effect")
	}
	if validation.IsDeprecated {
		result.warnings = append(result.warnings, policy.AutoDeprecationWarning)
	}
	if len(validation.Errors) == 0 && validation.Spec.UpdatePolicy == nil {
		result.patch = []patchOperation{newAddOperation("/spec/updatePolicy", map[string]vpav1.UpdateMode{"updateMode": vpav1.UpdateModeRecreate})}
	}
	return result
}
