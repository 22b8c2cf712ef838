package autovpa

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

func TestCandidateNameIsStableAcrossReleases(t *testing.T) {
	if expected, actual := "web-deployment-a8c732a6", getManagedName(web); actual != expected {
		t.Errorf("expected %q, actual %q", expected, actual)
	}
}

// FuzzCandidateNames checks that the names, and the checkpoint names derived from them, are valid and distinct.
func FuzzCandidateNames(f *testing.F) {
	f.Add("Deployment", "web")
	f.Add("Deployment", strings.Repeat("a", 252))
	f.Add("Deployment", strings.Repeat("a.", 126))
	f.Add("My_Kind", ":System:Größe")
	f.Add("?", "?")
	f.Fuzz(func(t *testing.T, kind, name string) {
		isUsed := map[string]bool{}
		for _, suffix := range []string{"", "a", "b", ".b", "-b"} {
			for _, candidate := range listCandidateNames(workload.Ref{Namespace: testNamespace, Kind: kind, Name: name + suffix}) {
				checkpointName := candidate + "-" + strings.Repeat("c", validation.DNS1123LabelMaxLength)
				if errs := append(validation.IsDNS1123Subdomain(candidate), validation.IsDNS1123Subdomain(checkpointName)...); len(errs) > 0 || isUsed[candidate] {
					t.Errorf("name %q: duplicate %t, errors %q", candidate, isUsed[candidate], errs)
				}
				isUsed[candidate] = true
			}
		}
	})
}
