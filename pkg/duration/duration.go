// Package duration parses durations as people type them.
package duration

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	termPattern = regexp.MustCompile(`^([0-9]+\.?[0-9]*|\.[0-9]+)\s*(\pL+)\s*`)
	units       = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day,
		"w": 7 * day, "week": 7 * day,
		"y": 365 * day, "year": 365 * day,
	}
)

// Parse accepts what time.ParseDuration does, and also days, weeks and years, any case, spaces and unit names: "1d",
// "9H", "1.5d", "2 hours 30 min". A day is 24 hours, and a year 365 days.
func Parse(text string) (time.Duration, error) {
	remainder := strings.ToLower(strings.TrimSpace(text))
	if parsed, err := time.ParseDuration(remainder); err == nil {
		return parsed, nil
	}
	var total float64
	for isFirstTerm := true; isFirstTerm || remainder != ""; isFirstTerm = false {
		match := termPattern.FindStringSubmatch(remainder)
		if match == nil || findUnit(match[2]) == 0 {
			return 0, fmt.Errorf("%q is not a duration with units, such as 90m, 2h30m or 1d", text)
		}
		count, _ := strconv.ParseFloat(match[1], 64) // An overflow gives +Inf.
		total, remainder = total+count*float64(findUnit(match[2])), remainder[len(match[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, fmt.Errorf("%q exceeds the longest duration, 292 years", text)
	}
	return time.Duration(math.Round(total)), nil
}

func findUnit(name string) time.Duration {
	if unit, isKnown := units[name]; isKnown || len(name) < len("hrs") {
		return unit
	}
	return units[strings.TrimSuffix(name, "s")]
}

// Flag is a pflag.Value that uses Parse.
type Flag time.Duration

// NewFlag returns a Flag that sets destination.
func NewFlag(destination *time.Duration) *Flag { return (*Flag)(destination) }

// Set parses text.
func (f *Flag) Set(text string) error {
	parsed, err := Parse(text)
	if err == nil {
		*f = Flag(parsed)
	}
	return err
}

func (f *Flag) String() string { return time.Duration(*f).String() }

// Type returns the placeholder for the value in the usage text.
func (*Flag) Type() string { return "duration" }
