package duration

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestParseAcceptsCommonSpellings(t *testing.T) {
	for expected, texts := range map[time.Duration][]string{
		0:                {"0", "0d"},
		90 * time.Minute: {"90m", "1H30M", " 1h 30m ", "1.5 hours", "1 hr 30 mins", "5400s"},
		36 * time.Hour:   {"1d12h", "1.5D", "1 day 12 hours"},
		14 * day:         {"2w", "14d"},
		8760 * time.Hour: {"1y", "365d"},
	} {
		for _, text := range texts {
			if actual, err := Parse(text); err != nil || actual != expected {
				t.Errorf("Parse(%q) = %s, %v, expected %s", text, actual, err, expected)
			}
		}
	}
}

func TestParseErrorQuotesInput(t *testing.T) {
	for _, text := range []string{"", "90", "d", "1 month", "1h30", "1,5h", "-1d", "1ds", "300y", strings.Repeat("9", 400) + "d"} {
		if actual, err := Parse(text); err == nil || !strings.Contains(err.Error(), strconv.Quote(text)) {
			t.Errorf("Parse(%q) = %s, %v, expected an error that quotes it", text, actual, err)
		}
	}
}

func FuzzParseAgreesWithStandardLibrary(f *testing.F) {
	f.Add("1h30m")
	f.Add("2 weeks")
	f.Fuzz(func(t *testing.T, text string) {
		actual, err := Parse(text)
		expected, standardErr := time.ParseDuration(text)
		if standardErr == nil && (err != nil || actual != expected) || actual < 0 && !strings.Contains(text, "-") {
			t.Errorf("Parse(%q) = %s, %v, and time.ParseDuration gives %s", text, actual, err, expected)
		}
	})
}
