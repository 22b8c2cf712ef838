package store

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// versionRangeDuration is how long one range of consecutive versions is extended.
	versionRangeDuration = 100 * time.Millisecond
	// versionRetention is how long a store recognizes its own versions. It exceeds the age from which a watch may resume.
	versionRetention = 2 * time.Minute
)

// versionRange holds the versions from first to last, both included.
type versionRange struct {
	first, last Version
	startedAt   time.Time
}

// versionIssuer issues increasing versions and records which. An int64 has no bits left for a unique
// replica ID, so each range starts at a random nanosecond and a version is recognized by its exact value.
type versionIssuer struct {
	ranges []versionRange // oldest first
}

func (i *versionIssuer) issue(now time.Time) Version {
	var previous Version
	if len(i.ranges) > 0 {
		current := &i.ranges[len(i.ranges)-1]
		if now.Sub(current.startedAt) < versionRangeDuration {
			current.last++
			return current.last
		}
		previous = current.last
	}
	for len(i.ranges) > 0 && now.Sub(i.ranges[0].startedAt) > versionRetention {
		i.ranges = i.ranges[1:]
	}
	first := max(previous+1, Version(now.Add(-rand.N(versionRangeDuration)).UnixNano()))
	i.ranges = append(i.ranges, versionRange{first: first, last: first, startedAt: now})
	return first
}

func (i *versionIssuer) hasIssued(v Version) bool {
	return slices.ContainsFunc(i.ranges, func(r versionRange) bool { return r.first <= v && v <= r.last })
}

// HasIssued reports whether this store issued v within versionRetention.
func (s *Store) HasIssued(v Version) bool {
	s.publishMu.Lock()
	defer s.publishMu.Unlock()
	return s.versions.hasIssued(v)
}
