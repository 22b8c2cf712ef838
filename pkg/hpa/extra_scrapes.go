package hpa

import (
	"context"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

// extraScrapeRequestPeriod is how often midpoint scrapes are requested again, well before the last request expires.
const extraScrapeRequestPeriod = 4 * time.Second

// requestMidpointScrapes lets small workloads notice a rise of load sooner.
func (c *leaderController) requestMidpointScrapes(context.Context) {
	for node := range c.pods.listExtraScrapeNodes(decision.MaxSparsePodCount, c.listStates()...) {
		c.scraper.RequestMidpointScrapes(node)
	}
}

// requestFrequentScrapes lets the other pods of s confirm a rise of load sooner.
func (c *leaderController) requestFrequentScrapes(s *autoscalerState) {
	for node := range c.pods.listExtraScrapeNodes(math.MaxInt, s) {
		c.scraper.RequestFrequentScrapes(node)
	}
}

// listExtraScrapeNodes returns the nodes on which a new sample could cause a scale-up. It omits the states that have more
// than maxPodCount pods.
func (x *podIndex) listExtraScrapeNodes(maxPodCount int, states ...*autoscalerState) sets.Set[string] {
	x.mu.RLock()
	defer x.mu.RUnlock()
	nodes := sets.New[string]()
	for _, s := range states {
		if !s.subscription.needsExtraScrapes || len(s.subscription.pods) > maxPodCount {
			continue
		}
		for _, pod := range s.subscription.pods {
			if pod.Phase() == corev1.PodRunning && !pod.IsDeleting {
				nodes.Insert(pod.NodeName())
			}
		}
	}
	return nodes
}
