package store

import (
	"time"
	"unique"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// ingestion applies one scrape result to its node, under the node's lock.
type ingestion struct {
	node       *node
	result     *ScrapeResult
	validation validationContext
	// podSamples caches the output of result.DecodePods.
	podSamples     []ContainerSample
	hasDecodedPods bool
}

func (n *node) ingest(result *ScrapeResult, now time.Time) {
	s := n.store
	in := ingestion{node: n, result: result, validation: validationContext{s.timing, newBounds(n.record.Capacity.Amounts, result, now), s.toMonoTime(now), inventory.NewTime(now)}}
	hasClockStepped := n.detectClockStep(result)
	if hasClockStepped {
		n.invalidateAllBaselines()
	}
	in.observeNode()
	validCount := in.observeContainers()
	hasMissingPod := in.observePods()
	if hasClockStepped {
		// The samples of this result may also predate the step.
		n.invalidateAllBaselines()
	}
	if result.MalformedLineCount > 0 {
		s.dropCounts[DropMalformed].Add(int64(result.MalformedLineCount))
	}
	n.lastScrapeAt, n.scrapeError = in.validation.now, ""
	switch {
	case validCount > 0 || !hasMissingPod:
		n.statisticsMissingSince = 0
	case n.statisticsMissingSince == 0:
		n.statisticsMissingSince = n.lastScrapeAt
	}
	n.recomputeAll(n.lastScrapeAt)
}

func (n *node) invalidateAllBaselines() {
	for e := range n.entries {
		for i := range e.series {
			e.series[i].invalidateBaseline()
		}
		if e.podSeries != nil {
			e.podSeries.invalidateBaseline()
		}
	}
}

// addSample adds sample to s, which is nil if there was no capacity for the series, and reports whether sample was accepted.
func (in *ingestion) addSample(s *series, sample *Sample, evidence *podEvidence) bool {
	reason := DropUnknownPod
	if s != nil {
		reason = s.addSample(sample, evidence, &in.validation)
	}
	if reason != accepted {
		in.node.store.dropCounts[reason].Add(1)
	}
	return reason == accepted
}

func (in *ingestion) observeNode() {
	if self := &in.node.self; in.result.Node.Has != 0 {
		if len(self.series) == 0 {
			self.series = []series{{name: unique.Make("")}}
		}
		in.addSample(&self.series[0], &in.result.Node, nil)
	}
}

// observeContainers returns the number of accepted samples.
func (in *ingestion) observeContainers() (validCount int) {
	var evidence map[*entry]*podEvidence
	for i := range in.result.Containers {
		sample := &in.result.Containers[i]
		if !hasZero(&sample.Sample) {
			if in.addSample(in.node.findOrAddSeries(sample), &sample.Sample, nil) {
				validCount++
			}
			continue
		}
		if evidence == nil {
			evidence = in.collectEvidence()
		}
		// Some runtimes report terminated containers with zeros, which is not an error.
		if e := in.findEntry(sample); !isStoppedContainer(e, sample) && in.addSample(in.node.findOrAddSeries(sample), &sample.Sample, evidence[e]) {
			validCount++
		}
	}
	return validCount
}

// isStoppedContainer reports whether the status of the pod in e, which may be nil, has the container of sample as not running.
func isStoppedContainer(e *entry, sample *ContainerSample) bool {
	if e == nil || e.pod == nil {
		return false
	}
	c := e.pod.Container(string(sample.Container))
	return c != nil && !c.IsRunning
}

// collectEvidence returns the evidence for each bound pod that has a container sample with a zero.
func (in *ingestion) collectEvidence() map[*entry]*podEvidence {
	containers := in.result.Containers
	evidence := map[*entry]*podEvidence{}
	for i := range containers {
		if sample := &containers[i]; hasZero(&sample.Sample) {
			if e := in.findEntry(sample); e != nil && e.pod != nil {
				evidence[e] = &podEvidence{}
			}
		}
	}
	visitSamples := func(samples []ContainerSample, visit func(*podEvidence, *Sample)) {
		for i := range samples {
			if sample := &samples[i]; in.validation.checkSample(&sample.Sample) == accepted {
				if p := evidence[in.findEntry(sample)]; p != nil {
					visit(p, &sample.Sample)
				}
			}
		}
	}
	visitSamples(containers, (*podEvidence).addContainer)
	visitSamples(in.decodePods(), func(p *podEvidence, sample *Sample) { p.total = *sample })
	return evidence
}

// observePods tracks the pod_* series of the pods in which a running container has no valid sample. It reports whether
// any such pod has no usable pod_* sample either.
func (in *ingestion) observePods() (hasMissingPod bool) {
	now, incompleteCount := in.validation.now, 0
	for _, e := range in.node.pods {
		if e.isMissingContainerSample(now) {
			incompleteCount++
		} else if hasRunningContainer(e.pod) {
			e.podSeries = nil
		}
	}
	if incompleteCount == 0 {
		return false
	}
	samples := in.decodePods()
	for i := range samples {
		sample := &samples[i]
		// A new pod's series are zero for its first 10 to 19 s, which is not an error.
		if e := in.findEntry(sample); e != nil && e.isMissingContainerSample(now) && !hasZero(&sample.Sample) {
			if e.podSeries == nil {
				e.podSeries = &series{isFromPreviousPod: e.previousPodStart != 0}
			}
			if in.addSample(e.podSeries, &sample.Sample, nil) && e.canUsePodSeries(now) {
				incompleteCount--
			}
		}
	}
	return incompleteCount > 0
}

func (in *ingestion) decodePods() []ContainerSample {
	if !in.hasDecodedPods && in.result.DecodePods != nil {
		in.podSamples, in.hasDecodedPods = in.result.DecodePods(), true
	}
	return in.podSamples
}

// findEntry returns the entry of the pod that sample names, or nil.
func (in *ingestion) findEntry(sample *ContainerSample) *entry {
	if index, found := in.node.searchSample(sample); found {
		return in.node.pods[index]
	}
	return nil
}
