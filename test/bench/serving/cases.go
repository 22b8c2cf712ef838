package serving

import (
	"fmt"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/population"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

// maxSideBySidePods is the largest cluster in which both servers run at once. With 150,000 pods, two servers' scrapes
// saturate two cores and time out.
const maxSideBySidePods = 60_000

// suite selects the measurements that follow start-up and scraping.
type suite int

const (
	// headlineSuite times the headline queries.
	headlineSuite suite = iota
	// fullSuite adds concurrent lists, all other queries, pod updates and pod churn.
	fullSuite
	// growthSuite times no query. Its kubelets share a port, so that 15,000 fit in 20,000 file descriptors.
	growthSuite
)

// benchCase is a cluster shape and the measurements to take in it.
type benchCase struct {
	name, title string
	shape       population.Shape
	suite       suite
	// hasWatchers adds the cost of watching the Metrics API, which only Plimsoll supports.
	hasWatchers bool
}

// newTypicalCase returns the case of a typical cluster of the given size.
func newTypicalCase(nodeCount, podsPerNode int, suite suite) benchCase {
	shape := population.Shape{NodeCount: nodeCount, PodsPerNode: podsPerNode}
	return benchCase{name: fmt.Sprintf("serving-%d", nodeCount), title: harness.FormatClusterSize(nodeCount, shape.PodCount()), shape: shape, suite: suite}
}

// listShapeCases returns small and atypical clusters, which are small enough to run concurrently.
func listShapeCases() []benchCase {
	return []benchCase{
		{name: "serving-shape-1-tiny", title: "3 nodes × 30 pods", shape: population.Shape{NodeCount: 3, PodsPerNode: 30}},
		{name: "serving-shape-2-unique", title: "100 × 30, unique labels", shape: population.Shape{NodeCount: 100, PodsPerNode: 30, HasUniqueLabels: true}, hasWatchers: true},
		{name: "serving-shape-3-dense", title: "40 × 250", shape: population.Shape{NodeCount: 40, PodsPerNode: 250}},
	}
}

// newHeadlineMetric returns a headline with largeClusterTarget in a large cluster. Otherwise the target is parity.
func (c benchCase) newHeadlineMetric(name string, unit report.Unit, largeClusterTarget report.Ratio) report.Metric {
	if c.isLarge() {
		return report.Metric{Name: name, Unit: unit, Target: largeClusterTarget, IsHeadline: true}
	}
	return report.Metric{Name: name, Unit: unit, Target: newParityTarget()}
}

func (c benchCase) isLarge() bool { return c.shape.NodeCount >= report.MinLargeClusterNodes }

func newParityTarget() report.Ratio { return report.NewUnitFraction(1) }
