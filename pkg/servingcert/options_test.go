package servingcert

import (
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestOptionsValidateNamesInvalidFlag(t *testing.T) {
	secret, hosts := types.NamespacedName{Namespace: "ns", Name: "name"}, []string{testHost}
	for name, test := range map[string]struct {
		options       Options
		expectedError string
	}{
		"disabled":                       {},
		"Secret and host":                {options: Options{secret, hosts, time.Hour}},
		"host with spaces and uppercase": {options: Options{secret, []string{" C.D. "}, time.Hour}},
		"Secret without hosts":           {Options{secret, nil, time.Hour}, "must be set together"},
		"hosts without Secret":           {Options{Hosts: hosts}, "must be set together"},
		"URL as host":                    {Options{secret, []string{"https://a"}, time.Hour}, `"https://a" is not a DNS name`},
		"lifetime below the minimum":     {Options{secret, hosts, time.Second}, "at least 30s"},
	} {
		t.Run(name, func(t *testing.T) {
			err := errors.Join(test.options.Validate()...)
			if (err == nil) != (test.expectedError == "") || err != nil && !strings.Contains(err.Error(), test.expectedError) {
				t.Errorf("Validate returned %v, expected %q", err, test.expectedError)
			}
		})
	}
}
