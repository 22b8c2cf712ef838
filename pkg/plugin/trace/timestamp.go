package trace

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DateOrder is the order of the day and the month in a date such as 01/02/2026.
type DateOrder string

// The date orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

var (
	// unixTimePattern captures the integer part, the fraction and the exponent.
	unixTimePattern = regexp.MustCompile(`^(\d{1,19})(?:[.,](\d+))?(?:[eE]\+?(\d\d?))?$`)
	// clockPattern captures the hour, minute, seconds, AM or PM, and zone at the end of a timestamp.
	clockPattern = regexp.MustCompile(`(?i)[T\p{Zs},@_]+(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)?\p{Zs}*([AP]M)?\p{Zs}*(.*)$`)
	// zonePattern captures the sign, hours and minutes of an offset, which a zone's name may follow.
	zonePattern = regexp.MustCompile(`^(?i)(?:Z|UTC|GMT|(?:UTC|GMT)?([-+])([01]?\d):?([0-5]\d)?(?: [A-Z]+| \(.*\))?)$`)

	unambiguousLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "Jan 2, 2006", "Jan 2 2006", "January 2, 2006",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Mon, 2 Jan 2006", "Mon Jan 2 2006",
	}
	layoutsByOrder = map[DateOrder][]string{DayFirst: {"2/1/2006", "2-1-2006", "2/1/06"}, MonthFirst: {"1/2/2006", "1-2-2006", "1/2/06"}}

	errNotTimestamp = errors.New("is not a timestamp; use Unix seconds or milliseconds, RFC 3339, or 2026-03-01 08:00:00")
)

const (
	// The range of Unix times in seconds, 1989 to 2160. It spans less than a factor of 1000, so a magnitude implies a unit.
	minUnixSeconds, maxUnixSeconds = 6e8, 6e9
	// The range of spreadsheet serial dates, in days since 1900, from 1982 to 2091.
	minSerialDate, maxSerialDate = 30000, 70000
)

// The results of rankTimestamp, in ascending order of certainty.
const (
	rankElapsedSeconds = iota + 1
	rankUnixTime
	rankDate
)

// rankTimestamp returns 0 if text is not a timestamp.
func rankTimestamp(text string) int {
	switch isNumeric := unixTimePattern.MatchString(text); {
	case isNumeric && len(text) >= len("1000000000") && !strings.ContainsAny(text[:9], ".,"):
		return rankUnixTime
	case isNumeric:
		return rankElapsedSeconds
	case isDate(text):
		return rankDate
	}
	return 0
}

// isDate reports whether text is a date, with or without a time of day.
func isDate(text string) bool {
	if len(text) < len("1/2/06") || len(text) > maxValueLength {
		return false
	}
	date, _ := splitTimestamp(text)
	return slices.ContainsFunc([][]string{unambiguousLayouts, layoutsByOrder[DayFirst], layoutsByOrder[MonthFirst]}, func(layouts []string) bool {
		_, isValid := parseDate(date, layouts)
		return isValid
	})
}

// splitTimestamp returns the date and the submatches of clockPattern, which are nil without a time of day.
func splitTimestamp(text string) (date string, clock []string) {
	if clock = clockPattern.FindStringSubmatch(text); clock != nil {
		text = strings.TrimSuffix(text, clock[0])
	}
	return text, clock
}

func parseDate(text string, layouts []string) (date time.Time, isValid bool) {
	for _, layout := range layouts {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}

// parseTimes returns the time of each cell, in UTC.
func parseTimes(cells []cell, options Options) ([]time.Time, error) {
	order, err := inferDateOrder(cells, options.DateOrder)
	if err != nil {
		return nil, err
	}
	layouts := slices.Concat(layoutsByOrder[order], unambiguousLayouts)
	times, isLocal := make([]time.Time, len(cells)), make([]bool, len(cells))
	for i, c := range cells {
		if match := unixTimePattern.FindStringSubmatch(c.text); match != nil {
			times[i], err = parseUnixTime(match[1], match[2], match[3])
		} else {
			times[i], isLocal[i], err = parseCalendarTime(c.text, layouts)
		}
		if err != nil {
			return nil, c.wrapError(err)
		}
	}
	if len(times) > 0 && !slices.ContainsFunc(times, func(t time.Time) bool { return t.Unix() < minSerialDate || t.Unix() > maxSerialDate }) {
		return nil, cells[0].wrapError(errors.New("is in the range of spreadsheet serial dates; format the column as 2026-03-01 08:00:00"))
	}
	if options.Location != nil {
		err = applyLocation(times, isLocal, cells, options.Location)
	}
	return times, err
}

// inferDateOrder returns order or, if it is empty, the order of the first date that is valid in only one.
func inferDateOrder(cells []cell, order DateOrder) (DateOrder, error) {
	if order != "" {
		return order, nil
	}
	var ambiguous *cell
	for i, c := range cells {
		if !strings.ContainsAny(c.text[:min(len(c.text), len("01/"))], "/-") {
			continue
		}
		date, _ := splitTimestamp(c.text)
		dayFirst, isDayFirstValid := parseDate(date, layoutsByOrder[DayFirst])
		monthFirst, isMonthFirstValid := parseDate(date, layoutsByOrder[MonthFirst])
		switch {
		case isDayFirstValid && !isMonthFirstValid:
			return DayFirst, nil
		case isMonthFirstValid && !isDayFirstValid:
			return MonthFirst, nil
		case ambiguous == nil && !dayFirst.Equal(monthFirst):
			ambiguous = &cells[i]
		}
	}
	if ambiguous != nil {
		return "", ambiguous.wrapError(errors.New("is ambiguous: the day or the month may be first, and no other row determines which; set --date-order to dmy or mdy"))
	}
	return DayFirst, nil
}

// parseUnixTime accepts seconds, milliseconds, microseconds and nanoseconds, and seconds that count from 0.
func parseUnixTime(integer, fraction, exponent string) (time.Time, error) {
	if exponent != "" {
		shift, _ := strconv.Atoi(exponent)
		// A spreadsheet rounds a Unix time to 6 digits, as in 1.77235E+12. Nine digits resolve 10 s.
		if len(integer)+len(fraction) < 9 {
			return time.Time{}, errors.New("is a timestamp rounded to scientific notation; format the column as an integer")
		}
		fraction += strings.Repeat("0", shift)
		integer, fraction = integer+fraction[:shift], fraction[shift:]
	}
	for _, subsecondDigits := range []int{0, 3, 6, 9} {
		split := max(0, len(integer)-subsecondDigits)
		seconds, err := strconv.ParseInt(integer[:split], 10, 64)
		isElapsed := subsecondDigits == 0 && seconds < 1e7 // Larger numbers may be dates, such as 20260301.
		if err == nil && (isElapsed || seconds >= minUnixSeconds && seconds < maxUnixSeconds) {
			nanoseconds, _ := strconv.ParseInt((integer[split:] + fraction + "000000000")[:9], 10, 64)
			return time.Unix(seconds, nanoseconds).UTC(), nil
		}
	}
	return time.Time{}, errNotTimestamp
}

// parseCalendarTime parses a date in one of layouts, with an optional time of day and zone. Without a zone, it returns
// the wall-clock time in UTC and isLocal.
func parseCalendarTime(text string, layouts []string) (parsed time.Time, isLocal bool, err error) {
	dateText, clock := splitTimestamp(text)
	date, isValid := parseDate(dateText, layouts)
	if !isValid {
		return time.Time{}, false, errNotTimestamp
	}
	if clock == nil {
		return date, true, nil
	}
	layout, zone := "15:04:05", clock[5]
	if clock[4] != "" {
		layout = "3:04:05PM"
	}
	timeOfDay, err := time.Parse(layout, clock[1]+":"+clock[2]+cmp.Or(clock[3], ":00")+strings.ToUpper(clock[4]))
	if err != nil {
		return time.Time{}, false, errors.New("has an invalid time of day")
	}
	parsed = timeOfDay.AddDate(date.Year(), int(date.Month())-1, date.Day()-1)
	if zone == "" {
		return parsed, true, nil
	}
	offset := zonePattern.FindStringSubmatch(zone)
	if offset == nil {
		return time.Time{}, false, fmt.Errorf("has the unsupported zone %.20q; use an offset such as +01:00, or remove it and set --time-zone", zone)
	}
	duration, _ := time.ParseDuration(offset[1] + "0" + offset[2] + "h0" + offset[3] + "m")
	return parsed.Add(-duration), false, nil
}
