package kubelet

import (
	"math"
	"slices"
	"strconv"
)

const (
	// This many decimal digits always fit an int64.
	maxDigits = 18
	// A float64 holds these exactly, so one multiplication or division of them rounds as strconv does.
	maxExactInteger  = 1 << 53
	maxExactExponent = 22
)

// readValue consumes a sample's value. Parsing the common forms in one pass saves about 6% of a scrape's CPU time over
// strconv (see BenchmarkParseNumbers).
func (c *cursor) readValue() (float64, bool) {
	c.skipWhitespace()
	rest := *c
	mantissa, integerDigits := rest.readDigits(0)
	decimals, exponent := 0, 0
	if len(rest) > 0 && rest[0] == '.' {
		rest = rest[1:]
		mantissa, decimals = rest.readDigits(mantissa)
	}
	if len(rest) >= len("e+00") && rest[0] == 'e' && rest[1] == '+' && rest[2]-'0' <= 9 && rest[3]-'0' <= 9 {
		exponent, rest = int(rest[2]-'0')*10+int(rest[3]-'0'), rest[4:]
	}
	exponent -= decimals
	if integerDigits > 0 && integerDigits+decimals <= maxDigits && mantissa <= maxExactInteger && exponent <= maxExactExponent && rest.isAtWordEnd() {
		*c = rest
		if exponent < 0 {
			return float64(mantissa) / math.Pow10(-exponent), true
		}
		return float64(mantissa) * math.Pow10(exponent), true
	}
	word := c.readWord()
	value, err := strconv.ParseFloat(string(word), 64)
	// ParseFloat also accepts hexadecimal numbers and digit separators, which the text format does not allow.
	return value, err == nil && !slices.ContainsFunc(word, func(b byte) bool { return b|0x20 == 'x' || b == '_' })
}

// readInteger consumes a timestamp.
func (c *cursor) readInteger() (int64, bool) {
	rest := *c
	if n, count := rest.readDigits(0); count > 0 && count <= maxDigits && rest.isAtWordEnd() {
		*c = rest
		return n, true
	}
	n, err := strconv.ParseInt(string(c.readWord()), 10, 64)
	return n, err == nil
}

// readDigits consumes digits, and returns n with them appended, and their count.
func (c *cursor) readDigits(n int64) (int64, int) {
	text, count := *c, 0
	for ; count < len(text) && text[count]-'0' <= 9; count++ {
		n = n*10 + int64(text[count]-'0')
	}
	*c = text[count:]
	return n, count
}

func (c *cursor) isAtWordEnd() bool { return len(*c) == 0 || (*c)[0] == ' ' }
