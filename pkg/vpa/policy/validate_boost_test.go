package policy

import (
	"fmt"
	"testing"
)

func TestValidateChecksStartupBoost(t *testing.T) {
	for boost, expectedField := range map[string]string{
		`{"type":"Factor","factor":1,"durationSeconds":0}`:  "",
		`{"type":"Quantity","quantity":"1500m"}`:            "",
		`{}`:                                                "type",
		`{"type":"Percent","factor":2}`:                     "type",
		`{"type":"Factor"}`:                                 "factor",
		`{"type":"Factor","factor":0}`:                      "factor",
		`{"type":"Quantity"}`:                               "quantity",
		`{"type":"Quantity","quantity":"-1"}`:               "quantity",
		`{"type":"Quantity","quantity":"0.0005"}`:           "quantity",
		`{"type":"Factor","factor":2,"durationSeconds":-1}`: "durationSeconds",
	} {
		for path, format := range map[string]string{
			"spec": `"startupBoost":{"cpu":%s}`,
			"spec.resourcePolicy.containerPolicies[0]": `"resourcePolicy":{"containerPolicies":[{"containerName":"*","startupBoost":{"cpu":%s}}]}`,
		} {
			validation, actual, expected := validateJSON(buildSpec(fmt.Sprintf(format, boost))), "", ""
			for _, err := range validation.Errors {
				actual += err.Field
			}
			if expectedField != "" {
				expected = path + ".startupBoost.cpu." + expectedField
			}
			if actual != expected || validation.UnsupportedFields != nil {
				t.Errorf("%s in %s: errors %v, unsupported fields %q; expected only an error at %q", boost, path, validation.Errors, validation.UnsupportedFields, expected)
			}
		}
	}
}
