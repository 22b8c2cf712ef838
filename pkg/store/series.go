package store

import (
	"math"
	"time"
	"unique"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

const (
	// minWindow prevents millisecond timestamps and scheduler time slices from distorting a rate.
	minWindow = 2 * time.Second
	// maxRepeatDuration is how long a sample is served while a kubelet repeats it. Some distributions refresh samples only
	// every few minutes.
	maxRepeatDuration = 10 * time.Minute
)

// monoTime is the monotonic time since Store.epoch. Zero means unset.
type monoTime time.Duration

func (t monoTime) add(d time.Duration) monoTime       { return t + monoTime(d) }
func (t monoTime) sub(earlier monoTime) time.Duration { return time.Duration(t - earlier) }

// timing holds the durations derived from the resolution.
type timing struct {
	targetWindow           time.Duration // extra scrapes do not shrink a window below this
	maxAgeForStartBaseline time.Duration // up to this age, a container's first rate is measured from its start
	usageTTL               time.Duration
	repeatedSampleTTL      time.Duration
	// statisticsTimeout is how long a kubelet may omit a running container before that is reported as an error.
	statisticsTimeout time.Duration
}

func newTiming(resolution time.Duration) timing {
	usageTTL := max(time.Minute, 3*resolution)
	return timing{
		targetWindow:           max(minWindow, resolution*2/3),
		maxAgeForStartBaseline: max(20*time.Second, 2*resolution),
		usageTTL:               usageTTL,
		repeatedSampleTTL:      max(maxRepeatDuration, usageTTL),

		statisticsTimeout: max(30*time.Second, 2*resolution),
	}
}

// validationContext holds the inputs for validating a sample.
type validationContext struct {
	timing
	bounds
	now      monoTime
	wallTime inventory.Time // replaces a timestamp that the kubelet omitted
}

// point is a value of the CPU counter at a time on the node's clock. The zero value means unset.
type point struct {
	cpu float64
	at  inventory.Time
}

func (p point) isZero() bool { return p.at == 0 }

// series tracks the samples of one container, pod or node. It has 112 bytes, so that two fill a size class.
type series struct {
	name  unique.Handle[string] // of the container; empty for a node, and unset for a pod
	start inventory.Time        // identifies the instance; zero if the kubelet reports none
	// The rate is measured from base to last. nextBase lies between them, and replaces base once it is targetWindow old.
	base, nextBase, last point
	// unconfirmedPoint is inconsistent with last. The next sample determines whether it was an outlier or a counter reset.
	// It is nearly always nil.
	unconfirmedPoint  *point
	memory, swap      int64    // swap is NoSwap if not reported
	lastNewSampleAt   monoTime // time of the last valid sample that was not a repeat
	lastReportedAt    monoTime // time of the last sample, valid or not
	isLastSampleValid bool     // the sample at lastReportedAt was accepted
	isBaseAtStart     bool     // base is the container's start rather than a sample
	isBaselineInvalid bool     // last must not be used as a baseline
	isFromPreviousPod bool     // the instance was seen under an earlier pod of the same name
}

// isValidAt reports whether the scrape at scrapeAt, which must be the last, had an accepted sample of s. s may be nil.
func (s *series) isValidAt(scrapeAt monoTime) bool {
	return s != nil && s.isLastSampleValid && s.lastReportedAt == scrapeAt
}

// computeRate returns the CPU usage in nanocores, if there is one.
func (s *series) computeRate() (nanocores int64, ok bool) {
	window := s.last.at.Sub(s.base.at)
	if s.isBaselineInvalid || window < minWindow {
		return 0, false
	}
	return int64(math.Round((s.last.cpu - s.base.cpu) / window.Seconds() * 1e9)), true
}

// addSample adds sample to s, or returns why it is rejected. A zero in sample is rejected unless evidence, which may be nil,
// confirms it.
func (s *series) addSample(sample *Sample, evidence *podEvidence, validation *validationContext) DropReason {
	s.lastReportedAt, s.isLastSampleValid = validation.now, false
	if reason := validation.checkSample(sample); reason != accepted {
		return reason
	}
	if reason := s.checkZeros(sample, evidence); reason != accepted {
		return reason
	}
	p := point{sample.CPU, sample.At}
	if sample.Has&At == 0 {
		p.at = validation.wallTime
	}
	if start := validation.parseStartTime(sample); start != s.start || s.last.isZero() {
		isSameInstance := start == s.start || start == 0 && p.cpu >= s.last.cpu
		*s = series{name: s.name, start: start, lastReportedAt: s.lastReportedAt, isFromPreviousPod: s.isFromPreviousPod && isSameInstance}
		s.addFirstPoint(p, validation)
	} else if reason := s.addNextPoint(p, validation); reason != accepted {
		return reason
	}
	if sample.Memory == 0 && !s.isIdle() {
		return DropZeroMemory // p stays a baseline, so that the container is served once it is idle.
	}
	s.isLastSampleValid, s.memory, s.swap = true, int64(sample.Memory), NoSwap
	if sample.Has&Swap != 0 {
		s.swap = int64(sample.Swap)
	}
	return accepted
}

// addFirstPoint adds an instance's first point. A recently started container's counter was zero at s.start, which yields
// a rate immediately, unless p.cpu is zero: the container may be exiting.
func (s *series) addFirstPoint(p point, validation *validationContext) {
	s.resetBaseline(p, validation)
	origin := point{at: s.start}
	if p.cpu > 0 && !origin.isZero() && p.at.Sub(origin.at) < validation.maxAgeForStartBaseline && validation.checkDelta(origin, p) == accepted {
		s.base, s.isBaseAtStart = origin, true
	}
}

// resetBaseline makes p the only point.
func (s *series) resetBaseline(p point, validation *validationContext) {
	if s.start == 0 && p.cpu < s.last.cpu {
		s.isFromPreviousPod = false // Without a start time, only a counter reset shows a new instance.
	}
	s.base, s.nextBase, s.last, s.unconfirmedPoint = p, point{}, p, nil
	s.isBaseAtStart, s.isBaselineInvalid, s.lastNewSampleAt = false, false, validation.now
}

// invalidateBaseline prevents later points from being compared with the existing ones.
func (s *series) invalidateBaseline() { s.isBaselineInvalid, s.unconfirmedPoint = true, nil }

// addNextPoint adds a later point of the same instance.
func (s *series) addNextPoint(p point, validation *validationContext) DropReason {
	switch {
	case p == s.last:
		return accepted
	case p.cpu == 0 && s.last.cpu > 0:
		return DropZeroCPU
	case s.isBaselineInvalid:
		s.resetBaseline(p, validation)
		return accepted
	case s.last.cpu == 0 && p.cpu > 0:
		// The zero may have been a placeholder, and p the counter of the container's whole lifetime.
		s.addFirstPoint(p, validation)
		return accepted
	}
	dropReason := s.checkContinuity(s.last, p, validation)
	isConfirmed := s.unconfirmedPoint != nil && s.checkContinuity(*s.unconfirmedPoint, p, validation) == accepted
	switch {
	case dropReason == accepted && isConfirmed:
		// p is consistent with both last and unconfirmedPoint, which imply different rates, so neither is served.
		s.resetBaseline(p, validation)
	case dropReason == accepted:
		s.advanceWindow(p, validation)
	case isConfirmed:
		s.resetBaseline(*s.unconfirmedPoint, validation)
		s.advanceWindow(p, validation)
	default:
		s.unconfirmedPoint = new(p)
		return dropReason
	}
	return accepted
}

// checkContinuity validates that p can follow from, given the elapsed local time.
func (s *series) checkContinuity(from, p point, validation *validationContext) DropReason {
	// from may have been up to usageTTL old when it was scraped, or repeatedSampleTTL if it is the first point.
	age := validation.usageTTL
	if s.base == s.last {
		age = validation.repeatedSampleTTL
	}
	if p.at.Sub(from.at) > validation.now.sub(s.lastNewSampleAt)+age {
		return DropInvalidTimestamp
	}
	return validation.checkDelta(from, p)
}

// checkDelta validates the change in timestamp and counter between from and to.
func (b bounds) checkDelta(from, to point) DropReason {
	switch {
	case to.at <= from.at:
		return DropInvalidTimestamp
	case to.cpu < from.cpu:
		return DropCounterReset
	case to.cpu-from.cpu > b.cores*max(to.at.Sub(from.at), time.Second).Seconds():
		return DropImpossibleRate
	}
	return accepted
}

// advanceWindow makes p the last point, and moves base forward as far as targetWindow allows.
func (s *series) advanceWindow(p point, validation *validationContext) {
	isOldEnough := func(q point) bool { return !q.isZero() && p.at.Sub(q.at) >= validation.targetWindow }
	switch {
	case isOldEnough(s.last):
		s.base, s.nextBase, s.isBaseAtStart = s.last, point{}, false
	case isOldEnough(s.nextBase):
		s.base, s.nextBase, s.isBaseAtStart = s.nextBase, s.last, false
	case s.nextBase.isZero() && s.last != s.base:
		s.nextBase = s.last
	}
	s.last, s.unconfirmedPoint, s.lastNewSampleAt = p, nil, validation.now
}
