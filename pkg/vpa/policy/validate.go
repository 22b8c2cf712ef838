package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/utils/ptr"
	strictjson "sigs.k8s.io/json"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// ValidationResult is a decoded spec with its validation errors and warnings.
type ValidationResult struct {
	Spec vpav1.VerticalPodAutoscalerSpec
	// Errors lists the errors for which the spec is rejected.
	Errors field.ErrorList
	// UnsupportedFields names the fields that are set but have no effect.
	UnsupportedFields []string
	// IsDeprecated is set if the update mode is Auto.
	IsDeprecated bool

	hasFatalError bool
}

// Validate decodes and validates spec, which is unstructured JSON.
func Validate(spec any) ValidationResult {
	var r ValidationResult
	root := field.NewPath("spec")
	unknownFields, err := decodeSpec(spec, &r.Spec)
	if err != nil {
		return ValidationResult{Errors: field.ErrorList{newDecodeError(root, err)}, hasFatalError: true}
	}
	for _, path := range unknownFields {
		r.UnsupportedFields = append(r.UnsupportedFields, "spec."+path)
	}
	r.validateTargetRef(root.Child("targetRef"))
	r.validateRecommenders(root.Child("recommenders"))
	r.validateUpdatePolicy(root.Child("updatePolicy"))
	r.validateStartupBoost(root.Child("startupBoost"), r.Spec.StartupBoost)
	seenNames := map[string]bool{}
	for i, container := range getContainerPolicies(&r.Spec) {
		path := root.Child("resourcePolicy", "containerPolicies").Index(i)
		switch name := container.ContainerName; {
		case name == "":
			r.addError(field.Required(path.Child("containerName"), `must be a container name, or "*" for all containers`))
		case seenNames[name]:
			r.addUnsupportedField(path) // only one entry for each name takes effect
		}
		seenNames[container.ContainerName] = true
		r.validateAllowedRange(path, &container)
		r.validateContainerPolicy(path, &container)
	}
	return r
}

// IsUsable reports whether a stored spec can be reconciled. As in the upstream recommender and updater, most errors are
// tolerated. The exceptions are a spec without a target, and a maxAllowed that would shrink pods unintentionally.
func (r *ValidationResult) IsUsable() bool { return !r.hasFatalError }

func decodeSpec(unstructured any, spec *vpav1.VerticalPodAutoscalerSpec) (unknownFields []string, err error) {
	if err := resources.CheckExponents(unstructured, "minAllowed", "maxAllowed", "oomBumpUpRatio", "oomMinBumpUp", "quantity"); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(unstructured)
	if err != nil {
		return nil, err
	}
	strictErrors, err := strictjson.UnmarshalStrict(encoded, spec, strictjson.DisallowUnknownFields)
	for _, strictErr := range strictErrors {
		if f, ok := errors.AsType[strictjson.FieldError](strictErr); ok {
			unknownFields = append(unknownFields, f.FieldPath())
		}
	}
	return unknownFields, err
}

// newDecodeError converts an error of decodeSpec, and adds a hint for a malformed quantity or a boolean mode.
func newDecodeError(root *field.Path, err error) *field.Error {
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return field.Invalid(root, field.OmitValueType{},
			"each value of minAllowed, maxAllowed, oomBumpUpRatio, oomMinBumpUp and quantity must be a quantity such as 500m or 1Gi")
	}
	typeErr, isTypeError := errors.AsType[*json.UnmarshalTypeError](err)
	if isTypeError && typeErr.Value == "bool" &&
		(typeErr.Type == reflect.TypeFor[vpav1.UpdateMode]() || typeErr.Type == reflect.TypeFor[vpav1.ContainerScalingMode]()) {
		return field.TypeInvalid(root.Child(typeErr.Field), field.OmitValueType{},
			"must be a string, not a boolean: write 'Off' in quotes, because YAML reads an unquoted Off as false")
	}
	return field.Invalid(root, field.OmitValueType{}, err.Error())
}

func (r *ValidationResult) addError(err *field.Error) { r.Errors = append(r.Errors, err) }
func (r *ValidationResult) addFatalError(err *field.Error) {
	r.addError(err)
	r.hasFatalError = true
}

func (r *ValidationResult) addUnsupportedField(path *field.Path) {
	r.UnsupportedFields = append(r.UnsupportedFields, path.String())
}

func (r *ValidationResult) validateTargetRef(path *field.Path) {
	if target := r.Spec.TargetRef; target == nil || target.Kind == "" || target.Name == "" {
		r.addFatalError(field.Required(path, "must specify the kind and name of the target workload"))
	}
}

func (r *ValidationResult) validateRecommenders(path *field.Path) {
	if n := len(r.Spec.Recommenders); n > 1 {
		r.addError(field.TooMany(path, n, 1))
	}
}

func (r *ValidationResult) validateUpdatePolicy(path *field.Path) {
	updatePolicy := r.Spec.UpdatePolicy
	if updatePolicy == nil {
		return
	}
	if updatePolicy.UpdateMode == nil {
		r.addError(field.Required(path.Child("updateMode"), fmt.Sprintf("must be one of %q", vpav1.GetUpdateModesList())))
	} else if _, isKnown := vpav1.GetUpdateModes()[*updatePolicy.UpdateMode]; !isKnown {
		r.addError(field.NotSupported(path.Child("updateMode"), *updatePolicy.UpdateMode, vpav1.GetUpdateModesList()))
	}
	r.IsDeprecated = ptr.Deref(updatePolicy.UpdateMode, "") == modeAuto
	validatePositive(r, path.Child("minReplicas"), updatePolicy.MinReplicas)
	validatePositive(r, path.Child("evictAfterOOMSeconds"), updatePolicy.EvictAfterOOMSeconds)
	for i, requirement := range updatePolicy.EvictionRequirements {
		if requirement != nil {
			r.validateResourceNames(path.Child("evictionRequirements").Index(i).Child("resources"), requirement.Resources)
		}
	}
}

func (r *ValidationResult) validateAllowedRange(path *field.Path, spec *vpav1.ContainerResourcePolicy) {
	r.validateAmounts(path.Child("minAllowed"), spec.MinAllowed)
	r.validateAmounts(path.Child("maxAllowed"), spec.MaxAllowed)
	// A fractional value such as 512m is a misspelling of 512Mi, whereas 1.1Gi is rounded.
	if memory := spec.MaxAllowed.Memory(); memory.Sign() > 0 && memory.CmpInt64(1<<20) < 0 && memory.MilliValue()%1000 != 0 {
		r.hasFatalError = true
	}
	minAllowed, maxAllowed := resources.FromList(spec.MinAllowed), resources.FromList(spec.MaxAllowed)
	for k := range resources.KindCount {
		if minAllowed[k] > resources.LimitOrMax(maxAllowed[k]) {
			r.addFatalError(field.Invalid(path.Child("maxAllowed").Key(string(k.Name())), k.ToQuantity(maxAllowed[k]).String(),
				"must not be below minAllowed, which is "+k.ToQuantity(minAllowed[k]).String()))
		}
	}
}

func (r *ValidationResult) validateAmounts(path *field.Path, list corev1.ResourceList) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if k, isKnown := resources.ParseKind(name); isKnown {
			r.validateAmount(path.Key(string(name)), k, list[name])
		} else {
			r.addUnsupportedField(path.Key(string(name)))
		}
	}
}

func (r *ValidationResult) validateAmount(path *field.Path, k resources.Kind, q resource.Quantity) {
	switch {
	case q.Sign() < 0:
		r.addError(field.Invalid(path, q.String(), "must not be negative"))
	case k.ToAmount(q) < resources.Max && k.ToQuantity(k.ToAmount(q)).Cmp(q) != 0:
		r.addError(field.Invalid(path, q.String(), "must be a whole number of millicores or bytes"))
	}
}

func (r *ValidationResult) validateContainerPolicy(path *field.Path, spec *vpav1.ContainerResourcePolicy) {
	isOff := ptr.Deref(spec.Mode, "") == vpav1.ContainerScalingModeOff
	if isOff && ptr.Deref(spec.ControlledValues, "") == vpav1.ContainerControlledValuesRequestsAndLimits {
		r.addError(field.Forbidden(path.Child("controlledValues"), "cannot be RequestsAndLimits while the container's mode is Off"))
	}
	r.validateResourceNames(path.Child("controlledResources"), ptr.Deref(spec.ControlledResources, nil))
	if ratio := spec.OOMBumpUpRatio; ratio != nil && ratio.Cmp(*resource.NewQuantity(1, resource.DecimalSI)) < 0 {
		r.addError(field.Invalid(path.Child("oomBumpUpRatio"), ratio.String(), "must be at least 1"))
	}
	if bump := spec.OOMMinBumpUp; bump != nil && bump.Sign() < 0 {
		r.addError(field.Invalid(path.Child("oomMinBumpUp"), bump.String(), "must not be negative"))
	}
	validatePositive(r, path.Child("memoryAggregationIntervalSeconds"), spec.MemoryAggregationIntervalSeconds)
	validatePositive(r, path.Child("memoryAggregationIntervalCount"), spec.MemoryAggregationIntervalCount)
	r.validateStartupBoost(path.Child("startupBoost"), spec.StartupBoost)
}

func (r *ValidationResult) validateStartupBoost(path *field.Path, spec *vpav1.StartupBoost) {
	if spec == nil || spec.CPU == nil {
		return
	}
	boost, path := spec.CPU, path.Child("cpu")
	switch isFactor, isQuantity := boost.Type == vpav1.FactorStartupBoostType, boost.Type == vpav1.QuantityStartupBoostType; {
	case !isFactor && !isQuantity:
		r.addError(field.NotSupported(path.Child("type"), boost.Type, []vpav1.StartupBoostType{vpav1.FactorStartupBoostType, vpav1.QuantityStartupBoostType}))
	case isFactor && boost.Factor == nil:
		r.addError(field.Required(path.Child("factor"), "must be set if type is Factor"))
	case isQuantity && boost.Quantity == nil:
		r.addError(field.Required(path.Child("quantity"), "must be set if type is Quantity"))
	case isFactor:
		validatePositive(r, path.Child("factor"), boost.Factor)
	default:
		r.validateAmount(path.Child("quantity"), resources.CPU, *boost.Quantity)
	}
	if seconds := ptr.Deref(boost.DurationSeconds, 0); seconds < 0 {
		r.addError(field.Invalid(path.Child("durationSeconds"), seconds, "must not be negative"))
	}
}

func (r *ValidationResult) validateResourceNames(path *field.Path, names []corev1.ResourceName) {
	for i, name := range names {
		if _, isKnown := resources.ParseKind(name); !isKnown {
			r.addError(field.NotSupported(path.Index(i), name, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}))
		}
	}
}

func validatePositive[T int32 | int64](r *ValidationResult, path *field.Path, value *T) {
	if value != nil && *value < 1 {
		r.addError(field.Invalid(path, *value, "must be at least 1"))
	}
}
