package fleet

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// The reference model records the exact CPU counter for every second.
func TestSamplerMatchesModelAtHousekeepingInterval(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	start, usage := time.Unix(1e9, 0), Usage{Cores: 0.25}
	s := newSampler(DefaultHousekeepingInterval(), usage, start, start)
	counters := []float64{0}
	var previous sample
	for second := range 5000 {
		now := start.Add(time.Duration(second) * time.Second)
		if random.IntN(7) == 0 {
			usage = Usage{Cores: 4 * random.Float64()}
			s.setUsage(usage, now)
		}
		counters = append(counters, counters[second]+usage.Cores)

		actual := s.readSample(now)
		index, fraction := math.Modf(actual.timestamp.Sub(start).Seconds())
		expected := counters[int(index)] + fraction*(counters[int(index)+1]-counters[int(index)])
		if math.Abs(actual.cpuSeconds-expected) > 1e-6 {
			t.Fatalf("second %d: cpuSeconds is %v, expected %v", second, actual.cpuSeconds, expected)
		}
		if second < 10 && !actual.timestamp.Equal(now) {
			t.Fatalf("second %d: a new container was not sampled on demand", second)
		}
		if interval := actual.timestamp.Sub(previous.timestamp); second > 21 && interval != 0 && (interval < 10*time.Second || interval > 20*time.Second) {
			t.Fatalf("second %d: the sample interval is %s, expected 10s to 20s", second, interval)
		}
		if age := now.Sub(actual.timestamp); age > 20*time.Second {
			t.Fatalf("second %d: the sample age is %s, expected at most 20s", second, age)
		}
		previous = actual
	}
}
