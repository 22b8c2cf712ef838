package server

import (
	"slices"
	"strings"
	"testing"
)

func TestNamespacesFeatureParsesAndValidatesList(t *testing.T) {
	for _, test := range []struct {
		args, expected []string
		expectedError  string
		isEnabled      bool
	}{
		{args: []string{"--autoscaling-namespaces=", "--horizontal-autoscaling=own"}},
		{args: []string{"--autoscaling-namespaces=a"}, expected: []string{"a"}},
		{args: []string{"--autoscaling-namespaces= a, b,", "--autoscaling-namespaces=c", "--vertical-autoscaling=apply"}, expected: []string{"a", "b", "c"}, isEnabled: true},
		{args: []string{"--autoscaling-namespaces=team-*"}, expected: []string{"team-*"}, expectedError: `"team-*", which is not a namespace name`},
		{args: []string{"--autoscaling-namespaces=a", "--vpa-object-namespace=b"}, expected: []string{"a"}, expectedError: "is not in --autoscaling-namespaces"},
	} {
		f := parseFlags(t, test.args...).features[0].(*namespacesFeature)
		if isEnabled := f.getEnablingFlag() != ""; !slices.Equal(f.namespaces, test.expected) || isEnabled != test.isEnabled {
			t.Errorf("%q: actual %q and enabled %t, expected %q and %t", test.args, f.namespaces, isEnabled, test.expected, test.isEnabled)
		}
		if errs := f.validate(); (len(errs) == 0) != (test.expectedError == "") || len(errs) > 0 && !strings.Contains(errs[0].Error(), test.expectedError) {
			t.Errorf("%q: actual errors %v, expected %q", test.args, errs, test.expectedError)
		}
	}
}
