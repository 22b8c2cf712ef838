package kubelet

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

func checkNumber(t rapid.TB, word string) {
	t.Helper()
	expected, err := strconv.ParseFloat(word, 64)
	isValid := err == nil && !strings.ContainsAny(word, "xX_")
	rest := cursor(word + " 7")
	if actual, ok := rest.readValue(); ok != isValid || ok && (math.Float64bits(actual) != math.Float64bits(expected) || string(rest) != " 7") {
		t.Fatalf("the value %q returned %v, %t and left %q; expected %v, %t", word, actual, ok, rest, expected, isValid)
	}
	expectedInteger, err := strconv.ParseInt(word, 10, 64)
	rest = cursor(word)
	if actual, ok := rest.readInteger(); ok != (err == nil) || ok && (actual != expectedInteger || len(rest) > 0) {
		t.Fatalf("the timestamp %q returned %v, %t and left %q; expected %v, %v", word, actual, ok, rest, expectedInteger, err)
	}
}

func TestCursorParsesNumbersLikeStrconv(t *testing.T) {
	inventorytest.CheckProperty(t, 50_000, func(t *rapid.T) {
		n := rapid.Uint64().Draw(t, "mantissa")
		checkNumber(t, strconv.FormatUint(n, 10))
		value := float64(n) * math.Pow10(rapid.IntRange(-30, 29).Draw(t, "exponent"))
		checkNumber(t, strconv.FormatFloat(value, rapid.SampledFrom([]byte("gfe")).Draw(t, "format"), rapid.IntRange(-1, 20).Draw(t, "precision"), 64))
	})
}

// BenchmarkParseNumbers compares the cursor with strconv on one line's value and timestamp.
// A response for 30 two-container pods has 240 such lines.
func BenchmarkParseNumbers(b *testing.B) {
	line := cursor("1234.567891 1800000000000")
	b.Run("cursor", func(b *testing.B) {
		for b.Loop() {
			new(parsedLine).parseNumbers(line)
		}
	})
	b.Run("strconv", func(b *testing.B) {
		for b.Loop() {
			rest := line
			_, _ = strconv.ParseFloat(string(rest.readWord()), 64)
			_, _ = strconv.ParseInt(string(rest.readWord()), 10, 64)
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, word := range []string{"0", "1.", ".5", "1e+", "1e+100", "1.5e+08", "9007199254740993", "18446744073709551617", "0x10", "1_0", "-1", "NaN"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for word := range strings.FieldsSeq(text) {
			checkNumber(t, word)
		}
	})
}
