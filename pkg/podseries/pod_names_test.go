package podseries

import (
	"fmt"
	mathrand "math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

func newRef(kind, name string) workload.Ref {
	groups := map[string]string{"Job": "batch", "CronJob": "batch", "ReplicationController": "", "Rollout": "example.com"}
	group, isListed := groups[kind]
	if !isListed {
		group = "apps"
	}
	return workload.Ref{Namespace: "shop", Group: group, Kind: kind, Name: name}
}

// generatePod names a pod of the named workload as kube-controller-manager does. kind may have the prefix "Indexed".
func generatePod(random *mathrand.Rand, kind, name string) Pod {
	kind, isIndexed := strings.CutPrefix(kind, "Indexed")
	owners := []workload.Ref{newRef(kind, name)}
	switch kind {
	case "StatefulSet":
		return Pod{fmt.Sprintf("%s-%d", name, random.IntN(2000)), owners}
	case "Deployment", "Rollout":
		hash := rand.SafeEncodeString(fmt.Sprint(max(random.Uint32()>>random.IntN(12), 100_000)))
		owners = slices.Insert(owners, 0, newRef("ReplicaSet", name+"-"+hash))
	case "CronJob":
		owners = slices.Insert(owners, 0, newRef("Job", fmt.Sprintf("%s-%d", name, 29_000_000+random.IntN(2_000_000))))
	}
	prefix, separator := owners[0].Name, "-"
	if isIndexed {
		separator = fmt.Sprintf("-%d-", random.IntN(120))
		prefix = prefix[:min(len(prefix), names.MaxGeneratedNameLength-len(separator))]
	}
	return Pod{names.SimpleNameGenerator.GenerateName(prefix + separator), owners}
}

func buildMatcher(w Workload, existing ...workload.Ref) (matches func(string) bool, isComplete bool) {
	w.Exists = func(ref workload.Ref) bool { return slices.Contains(existing, ref) }
	pattern := BuildPodPattern(w)
	return regexp.MustCompile("^(?:" + pattern.Regexp + ")$").MatchString, pattern.IsComplete
}

func TestBuildPodPatternMatchesPastPodsAndNoOtherWorkload(t *testing.T) {
	// Kinds with one number name their pods alike, which only the cluster's current objects can resolve.
	schemes := map[string]int{"Deployment": 1, "Rollout": 1, "StatefulSet": 2, "DaemonSet": 3, "ReplicationController": 3, "Job": 3, "IndexedJob": 4, "CronJob": 5, "IndexedCronJob": 6}
	maxCompleteLengths := map[int]int{1: 53, 2: 70, 3: 56, 4: 51, 5: 52, 6: 47}
	for kind, scheme := range schemes {
		random := mathrand.New(mathrand.NewPCG(1, uint64(scheme)))
		for _, length := range []int{3, 46, 47, 48, 49, 50, 51, 52, 53, 54, 56, 57, 58, 70} {
			name := "w." + strings.Repeat("b", length-2)
			pod := generatePod(random, kind, name)
			matches, isComplete := buildMatcher(Workload{Target: pod.Owners[len(pod.Owners)-1], Pods: []Pod{pod}})
			if !matches(pod.Name) || length <= maxCompleteLengths[scheme] && !isComplete {
				t.Errorf("%s %s: matches the current pod %s: %t, complete: %t", kind, name, pod.Name, matches(pod.Name), isComplete)
			}
			for range 10 {
				if past := generatePod(random, kind, name).Name; isComplete && !matches(past) {
					t.Errorf("%s %s does not match its pod %s", kind, name, past)
				}
				for otherKind, otherScheme := range schemes {
					for _, otherName := range []string{name, name + "-api", name + "-db", name + "-1", name + "b", "x" + name, "wx" + name[2:]} {
						// The plain names of web-1 are those of the indexed Job web.
						isInherentlyAmbiguous := otherName == name && otherScheme == scheme || strings.HasPrefix(kind, "Indexed") && otherName == name+"-1"
						if other := generatePod(random, otherKind, otherName).Name; !isInherentlyAmbiguous && other != pod.Name && matches(other) {
							t.Errorf("%s %s matches the pod %s of %s %s", kind, name, other, otherKind, otherName)
						}
					}
				}
			}
		}
	}
}

func TestBuildPodPatternNarrowsWhenNamesCollide(t *testing.T) {
	deployment, daemonSet, job := newRef("Deployment", "web"), newRef("DaemonSet", "web"), newRef("Job", "web")
	deploymentPod := Pod{"web-5d4f8b7c69-bbbbb", []workload.Ref{newRef("ReplicaSet", "web-5d4f8b7c69"), deployment}}
	for name, testCase := range map[string]struct {
		pod                          Pod
		otherPodName                 string
		existing                     workload.Ref
		expectedMatch, expectedOther string
	}{
		"Rollout of the same name": {deploymentPod, "web-777777777-ccccc", workload.Ref{}, "web-5d4f8b7c69-zzzzz", "web-777777777-zzzzz"},
		"Job with pods":            {Pod{"web-bbbbb", []workload.Ref{daemonSet}}, "web-ccccc", workload.Ref{}, "web-bbbbb", "web-zzzzz"},
		"Job without pods":         {Pod{"web-bbbbb", []workload.Ref{daemonSet}}, "", job, "web-bbbbb", "web-zzzzz"},
		"DaemonSet web-1":          {Pod{"web-0-bbbbb", []workload.Ref{job}}, "web-1-ccccc", workload.Ref{}, "web-0-bbbbb", "web-1-zzzzz"},
		"bare pod":                 {Pod{"web-0", []workload.Ref{newRef("StatefulSet", "web")}}, "web-1", workload.Ref{}, "web-0", "web-1"},
		"adopted pod":              {Pod{"a.b", []workload.Ref{daemonSet}}, "", workload.Ref{}, "a.b", "axb"},
	} {
		t.Run(name, func(t *testing.T) {
			w := Workload{Target: testCase.pod.Owners[len(testCase.pod.Owners)-1], Pods: []Pod{testCase.pod}}
			w.ListOtherPodNames = func(prefix string) []string {
				pods := inventory.New(inventory.Options{})
				for _, name := range []string{"a", testCase.otherPodName, "z"} {
					pods.SetPod(inventorytest.NewPod("shop", name, "node", time.Now(), "app"))
				}
				return ListPodNames(pods, "shop", prefix, func(*inventory.Pod) bool { return true })
			}
			matches, isComplete := buildMatcher(w, testCase.existing)
			if !matches(testCase.expectedMatch) || matches(testCase.expectedOther) || isComplete {
				t.Errorf("expected true, false, false; actual %t, %t, %t", matches(testCase.expectedMatch), matches(testCase.expectedOther), isComplete)
			}
		})
	}
}

func TestBuildPodPatternExcludesTheSiblingsOfAnOwnedTarget(t *testing.T) {
	target := newRef("ReplicaSet", "web-5d4f8b7c69")
	matches, isComplete := buildMatcher(Workload{Target: target, Pods: []Pod{{"web-5d4f8b7c69-bbbbb", []workload.Ref{target, newRef("Deployment", "web")}}}})
	if !matches("web-5d4f8b7c69-zzzzz") || matches("web-777777777-zzzzz") || !isComplete {
		t.Error("expected a complete pattern of the ReplicaSet's pods only")
	}
}
