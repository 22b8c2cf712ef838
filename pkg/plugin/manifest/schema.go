package manifest

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/charts"
)

// specSchema is the CRD's schema of spec. It includes the defaults and the validation of autoscaling/v2.
type specSchema struct {
	structural     *schema.Structural
	valueValidator validation.SchemaValidator
	ruleValidator  *cel.Validator
}

var loadSpecSchema = sync.OnceValues(func() (*specSchema, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(charts.HorizontalAutoscalerCRD, &crd); err != nil {
		return nil, err
	}
	versioned := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	var properties apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&versioned, &properties, nil); err != nil {
		return nil, err
	}
	structural, err := schema.NewStructural(&properties)
	if err != nil {
		return nil, err
	}
	valueValidator, _, err := validation.NewSchemaValidator(&properties)
	return &specSchema{structural, valueValidator, cel.NewValidator(structural, false, celconfig.PerCallLimit)}, err
})

// admitSpec sets the defaults in spec and validates it, with the API server's own code.
func admitSpec(ctx context.Context, spec map[string]any) error {
	s, err := loadSpecSchema()
	if err != nil {
		return fmt.Errorf("loading the embedded CRD: %w", err)
	}
	options := schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true, ParentPath: []string{"spec"}}
	if paths := pruning.PruneWithOptions(spec, s.structural, false, options); len(paths) > 0 {
		return fmt.Errorf("unknown field %q", paths[0])
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(spec, s.structural)
	defaulting.Default(spec, s.structural)
	path := field.NewPath("spec")
	errs := validation.ValidateCustomResource(path, spec, s.valueValidator)
	if len(errs) == 0 {
		errs, _ = s.ruleValidator.Validate(ctx, path, s.structural, spec, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, listtype.ValidateListSetsAndMaps(path, s.structural, spec)...)
	}
	return errs.ToAggregate()
}
