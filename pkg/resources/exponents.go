package resources

import (
	"fmt"
	"regexp"
	"slices"
)

var largeExponentPattern = regexp.MustCompile(`[eE][-+]?0*[1-9][0-9]{3}`)

// maxQuantityLength is twice the length of the longest useful quantity, in bytes.
const maxQuantityLength = 64

// CheckExponent rejects a quantity with an exponent of 4 or more digits, such as 1e-999999999, or one longer than
// maxQuantityLength. Parsing it could take minutes and gigabytes.
func CheckExponent(quantity string) error {
	if len(quantity) > maxQuantityLength || largeExponentPattern.MatchString(quantity) {
		return fmt.Errorf("the quantity %.32q has too many digits: the maximum is %d characters and a 3-digit exponent", quantity, maxQuantityLength)
	}
	return nil
}

// CheckExponents applies CheckExponent to every string in decoded JSON that is at or below a key in names.
func CheckExponents(value any, names ...string) error {
	return checkExponentsRecursive(value, names, false)
}

func checkExponentsRecursive(value any, names []string, isQuantity bool) error {
	switch value := value.(type) {
	case string:
		if isQuantity {
			return CheckExponent(value)
		}
	case []any:
		for _, element := range value {
			if err := checkExponentsRecursive(element, names, isQuantity); err != nil {
				return err
			}
		}
	case map[string]any:
		for name, child := range value {
			if err := checkExponentsRecursive(child, names, isQuantity || slices.Contains(names, name)); err != nil {
				return err
			}
		}
	}
	return nil
}
