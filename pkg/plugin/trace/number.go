package trace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	gapTexts = []string{"", "-", "null", "nan", "none", "undefined", "na", "n/a", "#n/a", "no data"}

	// numberPattern captures the sign, the digits with their separators, the exponent and the suffix.
	numberPattern = regexp.MustCompile(`^([-+]?)([.,]?\d(?:[\d.,'’\p{Zs}]*\d)?\.?)([eE][-+]?\d+)?\p{Zs}*([\pL%][\pL/\p{Zs}]*)?$`)
	// The patterns of the digits for each decimal separator. Groups of two digits are the Indian notation.
	decimalPointPattern = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(,\d\d)*([,'’\p{Zs}]\d{3})+)(\.\d*)?$`)
	decimalCommaPattern = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}([.'’\p{Zs}]\d{3})+)(,\d+)?$`)

	// units are the suffixes of Grafana's formatted data that do not change a value. One that ends with another precedes it.
	units = []string{"req/s", "reqps", "rps", "ops/s", "ops", "msg/s", "rd/s", "wr/s", "io/s", "c/s", "p/s", "B/s", "B", "cores", "core"}
	// multipliers has the prefixes of Kubernetes quantities and of Grafana's "short" unit.
	multipliers = map[string]float64{
		"": 1, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "T": 1e12, "Tri": 1e12,
		"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	}
)

// maxDemand is the largest value that a metric can hold in thousandths in an int64.
const maxDemand = 9e15

func isGap(text string) bool {
	return !startsWithDigit(text) && slices.Contains(gapTexts, strings.ToLower(text))
}

func isNumber(text string) bool {
	return len(text) <= maxValueLength && numberPattern.MatchString(text)
}

// numberFormat is the notation of a column.
type numberFormat struct {
	hasDecimalComma bool
	// origin says what determined the format, for errors.
	origin string
}

// inferNumberFormat returns the format of the first value that is valid with only one decimal separator. decimalSeparator
// overrides it unless it is zero.
func inferNumberFormat(values []cell, delimiter rune, decimalSeparator byte) (numberFormat, error) {
	if decimalSeparator != 0 {
		return numberFormat{decimalSeparator == ',', "--decimal-separator"}, nil
	}
	var ambiguous *cell
	for i, value := range values {
		match := numberPattern.FindStringSubmatch(value.text)
		if match == nil || !strings.ContainsAny(match[2], ".,") {
			continue
		}
		isPointValid, isCommaValid := decimalPointPattern.MatchString(match[2]), decimalCommaPattern.MatchString(match[2])
		if isPointValid != isCommaValid {
			return numberFormat{isCommaValid, fmt.Sprintf("%.60q in row %d", value.text, value.rowNumber)}, nil
		}
		// Locales that group digits with a point delimit cells with a semicolon. Elsewhere, 1.234 is a fraction.
		if isPointValid && ambiguous == nil && (delimiter == ';' || strings.Contains(match[2], ",")) {
			ambiguous = &values[i]
		}
	}
	if ambiguous != nil {
		return numberFormat{}, ambiguous.wrapError(errors.New(
			"is ambiguous: its separator may mark decimals or thousands, and no other row determines which; set --decimal-separator to point or comma"))
	}
	return numberFormat{origin: "the default"}, nil
}

// parseDemand returns the value of text in base units.
func (f numberFormat) parseDemand(text string) (float64, error) {
	match := numberPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, errors.New("is not a number")
	}
	sign, digits, exponent, suffix := match[1], match[2], match[3], match[4]
	pattern, separator := decimalPointPattern, '.'
	if f.hasDecimalComma {
		pattern, separator = decimalCommaPattern, ','
	}
	if !pattern.MatchString(digits) {
		return 0, fmt.Errorf("is not a number with the decimal separator %q, which %s sets", separator, f.origin)
	}
	multiplier, isKnown := findMultiplier(suffix)
	if !isKnown {
		return 0, fmt.Errorf("has the unsupported unit %.20q; export the total demand without formatting", suffix)
	}
	digits = strings.Map(func(r rune) rune {
		switch {
		case r == separator:
			return '.'
		case r >= '0' && r <= '9':
			return r
		}
		return -1
	}, digits)
	value, err := strconv.ParseFloat(digits+exponent, 64)
	switch value *= multiplier; {
	case sign == "-" && value != 0:
		return 0, errors.New("is negative, and demand must be at least 0")
	case err != nil || value > maxDemand:
		return 0, fmt.Errorf("exceeds the maximum demand of %g", maxDemand)
	}
	return value, nil
}

// ParseAmount parses one value in the notations of a trace, such as 12.5, 500m or 1Gi.
func ParseAmount(text string) (float64, error) {
	text = strings.TrimSpace(text)
	format, err := inferNumberFormat([]cell{{text: text}}, ',', 0)
	if err != nil {
		return 0, errors.New("is ambiguous; use a decimal point and no thousands separator")
	}
	return format.parseDemand(text)
}

func findMultiplier(suffix string) (multiplier float64, isKnown bool) {
	for _, unit := range units {
		if prefix, hasUnit := strings.CutSuffix(suffix, unit); hasUnit {
			suffix = prefix
			break
		}
	}
	multiplier, isKnown = multipliers[strings.TrimSpace(suffix)]
	return multiplier, isKnown
}
