package podseries

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/storage/names"

	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// These are the parts of the pod names that kube-controller-manager generates.
const (
	// randomSuffix follows metadata.generateName, which is first truncated to names.MaxGeneratedNameLength.
	randomSuffix = "[bcdfghjklmnpqrstvwxz2456789]{5}"
	// A pod template hash is a uint32 with its decimal digits mapped to hashCharacter. One in 43,000 is shorter than
	// minHashLength.
	hashCharacter                = "[4-9bcdf]"
	minHashLength, maxHashLength = 6, 10
	// maxIndexLength is the most digits of an ordinal or a completion index. Five digits can be a randomSuffix.
	maxIndexLength = 4

	// minInfixLength is how much of "-<hash>" or "-<time>" must survive truncation. With less, the names of web cannot be
	// told from those of web-db.
	minInfixLength = 5
	// maxExactNames bounds the size of a query.
	maxExactNames = 1000
)

// Pod is a current pod of a workload.
type Pod struct {
	Name string
	// Owners is the pod's controller, that object's controller, and so on.
	Owners []workload.Ref
}

// Workload is what the cluster knows about the target of an import.
type Workload struct {
	Target workload.Ref
	Pods   []Pod
	// ListOtherPodNames, if set, returns the names of the namespace's other pods that extend prefix.
	ListOtherPodNames func(prefix string) []string
	// Exists reports whether a workload of a built-in kind exists.
	Exists func(workload.Ref) bool
}

// PodPattern matches the names of a workload's present and past pods.
type PodPattern struct {
	// Regexp is unanchored, as in PromQL.
	Regexp string
	// IsComplete is false if past pods may be missing, because their names are ambiguous.
	IsComplete bool
}

// BuildPodPattern covers each pod of w with the naming rule of its highest owner for which that is unambiguous, or else
// with its exact name.
func BuildPodPattern(w Workload) PodPattern {
	var alternatives []string
	uncoveredPods, isComplete := slices.Clone(w.Pods), true
	rules := ruleCache{workload: &w, byOwner: map[workload.Ref][]namingRule{}}
	for len(uncoveredPods) > 0 && len(alternatives) < maxExactNames {
		pod := uncoveredPods[0]
		rule, owner, isFound := rules.findRule(pod)
		if !isFound {
			alternatives, uncoveredPods, isComplete = append(alternatives, regexp.QuoteMeta(pod.Name)), uncoveredPods[1:], false
			continue
		}
		// A ReplicaSet or a Job is only one generation of its owner's pods.
		isComplete = isComplete && (owner == w.Target || owner.Kind != "ReplicaSet" && owner.Kind != "Job")
		alternatives = append(alternatives, rule.pattern)
		uncoveredPods = slices.DeleteFunc(uncoveredPods, func(pod Pod) bool { return rule.anchored.MatchString(pod.Name) })
	}
	return PodPattern{Regexp: strings.Join(alternatives, "|"), IsComplete: isComplete && len(uncoveredPods) == 0}
}

type namingRule struct {
	pattern  string
	anchored *regexp.Regexp
}

// ruleCache holds each owner's unambiguous rules.
type ruleCache struct {
	workload *Workload
	byOwner  map[workload.Ref][]namingRule
}

func (c *ruleCache) findRule(pod Pod) (_ namingRule, owner workload.Ref, isFound bool) {
	owners := pod.Owners
	if index := slices.Index(owners, c.workload.Target); index >= 0 {
		owners = owners[:index+1]
	}
	for _, owner := range slices.Backward(owners) {
		for _, rule := range c.listRules(owner) {
			if rule.anchored.MatchString(pod.Name) {
				return rule, owner, true
			}
		}
	}
	return namingRule{}, workload.Ref{}, false
}

func (c *ruleCache) listRules(owner workload.Ref) []namingRule {
	rules, isCached := c.byOwner[owner]
	if !isCached {
		var otherPodNames []string
		if c.workload.ListOtherPodNames != nil {
			otherPodNames = c.workload.ListOtherPodNames(owner.Name)
		}
		for _, suffix := range listSuffixPatterns(owner, c.workload.Exists) {
			pattern := regexp.QuoteMeta(owner.Name) + suffix
			// A name that is not valid UTF-8 does not compile.
			anchored, err := regexp.Compile("^" + pattern + "$")
			if suffix != "" && err == nil && !slices.ContainsFunc(otherPodNames, anchored.MatchString) {
				rules = append(rules, namingRule{pattern, anchored})
			}
		}
		c.byOwner[owner] = rules
	}
	return rules
}

// listSuffixPatterns returns the patterns that may follow the name of owner in the names of its pods. A pattern is empty
// if it would be ambiguous. A custom kind may imitate a Deployment, a StatefulSet or a ReplicaSet.
func listSuffixPatterns(owner workload.Ref, exists func(workload.Ref) bool) []string {
	// maxSuffixLength is the part of generateName that follows the name.
	maxSuffixLength := names.MaxGeneratedNameLength - len(owner.Name)
	ordinal := fmt.Sprintf("-(?:0|[1-9][0-9]{0,%d})", maxIndexLength-1)
	// exists may start a watch, so it is called only for the kinds that need it.
	buildPlainSuffix := func() string {
		if hasNamesake(owner, exists) {
			return ""
		}
		return buildGeneratedSuffix(maxSuffixLength, []string{"-"})
	}
	switch owner.GroupKind().String() {
	case "Deployment.apps":
		return []string{buildDeploymentSuffix(maxSuffixLength)}
	case "StatefulSet.apps":
		return []string{ordinal}
	case "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController":
		return []string{buildPlainSuffix()}
	case "Job.batch":
		return []string{buildPlainSuffix(), buildIndexedSuffix(nil, maxSuffixLength)}
	case "CronJob.batch":
		// A Job's name ends in its scheduled time in Unix minutes. Until 2046, the first digit is no hashCharacter.
		infix := append([]string{"-", "[1-3]"}, slices.Repeat([]string{"[0-9]"}, 7)...)
		return []string{buildGeneratedSuffix(maxSuffixLength, append(infix, "-")), buildIndexedSuffix(infix, maxSuffixLength)}
	}
	return []string{buildDeploymentSuffix(maxSuffixLength), ordinal, buildPlainSuffix()}
}

// hasNamesake reports whether a workload of another kind generates the same pod names as owner, even if it has no pod now.
func hasNamesake(owner workload.Ref, exists func(workload.Ref) bool) bool {
	return slices.ContainsFunc([]workload.Ref{
		{Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "ReplicaSet"}, {Group: "batch", Kind: "Job"}, {Kind: "ReplicationController"},
	}, func(other workload.Ref) bool {
		other.Namespace, other.Name = owner.Namespace, owner.Name
		return other != owner && exists(other)
	})
}

func buildDeploymentSuffix(maxLength int) string {
	var infixes [][]string
	for hashLength := minHashLength; hashLength <= maxHashLength; hashLength++ {
		infix := slices.Concat([]string{"-"}, slices.Repeat([]string{hashCharacter}, hashLength), []string{"-"})
		infixes = append(infixes, infix)
	}
	return buildGeneratedSuffix(maxLength, infixes...)
}

// buildGeneratedSuffix returns the pattern of any of infixes, truncated to maxLength, and followed by randomSuffix.
func buildGeneratedSuffix(maxLength int, infixes ...[]string) string {
	var prefixes []string
	for _, infix := range infixes {
		prefix, isUnambiguous := truncateInfix(infix, maxLength)
		if !isUnambiguous {
			return ""
		}
		prefixes = append(prefixes, prefix)
	}
	return joinPrefixes(prefixes)
}

// buildIndexedSuffix is for an indexed Job, whose controller truncates the Job's name and keeps "-<index>-".
func buildIndexedSuffix(infix []string, maxLength int) string {
	var prefixes []string
	for indexLength := 1; indexLength <= maxIndexLength; indexLength++ {
		prefix, isUnambiguous := truncateInfix(infix, maxLength-indexLength-len("--"))
		if !isUnambiguous {
			return ""
		}
		prefixes = append(prefixes, fmt.Sprintf("%s-[0-9]{%d}-", prefix, indexLength))
	}
	return joinPrefixes(prefixes)
}

// truncateInfix joins the patterns of the first maxLength characters of infix. The result is ambiguous if a workload
// with a longer name could be truncated to it.
func truncateInfix(infix []string, maxLength int) (pattern string, isUnambiguous bool) {
	if maxLength < minInfixLength && maxLength <= len(infix) {
		return "", false
	}
	return strings.Join(infix[:min(len(infix), maxLength)], ""), true
}

// joinPrefixes returns the pattern of any of prefixes followed by randomSuffix.
func joinPrefixes(prefixes []string) string {
	return "(?:" + strings.Join(slices.Compact(prefixes), "|") + ")" + randomSuffix
}
