package forecast

import (
	"math"
	"slices"
	"time"
)

const (
	// Step is the period that one value of the history covers.
	Step = 5 * time.Minute
	// MaxLength is the period that the history keeps.
	MaxLength = 28 * 24 * time.Hour
	maxSteps  = int64(MaxLength / Step)
)

// Point is a total demand, in the base unit of its metric.
type Point struct {
	Time   time.Time
	Demand float64
}

// level is a demand on a logarithmic scale with steps of 0.14%. Levels compare as their demands do.
type level uint16

const (
	gapLevel level = iota
	zeroLevel
	levelsPerDoubling = 512
	// minExponent is the binary exponent of the demand that level 0 would have.
	minExponent = -32
)

func toLevel(demand float64) level {
	if demand > 0 {
		return level(min(max(math.Round((math.Log2(demand)-minExponent)*levelsPerDoubling), float64(zeroLevel)), math.MaxUint16))
	}
	return zeroLevel
}

func (l level) toDemand() float64 {
	if l <= zeroLevel {
		return 0
	}
	return math.Exp2(float64(l)/levelsPerDoubling + minExponent)
}

// toIndex returns the number of steps from the Unix epoch to timestamp.
func toIndex(timestamp time.Time) int64 { return timestamp.Unix() / int64(Step/time.Second) }

// countSteps rounds a period up to at least one step.
func countSteps(period time.Duration) int64 { return max(int64((period+Step-1)/Step), 1) }

func toTime(index int64) time.Time { return time.Unix(index*int64(Step/time.Second), 0) }

// series holds one level for each step from startIndex on. The zero value is empty.
type series struct {
	startIndex int64
	levels     []level
}

func (s *series) getEndIndex() int64 { return s.startIndex + int64(len(s.levels)) }

func (s *series) getLevel(index int64) level {
	if index < s.startIndex || index >= s.getEndIndex() {
		return gapLevel
	}
	return s.levels[index-s.startIndex]
}

// findMaxLevel returns the highest level of the steps from first to last, inclusive.
func (s *series) findMaxLevel(first, last int64) (highest level) {
	for index := max(first, s.startIndex); index <= last && index < s.getEndIndex(); index++ {
		highest = max(highest, s.levels[index-s.startIndex])
	}
	return highest
}

// raiseLevel sets a step to at least l. It keeps the latest maxSteps steps.
func (s *series) raiseLevel(index int64, l level) {
	switch end := s.getEndIndex(); {
	case len(s.levels) == 0 || index >= end+maxSteps:
		s.startIndex, s.levels = index, []level{gapLevel}
	case index < end-maxSteps:
		return
	case index < s.startIndex:
		s.startIndex, s.levels = index, slices.Concat(make([]level, s.startIndex-index), s.levels)
	case index >= end:
		expiredCount := max(index+1-s.startIndex-maxSteps, 0)
		s.startIndex, s.levels = s.startIndex+expiredCount, append(slices.Delete(s.levels, 0, int(expiredCount)), make([]level, index+1-end)...)
	}
	s.levels[index-s.startIndex] = max(s.levels[index-s.startIndex], l)
}

// fillGaps copies the steps of other, up to lastIndex, that s lacks.
func (s *series) fillGaps(other *series, lastIndex int64) {
	for index := max(other.startIndex, lastIndex+1-maxSteps); index <= lastIndex && index < other.getEndIndex(); index++ {
		if l := other.getLevel(index); l != gapLevel && s.getLevel(index) == gapLevel {
			s.raiseLevel(index, l)
		}
	}
}
