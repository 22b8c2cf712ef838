package store

import (
	"testing"
	"time"
)

func TestVersionIssuerRecognizesOnlyItsOwnVersions(t *testing.T) {
	// Any two of 10,000 issuers have the same clock. One collision has a probability of 1 in 10,000, and two
	// have 1 in 200 million. A three-digit issuer ID would give 10.
	now, collisionCount := time.Now(), 0
	for range 10_000 {
		var first, second versionIssuer
		own, foreign := first.issue(now), second.issue(now)
		if !first.hasIssued(own) {
			t.Fatalf("the issuer does not recognize its version %d", own)
		}
		if first.hasIssued(foreign) {
			collisionCount++
		}
	}
	if collisionCount > 1 {
		t.Errorf("%d versions of another issuer were recognized", collisionCount)
	}
}

func TestVersionIssuerFollowsTheClockInOrderWithBoundedMemory(t *testing.T) {
	var issuer versionIssuer
	var previous Version
	now := time.Now()
	for step := range 100_000 {
		now = now.Add(time.Duration(step%7) * 3 * time.Millisecond)
		v := issuer.issue(now)
		if age := now.Sub(v.Time()); v <= previous || age < -time.Microsecond || age > 2*versionRangeDuration {
			t.Fatalf("version %d follows %d and is %s old", v, previous, age)
		}
		previous = v
	}
	if maxRanges := int(versionRetention/versionRangeDuration) + 1; len(issuer.ranges) > maxRanges {
		t.Errorf("%d ranges are kept, expected at most %d", len(issuer.ranges), maxRanges)
	}
	if v := issuer.issue(now.Add(-time.Hour)); v <= previous {
		t.Errorf("version %d follows %d after the clock stepped back", v, previous)
	}
}
