package top

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// ListSortKeys returns the valid --sort-by values for subject.
func ListSortKeys(subject Subject) []string {
	if subject == Nodes {
		return []string{"name", "cpu", "memory", "cpu/allocatable", "memory/allocatable"}
	}
	return []string{"name", "cpu", "memory", "cpu/request", "memory/request", "cpu/limit", "memory/limit"}
}

// sortRows sorts rows in descending order of o.SortBy, or in ascending order of rowID for "name" and for ties.
// o.IsReversed inverts the order of o.SortBy. Missing values are last in both orders.
func (o Options) sortRows(rows []*row) {
	direction := 1
	if o.IsReversed {
		direction = -1
	}
	field, baseName, _ := strings.Cut(cmp.Or(o.SortBy, "name"), "/")
	if field == "name" {
		slices.SortFunc(rows, func(a, b *row) int { return direction * compareIDs(a.id, b.id) })
		return
	}
	kind := resources.CPU
	if field == "memory" {
		kind = resources.Memory
	}
	getSortValue := func(r *row) float64 {
		base := resources.Amounts{1, 1}
		switch baseName {
		case "request":
			base = r.resources.request
		case "limit":
			base = r.resources.limit
		case "allocatable":
			base = r.allocatable
		}
		if ratio, ok := r.computeUsageRatio(kind, base); ok {
			return float64(direction) * ratio
		}
		return math.Inf(-1)
	}
	slices.SortFunc(rows, func(a, b *row) int {
		if order := cmp.Compare(getSortValue(b), getSortValue(a)); order != 0 {
			return order
		}
		return compareIDs(a.id, b.id)
	})
}

func compareIDs(a, b rowID) int {
	return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.kind, b.kind),
		strings.Compare(a.name, b.name), strings.Compare(a.container, b.container))
}
