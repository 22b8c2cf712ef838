package autovpa

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// candidateNameCount allows for user VPAs that have a target's first names, such as a retargeted managed VPA.
	candidateNameCount = 4
	hashBytes          = 4
	// maxNameLength leaves room for "-<container>" in the name of a checkpoint.
	maxNameLength   = validation.DNS1123SubdomainMaxLength - len("-") - validation.DNS1123LabelMaxLength
	maxPrefixLength = maxNameLength - len("-") - 2*hashBytes
)

// separatorPattern also matches the characters that an owner reference may contain and an object name may not.
var separatorPattern = regexp.MustCompile(`[^a-z0-9]+`)

// listCandidateNames returns the names that target's managed VPA may have, in order of preference, such as
// "web-deployment-1f0c9a7e". The hash keeps truncated names and checkpoint names distinct. The names identify stored
// objects and their history, so later releases must compute the same ones.
func listCandidateNames(target workload.Ref) []string {
	prefix := separatorPattern.ReplaceAllString(strings.ToLower(target.Name+"-"+target.Kind), "-")
	prefix = prefix[:min(len(prefix), maxPrefixLength)]
	names := make([]string, candidateNameCount)
	for i := range names {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s/%s/%d", target.Namespace, target.Group, target.Kind, target.Name, i))
		names[i] = strings.TrimLeft(fmt.Sprintf("%s-%x", strings.TrimRight(prefix, "-"), sum[:hashBytes]), "-")
	}
	return names
}

// isManaged reports whether a is as this package created it. A copy has another name, and an edit of the spec increments
// the generation. A restore from a backup resets the generation, hence the check of updateMode.
func isManaged(a *vpacache.Autoscaler) bool {
	return a.HasManagedByLabel && a.Generation == 1 && a.Policy.Mode == vpav1.UpdateModeOff &&
		slices.Contains(listCandidateNames(a.Target), a.Name)
}

// newManagedVPA has no owner reference, with which the garbage collector would delete it even after a user adopts it.
// It names this server as its recommender, which is valid for every value of --recommender-name.
func newManagedVPA(name string, target workload.Ref, apiVersion string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": vpav1.SchemeGroupVersion.String(),
		"kind":       "VerticalPodAutoscaler",
		"metadata": map[string]any{
			"namespace": target.Namespace, "name": name,
			"labels": map[string]any{"app.kubernetes.io/managed-by": "plimsoll"},
		},
		"spec": map[string]any{
			"targetRef":    map[string]any{"apiVersion": apiVersion, "kind": target.Kind, "name": target.Name},
			"updatePolicy": map[string]any{"updateMode": string(vpav1.UpdateModeOff)},
			"recommenders": []any{map[string]any{"name": policy.OwnRecommender}},
		},
	}}
}
