package policy

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

func validateJSON(spec []byte) ValidationResult {
	var decoded any
	if err := json.Unmarshal(spec, &decoded); err != nil {
		return Validate(string(spec))
	}
	return Validate(decoded)
}

func buildSpec(fields string) []byte {
	return []byte(`{"targetRef":{"kind":"Deployment","name":"1e12345"},` + fields + `}`)
}

func buildContainerSpec(fields string) []byte {
	return buildSpec(`"resourcePolicy":{"containerPolicies":[{"containerName":"app",` + fields + `}]}`)
}

func TestValidateRejectsInvalidSpecs(t *testing.T) {
	for expected, spec := range map[string][]byte{
		"spec.targetRef: Required":            []byte("null"),
		"updateMode: Required":                buildSpec(`"updatePolicy":{}`),
		`Unsupported value: "Often"`:          buildSpec(`"updatePolicy":{"updateMode":"Often"}`),
		"minReplicas: Invalid value: 0":       buildSpec(`"updatePolicy":{"updateMode":"Off","minReplicas":0}`),
		"evictAfterOOMSeconds: Invalid":       buildSpec(`"updatePolicy":{"updateMode":"Off","evictAfterOOMSeconds":0}`),
		"recommenders: Too many":              buildSpec(`"recommenders":[{"name":"a"},{"name":"b"}]`),
		"containerName: Required":             buildSpec(`"resourcePolicy":{"containerPolicies":[{}]}`),
		"not be below minAllowed, which is 2": buildContainerSpec(`"minAllowed":{"cpu":2},"maxAllowed":{"cpu":"1"}`),
		`"100u": must be a whole number`:      buildContainerSpec(`"minAllowed":{"cpu":"100u"}`),
		`"500m": must be a whole number`:      buildContainerSpec(`"maxAllowed":{"memory":"500m"}`),
		"[cpu]: Invalid value: \"-1\"":        buildContainerSpec(`"minAllowed":{"cpu":"-1"}`),
		"controlledValues: Forbidden":         buildContainerSpec(`"mode":"Off","controlledValues":"RequestsAndLimits"`),
		`Unsupported value: "storage"`:        buildContainerSpec(`"controlledResources":["storage"]`),
		"oomBumpUpRatio: Invalid":             buildContainerSpec(`"oomBumpUpRatio":"0.5"`),
		"oomMinBumpUp: Invalid":               buildContainerSpec(`"oomMinBumpUp":"-1"`),
		"IntervalCount: Invalid":              buildContainerSpec(`"memoryAggregationIntervalCount":0`),
		"must be a quantity such as":          buildContainerSpec(`"minAllowed":{"cpu":"lots"}`),
		`"1e-999999999" has too many digits`:  buildContainerSpec(`"minAllowed":{"cpu":"1e-999999999"}`),
		`"1e999999999" has too many digits`:   buildContainerSpec(`"oomBumpUpRatio":"1e999999999"`),
	} {
		if err := validateJSON(spec).Errors.ToAggregate(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error is %v, expected it to contain %q", spec, err, expected)
		}
	}
}

func TestValidateListsUnsupportedFields(t *testing.T) {
	validation := validateJSON(buildSpec(`"startupBoost":{},"future":1,"resourcePolicy":{"containerPolicies":[
		{"containerName":"a","startupBoost":{},"maxAllowed":{"example.com/gpu":1}},{"containerName":"a"}]}`))
	expected := []string{
		"spec.future", "spec.resourcePolicy.containerPolicies[0].maxAllowed[example.com/gpu]",
		"spec.resourcePolicy.containerPolicies[1]",
	}
	if len(validation.Errors) > 0 || !slices.Equal(validation.UnsupportedFields, expected) {
		t.Errorf("errors %v, unsupported fields %q; expected no errors and %q", validation.Errors, validation.UnsupportedFields, expected)
	}
}

func TestPolicyMapsUpdateModes(t *testing.T) {
	for mode, expected := range map[string][3]bool{
		"Off": {}, "Initial": {true}, "Recreate": {true, true}, "Auto": {true, true},
		"InPlaceOrRecreate": {true, true, true}, "InPlace": {true, false, true},
	} {
		validation := validateJSON(buildSpec(`"updatePolicy":{"updateMode":"` + mode + `"}`))
		p := New(&validation.Spec)
		if actual := [3]bool{p.IsAppliedAtAdmission(), p.CanEvict(), p.CanResize()}; actual != expected || len(validation.Errors) > 0 {
			t.Errorf("%s: [IsAppliedAtAdmission CanEvict CanResize] = %v, expected %v; validation errors: %v", mode, actual, expected, validation.Errors)
		}
	}
}

func TestForContainerPrefersNamedEntryToWildcard(t *testing.T) {
	validation := validateJSON(buildSpec(`"resourcePolicy":{"containerPolicies":[
		{"containerName":"app","controlledResources":["memory"],"memoryAggregationIntervalSeconds":3600},
		{"containerName":"*","maxAllowed":{"cpu":"1"}},{"containerName":"proxy","mode":"Off"}]}`))
	p := New(&validation.Spec)
	if app := p.ForContainer("app"); app.Max != (resources.Amounts{}) || app.ControlledResources != (resources.Set{false, true}) || app.Retention != 8*time.Hour {
		t.Errorf("policy of app is %+v, expected no maximum, only memory controlled and a retention of 8h", app)
	}
	if actual := p.ForContainer("other").Clamp(resources.CPU, 5000); actual != 1000 || !p.ForContainer("proxy").IsOff() {
		t.Errorf("wildcard CPU maximum is %dm and policy of proxy is %+v, expected 1000m and mode Off", actual, p.ForContainer("proxy"))
	}
}

func FuzzNewReturnsUsablePolicy(f *testing.F) {
	f.Add(buildContainerSpec(`"minAllowed":{"cpu":"1"},"memoryAggregationIntervalCount":9223372036854775807`))
	f.Add(buildSpec(`"recommenders":[null],"updatePolicy":{"evictionRequirements":[null]}`))
	f.Fuzz(func(t *testing.T, spec []byte) {
		validation := validateJSON(spec)
		if app := New(&validation.Spec).ForContainer("app"); app.PeakInterval <= 0 || app.Retention <= 0 {
			t.Errorf("policy is %+v, expected a positive PeakInterval and Retention", app)
		}
	})
}
