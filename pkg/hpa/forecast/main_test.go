package forecast

import (
	"flag"
	"testing"
)

// TestMain makes the property tests deterministic. Passing -rapid.seed overrides the seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
