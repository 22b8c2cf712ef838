package simulator

import (
	"math/rand/v2"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// A kubelet samples a container on every request for its first liveSamplingPeriod, and then once per housekeeping
// interval.
const (
	liveSamplingPeriod                               = 15 * time.Second
	minHousekeepingInterval, maxHousekeepingInterval = 10 * time.Second, 20 * time.Second
	// Plimsoll scrapes a node every extraScrapeSeconds for frequentScrapePeriod after a rise of usage. It computes rates
	// over at least minRateWindow.
	extraScrapeSeconds   = 3
	frequentScrapePeriod = 20 * time.Second
	minRateWindow        = 10 * time.Second
)

// KubeletModel adds the delays of real CPU samples. It requires steps of one second.
type KubeletModel struct {
	Rand *rand.Rand
	// StartupJitter is the most that is added to a pod's Config.StartupTime.
	StartupJitter time.Duration
}

// DrawDuration returns a whole number of seconds from minDuration to maxDuration.
func DrawDuration(rng *rand.Rand, minDuration, maxDuration time.Duration) time.Duration {
	return minDuration + time.Duration(rng.Int64N(int64((maxDuration-minDuration)/time.Second)+1))*time.Second
}

// kubeletState holds one pod's CPU time, the kubelet's cached sample of it, and the samples that were scraped.
type kubeletState struct {
	cpuSeconds     float64
	cachedSample   cpuSample
	nextSampleAt   time.Time
	scrapedSamples []cpuSample
	// scrapePhase is the offset in seconds at which the pod's node is scraped in each period.
	scrapePhase int
}

type cpuSample struct {
	timestamp  time.Time
	cpuSeconds float64
}

// advanceKubelet accounts for the second that ends at now.
func (p *pod) advanceKubelet(now time.Time, rng *rand.Rand) {
	k := &p.kubelet
	k.cpuSeconds += p.usage
	if now.Sub(p.state.StartTime) < liveSamplingPeriod {
		k.cachedSample = cpuSample{now, k.cpuSeconds}
	} else if !now.Before(k.nextSampleAt) {
		k.cachedSample, k.nextSampleAt = cpuSample{now, k.cpuSeconds}, now.Add(DrawDuration(rng, minHousekeepingInterval, maxHousekeepingInterval))
	}
}

// scrapeKubelet reads the kubelet's sample, and reports whether the pod's usage was updated. The rate's baseline
// is the latest sample that is at least minWindow older.
func (p *pod) scrapeKubelet(now time.Time, minWindow time.Duration) bool {
	k, last := &p.kubelet, p.kubelet.cachedSample
	if last.timestamp.IsZero() || len(k.scrapedSamples) > 0 && k.scrapedSamples[len(k.scrapedSamples)-1] == last {
		return false
	}
	k.scrapedSamples = append(k.scrapedSamples, last)
	for len(k.scrapedSamples) > 2 && last.timestamp.Sub(k.scrapedSamples[1].timestamp) >= minWindow {
		k.scrapedSamples = k.scrapedSamples[1:]
	}
	window := last.timestamp.Sub(k.scrapedSamples[0].timestamp)
	if window == 0 {
		return false
	}
	cores := (last.cpuSeconds - k.scrapedSamples[0].cpuSeconds) / window.Seconds()
	p.state.Usage = decision.Usage{Timestamp: last.timestamp, Window: window, ReceivedAt: now, Containers: []decision.ContainerUsage{
		{Name: p.state.Containers[0].Name, Used: resources.NewCPUList(toMilli(cores))},
	}}
	return true
}
