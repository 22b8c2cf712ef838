package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// kindsByShortName holds the kubectl short names of autoscalers and of common targets.
var kindsByShortName = map[string]string{
	"ha": string(KindHorizontalAutoscaler), "hpa": string(KindHPA), "vpa": string(KindVPA),
	"deploy": "Deployment", "sts": "StatefulSet", "rs": "ReplicaSet", "rc": "ReplicationController",
	"ds": "DaemonSet", "cj": "CronJob", "ro": "Rollout",
}

// FindAutoscalers returns the autoscalers that match query, which is NAME or KIND/NAME of an autoscaler or of a target.
// A match by target is omitted if NAME is also the name of another target's autoscaler in that namespace. namespace
// is the scope of autoscalers, for the error that reports no match.
func FindAutoscalers(autoscalers []Autoscaler, query, namespace string) ([]Autoscaler, error) {
	kind, name, hasKind := strings.Cut(query, "/")
	if !hasKind {
		name = kind
	}
	// As in kubectl, kind may be plural, a short name, or qualified by its API group.
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	kind = strings.ToLower(cmp.Or(kindsByShortName[kind], kind))
	matchesKind := func(fullKind string) bool {
		return !hasKind || kind != "" && strings.HasPrefix(strings.ToLower(fullKind)+"s", kind)
	}
	matchesName := func(a Autoscaler) bool { return a.Metadata.Name == name && matchesKind(string(a.Kind)) }
	namespacesWithName, targetsWithName := map[string]bool{}, map[TargetKey]bool{}
	for _, a := range autoscalers {
		if matchesName(a) {
			namespacesWithName[a.Metadata.Namespace], targetsWithName[a.TargetKey()] = true, true
		}
	}
	matches := Filter(autoscalers, func(a Autoscaler) bool {
		return matchesName(a) || a.Target.Name == name && matchesKind(a.Target.Kind) && (!namespacesWithName[a.Metadata.Namespace] || targetsWithName[a.TargetKey()])
	})
	switch {
	case len(matches) > 0:
		return matches, nil
	case namespace == "":
		return nil, fmt.Errorf("no autoscaler %q in any namespace", query)
	case len(autoscalers) == 0:
		return nil, fmt.Errorf("no autoscaler %q: namespace %s has none", query, namespace)
	}
	return nil, fmt.Errorf("no autoscaler %q in namespace %s, which has %s", query, namespace, terminal.JoinTruncated(FormatNames(autoscalers), len(autoscalers)))
}

// Filter returns a new slice of the autoscalers that satisfy isIncluded.
func Filter(autoscalers []Autoscaler, isIncluded func(Autoscaler) bool) []Autoscaler {
	return slices.DeleteFunc(slices.Clone(autoscalers), func(a Autoscaler) bool { return !isIncluded(a) })
}

// TargetKey identifies a target in the cluster.
type TargetKey struct{ Namespace, Name string }

// TargetKey returns the key of the autoscaler's target.
func (a Autoscaler) TargetKey() TargetKey { return TargetKey{a.Metadata.Namespace, a.TargetName()} }

// TargetIndex groups autoscalers by target.
type TargetIndex map[TargetKey][]Autoscaler

// NewTargetIndex indexes autoscalers, and preserves their order within a target.
func NewTargetIndex(autoscalers []Autoscaler) TargetIndex {
	index := TargetIndex{}
	for _, a := range autoscalers {
		index[a.TargetKey()] = append(index[a.TargetKey()], a)
	}
	return index
}

// ListActivePeers returns the other active autoscalers that scale a's target in the same dimension, horizontal or
// vertical. If a is active too, they conflict with it.
func (index TargetIndex) ListActivePeers(a Autoscaler) []Autoscaler {
	return Filter(index[a.TargetKey()], func(peer Autoscaler) bool {
		return peer.String() != a.String() && peer.IsActive() && peer.IsHorizontal() == a.IsHorizontal()
	})
}

// FormatScope describes namespace, where empty means all namespaces.
func FormatScope(namespace string) string {
	if namespace == "" {
		return "all namespaces"
	}
	return "namespace " + namespace
}

// FormatForbiddenKind describes an element of the forbiddenKinds that ListAutoscalers returns for namespace.
func FormatForbiddenKind(kind Kind, namespace string) string {
	return fmt.Sprintf("You do not have permission to list %ss in %s.", kind, FormatScope(namespace))
}
