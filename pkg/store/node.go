package store

import (
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

const (
	// maxUnknownSeries limits the series of containers that belong to no pod on the node, because a kubelet can report any
	// number. It is twice what a node of 1,000 two-container pods reports before pods are first listed.
	maxUnknownSeries = 4000
	// maxNameLength is Kubernetes' limit for pod names, which exceeds that for namespace and container names.
	maxNameLength = 253
	// maxClockDrift is how much a node's clock offset may change between scrapes without counting as a clock step.
	maxClockDrift = 250 * time.Millisecond
)

// node holds the state of one kubelet's series.
type node struct {
	store *Store

	mu          sync.Mutex
	record      *inventory.Node // nil if only pods name this node
	self        entry
	pods        []*entry    // in key order
	scrapeError reason.Code // empty unless the last scrape failed
	// lastScrapeAt is when the last scrape result was ingested.
	lastScrapeAt monoTime
	// statisticsMissingSince is the time of the first consecutive scrape that had no valid container sample and left a
	// running pod without a usable pod_* sample, or zero.
	statisticsMissingSince monoTime
	// The bounds of the node's clock minus the local clock, at the last scrape.
	minClockOffset, maxClockOffset time.Duration
	unknownSeriesCount             int
	timer                          *time.Timer
	recomputeAt                    monoTime // when timer fires
}

func (n *node) searchKey(key inventory.Key) (int, bool) {
	return slices.BinarySearchFunc(n.pods, key, func(e *entry, key inventory.Key) int { return e.key.Compare(key) })
}

// findPodEntry returns the entry that pod is bound to, or nil if pod was deleted or replaced.
func (n *node) findPodEntry(pod *inventory.Pod) *entry {
	if index, found := n.searchKey(pod.Key); found && n.pods[index].pod != nil && n.pods[index].pod.UID == pod.UID {
		return n.pods[index]
	}
	return nil
}

// searchSample returns the index in n.pods of the entry that sample names, or its insertion index, and whether it exists. The
// inline comparisons avoid copying the names into strings.
func (n *node) searchSample(sample *ContainerSample) (int, bool) {
	low, high := 0, len(n.pods)
	for low < high {
		middle := (low + high) / 2
		key := n.pods[middle].key
		isSameNamespace := key.Namespace == string(sample.Namespace)
		switch {
		case isSameNamespace && key.Name == string(sample.Pod):
			return middle, true
		case isSameNamespace && key.Name < string(sample.Pod), !isSameNamespace && key.Namespace < string(sample.Namespace):
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// findOrAddSeries returns the series of sample. It returns nil if a new one would exceed maxUnknownSeries or maxNameLength.
func (n *node) findOrAddSeries(sample *ContainerSample) *series {
	index, found := n.searchSample(sample)
	var container *inventory.Container
	if found {
		e := n.pods[index]
		for i := range e.series {
			if e.series[i].name.Value() == string(sample.Container) {
				return &e.series[i]
			}
		}
		if e.pod != nil {
			container = e.pod.Container(string(sample.Container))
		}
	}
	if container == nil {
		if n.unknownSeriesCount >= maxUnknownSeries || max(len(sample.Namespace), len(sample.Pod), len(sample.Container)) > maxNameLength {
			return nil
		}
		n.unknownSeriesCount++
	}
	if !found {
		n.pods = slices.Insert(n.pods, index, &entry{key: &inventory.Key{Namespace: string(sample.Namespace), Name: string(sample.Pod)}})
	}
	e := n.pods[index]
	e.series = append(e.series, series{name: unique.Make(string(sample.Container))})
	return &e.series[len(e.series)-1]
}

// detectClockStep reports whether the node's clock has stepped since the last scrape. A small step leaves timestamps in
// order, but corrupts every window that spans it.
func (n *node) detectClockStep(result *ScrapeResult) bool {
	if result.NodeTime.IsZero() {
		return false
	}
	nodeTime := result.NodeTime.Sub(n.store.epoch.Round(0))
	minOffset := nodeTime - result.ResponseTime.Sub(n.store.epoch)
	maxOffset := nodeTime + time.Second - result.RequestTime.Sub(n.store.epoch)
	hasPreviousOffset := n.minClockOffset != n.maxClockOffset
	hasClockStepped := hasPreviousOffset && (minOffset > n.maxClockOffset+maxClockDrift || maxOffset < n.minClockOffset-maxClockDrift)
	n.minClockOffset, n.maxClockOffset = minOffset, maxOffset
	return hasClockStepped
}

// entries yields the node's own entry and those of its pods.
func (n *node) entries(yield func(*entry) bool) {
	if !yield(&n.self) {
		return
	}
	for _, e := range n.pods {
		if !yield(e) {
			return
		}
	}
}
