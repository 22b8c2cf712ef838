package forecast

import (
	"slices"
	"sync"
	"time"
	_ "time/tzdata" // The image has no zone database.
)

const (
	stepsPerHour = int64(time.Hour / Step)
	stepsPerDay  = 24 * stepsPerHour
	// A prediction needs minCycles earlier cycles, and uses at most maxCycles.
	minCycles = 2
	maxCycles = 7
)

// pattern is a period with which demand may recur.
type pattern struct {
	name   string
	period int64
	// replaySteps is the recent history on which the pattern is judged.
	replaySteps int64
}

var patterns = []pattern{{"Hourly", stepsPerHour, stepsPerDay}, {"Daily", stepsPerDay, 7 * stepsPerDay}, {"Weekly", 7 * stepsPerDay, 7 * stepsPerDay}}

// clockChange is a daylight saving transition. From index on, the clock is ahead by another shift steps.
type clockChange struct{ index, shift int64 }

// listCommonZones returns one zone for each of the transition dates that most users of daylight saving time have.
var listCommonZones = sync.OnceValue(func() (zones []*time.Location) {
	for _, name := range []string{"America/New_York", "Europe/Berlin", "Australia/Sydney"} {
		if zone, err := time.LoadLocation(name); err == nil {
			zones = append(zones, zone)
		}
	}
	return zones
})

func listClockChanges(zones []*time.Location, start, end time.Time) (changes []clockChange) {
	for _, zone := range zones {
		for t := start.In(zone); ; {
			_, next := t.ZoneBounds()
			if next.IsZero() || next.After(end) || !next.After(t) {
				break
			}
			_, offsetBefore := t.Zone()
			_, offsetAfter := next.Zone()
			changes, t = append(changes, clockChange{toIndex(next), int64(offsetAfter-offsetBefore) / int64(Step/time.Second)}), next
		}
	}
	return changes
}

// predictor predicts demand from the same time in earlier cycles of a pattern.
type predictor struct {
	series  *series
	changes []clockChange
	// isZoneKnown is false if the load may follow any of changes, or none.
	isZoneKnown bool
}

// predictLevel returns the highest demand from step index to index+leadSteps, as the lower median of the earlier cycles.
// One spike or outage therefore does not raise it, and from three cycles on does not lower it. It may be gapLevel.
func (p *predictor) predictLevel(pattern pattern, index, leadSteps int64) level {
	var buffer [maxCycles]level
	levels := buffer[:0]
	for past := index - pattern.period; past >= max(index-maxCycles*pattern.period, p.series.startIndex-leadSteps); past -= pattern.period {
		if l := p.findPastLevel(pattern, index, past, leadSteps); l != gapLevel {
			levels = append(levels, l)
		}
	}
	if len(levels) < minCycles {
		return gapLevel
	}
	slices.Sort(levels)
	return levels[(len(levels)-1)/2]
}

// findPastLevel reads the cycle that starts at past, by the clock that the load may follow. It reads no step from index
// on, so that a replay cannot see what it predicts.
func (p *predictor) findPastLevel(pattern pattern, index, past, leadSteps int64) level {
	readFrom := func(first int64) level { return p.series.findMaxLevel(first, min(first+leadSteps, index-1)) }
	highest := readFrom(past)
	for _, change := range p.changes {
		if pattern.period > stepsPerHour && past < change.index && change.index <= index {
			if shifted := readFrom(past + change.shift); p.isZoneKnown || shifted > highest {
				highest = shifted
			}
		}
	}
	return highest
}
