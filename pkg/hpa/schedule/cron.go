package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// cyclicField describes a cron field in which a range may wrap around, as in fri-mon.
type cyclicField struct {
	first, count int
	// names holds the full name of each value, or is nil.
	names []string
}

var (
	// cyclicFields is keyed by the index of the field.
	cyclicFields = map[int]cyclicField{
		1: {first: 0, count: 24},
		3: {first: 1, count: 12, names: strings.Fields("january february march april may june july august september october november december")},
		4: {first: 0, count: 7, names: strings.Fields("sunday monday tuesday wednesday thursday friday saturday")},
	}
	zonePrefixPattern = regexp.MustCompile(`^(?i:CRON_TZ|TZ)=(\S+)\s+`)
)

// cutZonePrefix splits "CRON_TZ=Europe/Paris 0 8 * * *". zone is empty if there is no prefix.
func cutZonePrefix(expression string) (zone, remainder string) {
	if match := zonePrefixPattern.FindStringSubmatch(expression); match != nil {
		return match[1], expression[len(match[0]):]
	}
	return "", expression
}

func parseCron(expression string) (*cron.SpecSchedule, error) {
	// In lower case, the library does not interpret a second TZ= prefix.
	fields := strings.Fields(strings.ToLower(expression))
	for i, field := range cyclicFields {
		if len(fields) == 5 {
			fields[i] = field.normalizeList(fields[i])
		}
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	cronSchedule, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("@every has no fixed start; use five fields")
	}
	cronSchedule.Location = time.UTC
	// Next searches five years ahead, which from 1970 includes a leap day.
	if cronSchedule.Minute == 0 || cronSchedule.Hour == 0 || cronSchedule.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("no date matches it")
	}
	return cronSchedule, nil
}

func (f cyclicField) normalizeList(list string) string {
	items := strings.Split(list, ",")
	for i, item := range items {
		items[i] = f.normalizeItem(item)
	}
	return strings.Join(items, ",")
}

// normalizeItem rewrites what the library lacks: full names, weekday 7, and ranges that wrap around. It returns an invalid
// item unchanged, for the library to report.
func (f cyclicField) normalizeItem(item string) string {
	valueRange, stepText, hasStep := strings.Cut(item, "/")
	firstText, lastText, isRange := strings.Cut(valueRange, "-")
	first, isFirstValid := f.parseValue(firstText)
	last, isLastValid := f.parseValue(lastText)
	step, err := strconv.Atoi(stepText)
	if !hasStep {
		step, err = 1, nil
	}
	switch {
	case !isFirstValid || isRange && !isLastValid || err != nil || step < 1:
		return item
	case !isRange && hasStep:
		return fmt.Sprintf("%d/%d", f.wrap(first), step)
	case !isRange:
		last = first
	case last < first:
		last += f.count
	}
	var values []string
	for value := first; value <= last; value += min(step, f.count+1) {
		values = append(values, strconv.Itoa(f.wrap(value)))
	}
	return strings.Join(values, ",")
}

func (f cyclicField) wrap(value int) int { return (value-f.first)%f.count + f.first }

// parseValue accepts a number, or at least three letters of a name.
func (f cyclicField) parseValue(text string) (int, bool) {
	if i := slices.IndexFunc(f.names, func(name string) bool { return len(text) >= 3 && strings.HasPrefix(name, text) }); i >= 0 {
		return f.first + i, true
	}
	value, err := strconv.Atoi(text)
	isSunday := f.count == 7 && value == 7
	return value, err == nil && value >= f.first && (value < f.first+f.count || isSunday)
}
