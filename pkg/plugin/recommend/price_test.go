package recommend

import (
	"math"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

func TestParsePricesAcceptsCommonNotations(t *testing.T) {
	for text, expected := range map[string]struct {
		monthly  float64
		currency string
	}{
		"0.03": {21.9, ""}, " .03 ": {21.9, ""}, "0,030": {21.9, ""}, "3e-2": {21.9, ""}, "0": {0, ""},
		"$0.03/h": {21.9, "$"}, "US$ 0.03 per vCPU hour": {21.9, "US$"}, "0,03€/core-hour": {21.9, "€"},
		"22 EUR/month": {22, "EUR"}, "22eur/Mo": {22, "EUR"}, "¥1,200.0/year": {100, "¥"}, "2.4/core/day": {73, ""},
	} {
		prices, err := ParsePrices(text, "")
		if err != nil || math.Abs(prices.monthly[resources.CPU]-expected.monthly) > 1e-9 || prices.Currency != expected.currency || prices.isSet != (resources.Set{true, false}) {
			t.Errorf("%q: expected %v, actual %+v and error %v", text, expected, prices, err)
		}
	}
}

func TestParsePricesRejectsAmbiguousInput(t *testing.T) {
	for _, testCase := range [][3]string{
		{"bash.03", "", "single quotes"}, {"zsh.03", "", "single quotes"}, {"-1", "", "expected a price"}, {"NaN", "", "expected a price"},
		{"1,200", "", "ambiguous"}, {"1.2.3", "", "not a number"}, {"1/m", "", `unexpected "m"`}, {"1/h/day", "", `unexpected "day"`},
		{"", "1/MiB", `--memory-price="1/MiB": unexpected "mib"`}, {"$1", "1€", "is in €"},
	} {
		if _, err := ParsePrices(testCase[0], testCase[1]); err == nil || !strings.Contains(err.Error(), testCase[2]) {
			t.Errorf("%q: actual error %v", testCase, err)
		}
	}
}

func FuzzParsePrices(f *testing.F) {
	f.Add("$0.031/h")
	f.Add("1,200.5 EUR per core-month")
	f.Fuzz(func(t *testing.T, text string) {
		prices, err := ParsePrices(text, "")
		if cost := prices.computeMonthlyCost(resources.CPU, float64(resources.Max)); err == nil && (cost < 0 || math.IsInf(cost, 0) || math.IsNaN(cost)) {
			t.Errorf("%q gives the cost %v", text, cost)
		}
	})
}
