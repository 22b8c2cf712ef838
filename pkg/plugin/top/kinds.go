package top

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Subject is the singular, lowercase name of the object type to list.
type Subject string

// Subjects with their own row logic. Every other subject is one kind of workload.
const (
	Pods       Subject = "pod"
	Nodes      Subject = "node"
	Namespaces Subject = "namespace"
	Workloads  Subject = "workload"

	deployments Subject = "deployment"
	cronJobs    Subject = "cronjob"
)

type subjectInfo struct {
	subject          Subject
	shortName, group string
}

// subjectInfos has kubectl's short names, so that parsing needs no API discovery.
var subjectInfos = []subjectInfo{
	{Pods, "po", ""},
	{Nodes, "no", ""},
	{Namespaces, "ns", ""},
	{Workloads, "", ""},
	{deployments, "deploy", "apps"},
	{"statefulset", "sts", "apps"},
	{"daemonset", "ds", "apps"},
	{"replicaset", "rs", "apps"},
	{"job", "", "batch"},
	{cronJobs, "cj", "batch"},
	{"replicationcontroller", "rc", ""},
}

// ListSubjects returns the plural name of every subject.
func ListSubjects() []string {
	names := make([]string, len(subjectInfos))
	for i, info := range subjectInfos {
		names[i] = string(info.subject) + "s"
	}
	return names
}

// ParseSubject accepts a singular, plural or short name in any case, optionally qualified as in "deployments.v1.apps".
func ParseSubject(text string) (Subject, error) {
	name, qualifier, _ := strings.Cut(strings.ToLower(text), ".")
	for _, info := range subjectInfos {
		names := []string{string(info.subject), string(info.subject) + "s", info.shortName}
		if name != "" && slices.Contains(names, name) && slices.Contains([]string{"", info.group, "v1." + info.group}, qualifier) {
			return info.subject, nil
		}
	}
	return "", fmt.Errorf("top cannot show %q; use one of %s", text, strings.Join(ListSubjects(), ", "))
}

// getInfo returns the zero value for a kind that is not in subjectInfos.
func (s Subject) getInfo() subjectInfo {
	if i := slices.IndexFunc(subjectInfos, func(info subjectInfo) bool { return info.subject == s }); i >= 0 {
		return subjectInfos[i]
	}
	return subjectInfo{}
}

// GetResource returns the API resource of s, and false for Workloads, which has none.
func (s Subject) GetResource() (schema.GroupVersionResource, bool) {
	return schema.GroupVersionResource{Group: s.getInfo().group, Version: "v1", Resource: string(s) + "s"}, s != Workloads
}

// IsNamespaced reports whether the objects of s belong to a namespace.
func (s Subject) IsNamespaced() bool { return s != Nodes && s != Namespaces }

// isPodGroup reports whether each row of s is a sum over pods.
func (s Subject) isPodGroup() bool { return s != Pods && s != Nodes }

// matchesKind reports whether kind, as spelled in an owner reference, is s.
func (s Subject) matchesKind(kind string) bool { return strings.EqualFold(string(s), kind) }
