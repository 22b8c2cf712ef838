package fleet

import (
	"math"
	"math/rand/v2"
	"time"
)

// requestCounter counts arrivals at a piecewise constant rate. The count does not depend on when it is read.
type requestCounter struct {
	rate       float64
	updateTime time.Time
	// expectedCount is the integral of rate up to updateTime.
	expectedCount float64

	// random is nil for evenly spaced arrivals. Otherwise, a request arrives when expectedCount reaches nextArrival.
	random       *rand.Rand
	nextArrival  float64
	arrivalCount float64
}

// newRequestCounter returns a counter at 0. Arrivals are a Poisson process unless random is nil.
func newRequestCounter(random *rand.Rand, now time.Time) requestCounter {
	c := requestCounter{random: random, updateTime: now}
	if random != nil {
		c.nextArrival = random.ExpFloat64()
	}
	return c
}

func (c *requestCounter) setRate(rate float64, now time.Time) {
	c.expectedCount += c.rate * now.Sub(c.updateTime).Seconds()
	c.rate, c.updateTime = rate, now
}

func (c *requestCounter) readCount(now time.Time) float64 {
	expectedCount := c.expectedCount + c.rate*now.Sub(c.updateTime).Seconds()
	if c.random == nil {
		return math.Floor(expectedCount)
	}
	for c.nextArrival <= expectedCount {
		c.arrivalCount++
		c.nextArrival += c.random.ExpFloat64()
	}
	return c.arrivalCount
}
