package recommend

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// hoursPerMonth is one twelfth of a year, as in cloud price lists.
const hoursPerMonth = 730

// Prices holds the price of a core and of a GiB. The zero value has neither.
type Prices struct {
	// Currency is a symbol or a code, and may be empty.
	Currency string

	monthly [resources.KindCount]float64
	isSet   resources.Set
}

// currencyPattern rejects most lowercase codes, because zsh expands an unquoted $0.03 to zsh.03.
const currencyPattern = `([A-Z]{0,2}\p{Sc}|[A-Z]{3}|usd|eur|gbp)?`

var (
	pricePattern = regexp.MustCompile(`^` + currencyPattern + `\s*([0-9.,]+(?:[eE]-[0-9]{1,2})?)\s*` + currencyPattern + `((?:[\s/].*)?)$`)
	// groupedPattern matches a number with thousands separators and a decimal point.
	groupedPattern = regexp.MustCompile(`^[0-9]{1,3}(,[0-9]{3})+\.[0-9]+$`)
	// ambiguousPattern matches a number whose comma may separate either thousands or decimals.
	ambiguousPattern = regexp.MustCompile(`^[1-9][0-9]{0,2},[0-9]{3}$`)

	hoursByPeriod = map[string]float64{
		"s": 1.0 / 3600, "sec": 1.0 / 3600, "second": 1.0 / 3600, "h": 1, "hr": 1, "hour": 1, "d": 24, "day": 24,
		"mo": hoursPerMonth, "month": hoursPerMonth, "y": 12 * hoursPerMonth, "yr": 12 * hoursPerMonth, "year": 12 * hoursPerMonth,
	}
	// unitNames includes GB, which cloud price lists use for 2^30 bytes.
	unitNames = [resources.KindCount][]string{resources.CPU: {"core", "cpu", "vcpu"}, resources.Memory: {"gib", "gi", "gb"}}
	// amountsPerPricedUnit is the millicores of a core and the bytes of a GiB.
	amountsPerPricedUnit = [resources.KindCount]float64{resources.CPU: 1000, resources.Memory: 1 << 30}
)

// ParsePrices parses the values of --cpu-price and --memory-price. Either may be empty.
func ParsePrices(cpuPrice, memoryPrice string) (Prices, error) {
	var prices Prices
	for k := range resources.KindCount {
		text := strings.TrimSpace([]string{cpuPrice, memoryPrice}[k])
		if text == "" {
			continue
		}
		monthly, currency, err := parsePrice(k, text)
		if err != nil {
			return Prices{}, fmt.Errorf("--%s-price=%q: %w", k.Name(), text, err)
		}
		if currency != "" && prices.Currency != "" && currency != prices.Currency {
			return Prices{}, fmt.Errorf("--cpu-price is in %s, but --memory-price is in %s", prices.Currency, currency)
		}
		if prices.monthly[k], prices.isSet[k] = monthly, true; currency != "" {
			prices.Currency = currency
		}
	}
	return prices, nil
}

func parsePrice(k resources.Kind, text string) (monthly float64, currency string, err error) {
	const maxPrice = 1e12
	match := pricePattern.FindStringSubmatch(text)
	if match == nil {
		return 0, "", errors.New("expected a price such as 0.031, '$0.031/h' or '22 EUR/month'; a $ needs single quotes in a shell")
	}
	number := match[2]
	switch {
	case ambiguousPattern.MatchString(number):
		return 0, "", errors.New("the comma is ambiguous: use a decimal point, and no thousands separator")
	case groupedPattern.MatchString(number):
		number = strings.ReplaceAll(number, ",", "")
	}
	price, err := strconv.ParseFloat(strings.Replace(number, ",", ".", 1), 64)
	if err != nil || price > maxPrice {
		return 0, "", fmt.Errorf("%s is not a number from 0 to %g", match[2], maxPrice)
	}
	hours, err := parsePeriod(k, match[4])
	if currency = match[1]; currency == "" {
		currency = match[3]
	}
	return price * (hoursPerMonth / hours), strings.ToUpper(currency), err
}

// parsePeriod returns the hours in a suffix such as "/month", "/core-hour" or " per GiB per day". The default is 1.
func parsePeriod(k resources.Kind, suffix string) (hours float64, err error) {
	hours, hasPeriod := 1, false
	for _, word := range strings.Fields(strings.NewReplacer("/", " ", "-", " ").Replace(strings.ToLower(suffix))) {
		if periodHours, ok := hoursByPeriod[word]; ok && !hasPeriod {
			hours, hasPeriod = periodHours, true
		} else if word != "per" && !slices.Contains(unitNames[k], word) {
			return 1, fmt.Errorf("unexpected %q: the price is for one %s per second, hour, day, month or year", word, []string{"core", "GiB"}[k])
		}
	}
	return hours, nil
}

// computeMonthlyCost returns the cost of amount, in millicores or bytes.
func (p Prices) computeMonthlyCost(k resources.Kind, amount float64) float64 {
	if p.monthly[k] == 0 {
		return 0 // A negative amount would give -0.
	}
	return amount / amountsPerPricedUnit[k] * p.monthly[k]
}
