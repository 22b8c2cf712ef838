package top

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// rowID identifies a row across snapshots.
type rowID struct {
	namespace, kind, name, container string
	isTotal                          bool
}

// row is a pod, node, workload or namespace, a container of a pod or workload, or the total.
type row struct {
	id          rowID
	resources   requestsAndLimits
	node        string
	allocatable resources.Amounts
	// usage is valid only if hasUsage is true.
	usage    usageValues
	hasUsage bool
	swap     swapValues
	// podCount is the number of pods of a node, workload or namespace. measuredPodCount is the number included in the
	// sums of a workload or namespace.
	podCount, measuredPodCount int
	// memberCount is the number of rows passed to sumRows, and measuredMemberCount the number of those with usage.
	memberCount, measuredMemberCount int
}

func (v *view) buildRows() (rows []*row) {
	switch v.options.Subject {
	case Nodes:
		rows = v.buildNodeRows()
	case Pods:
		for k, p := range v.pods {
			rows = append(rows, v.buildPodRows(k, p)...)
		}
	default:
		rows = v.buildGroupRows()
	}
	if !v.options.ShowSwap {
		for _, r := range rows {
			r.swap = swapValues{} // Otherwise a change of swap would print an identical table.
		}
	}
	return rows
}

// buildPodRows returns the row of one pod or, with ShowContainers, the rows of its containers.
func (v *view) buildPodRows(k objectKey, p podRecord) []*row {
	sample, hasUsage := v.usage[k]
	podRow := row{id: rowID{namespace: k.Namespace, name: k.Name}, node: p.node}
	if v.options.ShowContainers {
		return buildContainerRows(podRow, p, sample)
	}
	podRow.resources, podRow.usage, podRow.swap, podRow.hasUsage = p.resources, sample.usage, sample.swap, hasUsage
	return []*row{&podRow}
}

// buildContainerRows returns one row per container of p or of sample. Ephemeral containers appear only in sample.
func buildContainerRows(podRow row, p podRecord, sample usageSample) []*row {
	var rows []*row
	getOrCreateRow := func(name string) *row {
		if i := slices.IndexFunc(rows, func(r *row) bool { return r.id.container == name }); i >= 0 {
			return rows[i]
		}
		r := podRow
		r.id.container = name
		rows = append(rows, &r)
		return &r
	}
	for i, name := range p.containerNames {
		getOrCreateRow(name).resources = p.containerResources[i]
	}
	for _, c := range sample.containers {
		r := getOrCreateRow(c.name)
		r.usage, r.swap, r.hasUsage = c.usage, c.swap, true
	}
	return rows
}

func (v *view) buildNodeRows() []*row {
	rows, byName := make([]*row, 0, len(v.nodes)), map[string]*row{}
	for k, node := range v.nodes {
		sample, hasUsage := v.usage[k]
		sample.swap.capacity = node.swapCapacity
		byName[k.Name] = &row{id: rowID{name: k.Name}, allocatable: node.allocatable, usage: sample.usage, swap: sample.swap, hasUsage: hasUsage}
		rows = append(rows, byName[k.Name])
	}
	for _, p := range v.pods {
		if r := byName[p.node]; r != nil {
			r.podCount++
			r.resources.request = r.resources.request.Add(p.resources.request)
			r.resources.limit = r.resources.limit.Add(p.resources.limit)
		}
	}
	return rows
}

// buildGroupRows returns one row per namespace or workload or, with ShowContainers, per container name of a workload.
func (v *view) buildGroupRows() []*row {
	membersByGroup := map[rowID][]*row{}
	for k, p := range v.pods {
		id, isSelected := v.findGroup(k, p)
		if !isSelected {
			continue
		}
		for _, member := range v.buildPodRows(k, p) {
			id.container = member.id.container
			membersByGroup[id] = append(membersByGroup[id], member)
		}
	}
	rows := make([]*row, 0, len(membersByGroup))
	for id, members := range membersByGroup {
		r := sumRows(id, members)
		r.podCount, r.measuredPodCount = r.memberCount, r.measuredMemberCount
		rows = append(rows, r)
	}
	return rows
}

// findGroup returns the ID of the namespace or workload of pod p, and whether the options select it.
func (v *view) findGroup(k objectKey, p podRecord) (id rowID, isSelected bool) {
	o := v.options
	if o.Subject == Namespaces {
		return rowID{name: k.Namespace}, true
	}
	// A map is empty unless the subject needs it, so "top jobs" stops at a Job that a CronJob owns.
	var parent owner
	switch ownerKey := (objectKey{Namespace: k.Namespace, Name: p.owner.name}); p.owner.kind {
	case "ReplicaSet":
		parent = v.replicaSets[ownerKey]
	case "Job":
		parent = v.jobs[ownerKey]
	}
	root := cmp.Or(parent, p.owner, owner{"Pod", k.Name})
	id = rowID{namespace: k.Namespace, kind: root.kind, name: root.name}
	return id, (o.Subject == Workloads || o.Subject.matchesKind(id.kind)) && id.matchesName(o.Name)
}

// matchesName reports whether the workload id matches pattern, which is empty, NAME or KIND/NAME.
func (id rowID) matchesName(pattern string) bool {
	kind, name, hasKind := strings.Cut(pattern, "/")
	if !hasKind {
		return pattern == "" || pattern == id.name
	}
	// A kind that ParseSubject rejects may be a custom resource.
	subject, _ := ParseSubject(kind)
	return strings.EqualFold(name, id.name) && cmp.Or(subject, Subject(kind)).matchesKind(id.kind)
}

// computeUsageRatio returns usage divided by base for kind, and false if either is missing.
func (r *row) computeUsageRatio(kind resources.Kind, base resources.Amounts) (float64, bool) {
	if !r.hasUsage || base[kind] == 0 {
		return 0, false
	}
	return r.usage[kind] / convertToUsageUnit(base, kind), true
}
