// Package schedule reports whether a recurring time window is open. It is stateless, so the result is the same
// after a restart. A Window is safe for concurrent use.
//
// At a daylight saving transition, a skipped start time is delayed by the size of the transition, and a repeated
// start time applies only on its first occurrence. An expression that matches every hour follows elapsed time
// instead.
package schedule

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone database.

	"github.com/robfig/cron/v3"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
)

const (
	allHoursMask = 1<<24 - 1
	// maxOffsetChange bounds the change of a zone's UTC offset at one transition.
	maxOffsetChange = 3 * time.Hour
)

// Window is a period that opens whenever a cron expression matches.
type Window struct {
	cronSchedule *cron.SpecSchedule // Evaluated in UTC, which represents the wall clock of zone.
	zone         *time.Location
	duration     time.Duration
}

// Parse parses a five-field cron expression, an IANA time zone and a duration. If zone is empty, it is that of the
// expression's CRON_TZ= prefix, or UTC.
func Parse(expression, zone, durationText string) (*Window, error) {
	prefixZone, fields := cutZonePrefix(strings.TrimSpace(expression))
	cronSchedule, err := parseCron(fields)
	if err != nil {
		return nil, fmt.Errorf("cron %q: %w", expression, err)
	}
	if zone = cmp.Or(strings.TrimSpace(zone), prefixZone); prefixZone != "" && prefixZone != zone {
		return nil, fmt.Errorf("cron %q contradicts timeZone %q", expression, zone)
	}
	location, err := time.LoadLocation(zone)
	if err != nil || location == time.Local {
		return nil, fmt.Errorf("timeZone %q is not an IANA zone such as Europe/Paris", zone)
	}
	parsedDuration, err := duration.Parse(durationText)
	if err != nil || parsedDuration <= 0 {
		return nil, fmt.Errorf("duration %q is not a positive duration such as 2h30m or 1d", durationText)
	}
	return &Window{cronSchedule: cronSchedule, zone: location, duration: parsedDuration}, nil
}

// IsOpen reports whether a window opened at or before now and has not yet closed.
func (w *Window) IsOpen(now time.Time) bool {
	minStartTime := now.Add(-w.duration)
	maxWallTime := w.toWallClock(now).Add(maxOffsetChange)
	wallTime := w.cronSchedule.Next(w.toWallClock(minStartTime).Add(-maxOffsetChange))
	for ; !wallTime.IsZero() && !wallTime.After(maxWallTime); wallTime = w.cronSchedule.Next(wallTime) {
		for _, start := range w.resolveWallClock(wallTime) {
			if start.After(minStartTime) && !start.After(now) {
				return true
			}
		}
	}
	return false
}

func (w *Window) getUTCOffset(timestamp time.Time) time.Duration {
	_, seconds := timestamp.In(w.zone).Zone()
	return time.Duration(seconds) * time.Second
}

func (w *Window) toWallClock(timestamp time.Time) time.Time {
	return timestamp.UTC().Add(w.getUTCOffset(timestamp))
}

// resolveWallClock returns the absolute start times for wallTime.
func (w *Window) resolveWallClock(wallTime time.Time) []time.Time {
	// UTC offsets are under 24 hours, so these use the offsets before and after any nearby transition.
	withOldOffset := wallTime.Add(-w.getUTCOffset(wallTime.Add(-24 * time.Hour)))
	withNewOffset := wallTime.Add(-w.getUTCOffset(wallTime.Add(24 * time.Hour)))
	switch {
	case !w.toWallClock(withNewOffset).Equal(wallTime): // Before a transition, or skipped by it.
		return []time.Time{withOldOffset}
	case !w.toWallClock(withOldOffset).Equal(wallTime): // After a transition.
		return []time.Time{withNewOffset}
	case w.cronSchedule.Hour&allHoursMask == allHoursMask:
		return []time.Time{withOldOffset, withNewOffset}
	default:
		return []time.Time{withOldOffset}
	}
}
