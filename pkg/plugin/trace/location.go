package trace

import (
	"fmt"
	"slices"
	"time"
)

// applyLocation replaces each wall-clock time for which isLocal is set with its instant in location. Where a
// daylight-saving change repeats an hour, the order of the rows selects the instant.
func applyLocation(times []time.Time, isLocal []bool, cells []cell, location *time.Location) error {
	if len(times) > 0 && times[0].After(times[len(times)-1]) {
		isLocal, cells = slices.Clone(isLocal), slices.Clone(cells)
		slices.Reverse(isLocal)
		slices.Reverse(cells)
		slices.Reverse(times)
		defer slices.Reverse(times)
	}
	var ambiguous *cell
	for i, wallTime := range times {
		if !isLocal[i] {
			continue
		}
		instants := listInstants(wallTime, location)
		if len(instants) == 0 {
			return cells[i].wrapError(fmt.Errorf("does not exist in %s, because a daylight-saving change skips it; check --time-zone", location))
		}
		times[i] = instants[0]
		if len(instants) > 1 {
			ambiguous = &cells[i]
			if i > 0 && !times[i].After(times[i-1]) {
				times[i] = instants[1]
			}
		}
	}
	if ambiguous != nil && !slices.IsSortedFunc(times, time.Time.Compare) {
		return ambiguous.wrapError(fmt.Errorf("is ambiguous: it occurs twice in %s, and the rows are not sorted; export Unix times or offsets", location))
	}
	return nil
}

// listInstants returns the instants at which the clock in location shows wallTime, in ascending order.
func listInstants(wallTime time.Time, location *time.Location) (instants []time.Time) {
	for _, neighbor := range []time.Time{wallTime.Add(-day), wallTime.Add(day)} {
		_, offset := neighbor.In(location).Zone()
		instant := wallTime.Add(-time.Duration(offset) * time.Second)
		if _, actualOffset := instant.In(location).Zone(); actualOffset == offset {
			instants = append(instants, instant)
		}
	}
	return slices.CompactFunc(instants, time.Time.Equal)
}
