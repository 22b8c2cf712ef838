package decision

// usageRiseFactor is how far a pod must exceed its target, and its own previous usage, to indicate a rise of load.
const usageRiseFactor = 1.1

// MaxSparsePodCount is the size up to which the scheduled scrapes of a workload's nodes are too few to notice a rise soon.
const MaxSparsePodCount = 9

// detectUsageRise sets Result.NeedsFrequentSamples and Result.overloadByPod.
func (e *evaluation) detectUsageRise() {
	result := e.result
	result.NeedsFrequentSamples = result.burst.estimate.replicas > 0
	for metricIndex, candidate := range e.proposals {
		if candidate.err != nil || candidate.metric.resource == "" {
			continue
		}
		for i, s := range candidate.groups.counted {
			ratio := computeMeanRatio(candidate.metric, candidate.groups.counted[i:i+1])
			key := podMetric{s.pod.Name, metricIndex}
			previous := e.history.overloadByPod[key]
			if ratio <= usageRiseFactor {
				if ratio <= 1 || previous == 0 {
					continue
				}
				ratio = previous // Noise around the threshold is not a new rise.
			}
			if result.overloadByPod == nil {
				result.overloadByPod = map[podMetric]float64{}
			}
			result.overloadByPod[key] = ratio
			result.NeedsFrequentSamples = result.NeedsFrequentSamples || ratio > usageRiseFactor*previous
		}
	}
}

// podMetric names one metric of one pod.
type podMetric struct {
	pod         string
	metricIndex int
}
