package top

import "slices"

// sumRows returns a row with id that adds up the members that have usage. Including the requests of the others, such as
// pending pods, would understate utilization. If no member has usage, it adds up the requests and limits of all.
func sumRows(id rowID, members []*row) *row {
	sum := &row{id: id, memberCount: len(members)}
	for _, member := range members {
		sum.podCount += member.podCount
		sum.measuredPodCount += member.measuredPodCount
	}
	if measured := slices.DeleteFunc(slices.Clone(members), func(r *row) bool { return !r.hasUsage }); len(measured) > 0 {
		members, sum.measuredMemberCount, sum.hasUsage = measured, len(measured), true
	}
	memberResources, memberSwap := make([]requestsAndLimits, len(members)), make([]swapValues, len(members))
	for i, member := range members {
		memberResources[i], memberSwap[i] = member.resources, member.swap
		sum.usage.add(member.usage)
		addAmounts(&sum.allocatable, member.allocatable)
	}
	sum.resources, sum.swap = sumRequestsAndLimits(memberResources), sumSwap(memberSwap)
	return sum
}

// buildTotalRow returns the row of --sum.
func buildTotalRow(subject Subject, rows []*row) *row {
	total := sumRows(rowID{isTotal: true}, rows)
	if subject == Nodes {
		// A node's limit is the sum of the limits that are set, so a node without any does not unset the total.
		clear(total.resources.limit[:])
		for _, r := range rows {
			if r.hasUsage == total.hasUsage {
				addAmounts(&total.resources.limit, r.resources.limit)
			}
		}
	}
	return total
}

// sumSwap adds up members. Usage is unknown if that of any member is, and capacity if any member uses swap without one.
func sumSwap(members []swapValues) swapValues {
	sum := swapValues{hasUsage: len(members) > 0}
	isCapacityKnown := true
	for _, member := range members {
		sum.usage += member.usage
		sum.capacity += member.capacity
		sum.hasUsage = sum.hasUsage && member.hasUsage
		isCapacityKnown = isCapacityKnown && (member.capacity > 0 || member.usage == 0)
	}
	if !sum.hasUsage {
		sum.usage = 0
	}
	if !isCapacityKnown {
		sum.capacity = 0
	}
	return sum
}
