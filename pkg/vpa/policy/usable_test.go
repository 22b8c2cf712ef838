package policy

import "testing"

func TestIsUsableToleratesErrorsOfStoredSpecs(t *testing.T) {
	for spec, expected := range map[string]bool{
		string(buildSpec(`"updatePolicy":{"minReplicas":1}`)):                             true,
		string(buildContainerSpec(`"minAllowed":{"cpu":"-1"}`)):                           true,
		string(buildContainerSpec(`"maxAllowed":{"memory":"1.1Gi"}`)):                     true,
		string(buildContainerSpec(`"mode":"Off","controlledValues":"RequestsAndLimits"`)): true,
		string(buildContainerSpec(`"oomBumpUpRatio":"0.9995"`)):                           true,
		string(buildContainerSpec(`"maxAllowed":{"memory":"512m"}`)):                      false,
		string(buildContainerSpec(`"minAllowed":{"cpu":2},"maxAllowed":{"cpu":1}`)):       false,
		`{"targetRef":{"kind":"Deployment"}}`:                                             false,
	} {
		if result := validateJSON([]byte(spec)); result.IsUsable() != expected {
			t.Errorf("%s: IsUsable: expected %t, actual %t, errors %v", spec, expected, !expected, result.Errors)
		}
	}
}
