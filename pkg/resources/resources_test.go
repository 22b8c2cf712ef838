package resources

import (
	"math/big"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
)

func TestAmountRoundsUpAndClamps(t *testing.T) {
	for _, tc := range []struct {
		kind     Kind
		quantity string
		expected int64
	}{
		{CPU, "0.5", 500}, {CPU, "100u", 1}, {CPU, "-1", 0}, {CPU, "8E", Max},
		{Memory, "1Gi", 1 << 30}, {Memory, "1500m", 2}, {Memory, "1e100", Max},
	} {
		if actual := tc.kind.ToAmount(resource.MustParse(tc.quantity)); actual != tc.expected {
			t.Errorf("Amount(%s) for %s = %d, expected %d", tc.quantity, tc.kind.Name(), actual, tc.expected)
		}
	}
}

func TestScaleIsExactBelowMax(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		amount := rapid.Int64Range(1, Max)
		a, n, d := amount.Draw(t, "amount"), amount.Draw(t, "numerator"), amount.Draw(t, "denominator")
		product := new(big.Int).Mul(big.NewInt(a), big.NewInt(n))
		quotient, remainder := product.QuoRem(product, big.NewInt(d), new(big.Int))
		expectedFloor, expectedCeiling := Max, Max
		if quotient.Cmp(big.NewInt(Max)) < 0 {
			expectedFloor = quotient.Int64()
			expectedCeiling = expectedFloor + int64(remainder.Sign())
		}
		if Scale(a, n, d) != expectedFloor || ScaleUp(a, n, d) != expectedCeiling {
			t.Fatalf("Scale = %d and ScaleUp = %d, expected %d and %d", Scale(a, n, d), ScaleUp(a, n, d), expectedFloor, expectedCeiling)
		}
	})
}
