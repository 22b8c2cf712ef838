package recommender

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/histogram"
)

const (
	checkpointVersion = "v3"
	// PeaksAnnotation holds the state for which the checkpoint format has no field: the latest OOM kill, and the memory
	// peaks of unfinished intervals, which are the only memory data during the first interval.
	PeaksAnnotation = "autoscaling.plimsoll.dev/open-peaks"
	// maxSavedPeaks limits the annotation to about 30 KiB. The lowest peaks are omitted; new samples of running pods
	// restore them.
	maxSavedPeaks = 500
)

// savedPeaks is the content of PeaksAnnotation. Times are in Unix seconds.
type savedPeaks struct {
	// UpdateTime equals status.lastUpdateTime, unless another recommender has since rewritten the status.
	UpdateTime int64 `json:"updated"`
	// Peaks holds, for each pod, the interval's end time, the peak usage in bytes, and the bytes required after OOM
	// kills.
	Peaks            map[PodKey][3]int64 `json:"peaks,omitempty"`
	OOMMemoryFloor   int64               `json:"raised,omitempty"`
	OOMMemoryFloorAt int64               `json:"raisedAt,omitempty"`
	RaisedRange      raisedRange         `json:"raisedRange,omitzero"`
	// UsageMemory is status.memoryHistogram without the OOM bumps.
	UsageMemory *vpav1.HistogramCheckpoint `json:"usageHistogram,omitempty"`
	// HalfLives holds the half-lives of CPU and memory in seconds, unless both are histogram.DefaultHalfLife.
	HalfLives [resources.KindCount]float64 `json:"halfLives,omitzero"`
}

// Save writes h to the status and annotations of checkpoint.
func (h *History) Save(checkpoint *vpav1.VerticalPodAutoscalerCheckpoint, now time.Time) error {
	saved := savedPeaks{UpdateTime: now.Unix(), Peaks: map[PodKey][3]int64{}}
	if h.oomMemoryFloor > 0 {
		saved.OOMMemoryFloor, saved.OOMMemoryFloorAt = h.oomMemoryFloor, h.oomMemoryFloorAt.Unix()
		saved.RaisedRange = h.raisedRange
	}
	if cpu, memory := h.cpu.HalfLife(), h.memory.HalfLife(); cpu != histogram.DefaultHalfLife || memory != histogram.DefaultHalfLife {
		saved.HalfLives = [...]float64{cpu.Seconds(), memory.Seconds()}
	}
	if h.usageMemory != nil {
		saved.UsageMemory = new(saveHistogram(h.usageMemory))
	}
	pods := slices.SortedFunc(maps.Keys(h.openPeaks), func(a, b PodKey) int {
		return cmp.Compare(h.openPeaks[b].maxBytes(), h.openPeaks[a].maxBytes())
	})
	for _, pod := range pods[:min(len(pods), maxSavedPeaks)] {
		p := h.openPeaks[pod]
		saved.Peaks[pod] = [3]int64{time.UnixMilli(p.intervalEnd).Unix(), p.usageBytes, p.oomBumpedBytes}
	}
	if err := errors.Join(setJSONAnnotation(checkpoint, PeaksAnnotation, saved), h.saveBasis(checkpoint), h.saveDemand(checkpoint)); err != nil {
		return err
	}
	checkpoint.Status = vpav1.VerticalPodAutoscalerCheckpointStatus{
		Version:           checkpointVersion,
		LastUpdateTime:    metav1.NewTime(now),
		FirstSampleStart:  metav1.NewTime(h.firstSampleAt),
		LastSampleStart:   metav1.NewTime(h.lastSampleAt),
		TotalSamplesCount: int(math.Ceil(h.sampledMinutes)),
		CPUHistogram:      saveHistogram(&h.cpu),
		MemoryHistogram:   saveHistogram(&h.memory),
	}
	return nil
}

func setJSONAnnotation(checkpoint *vpav1.VerticalPodAutoscalerCheckpoint, key string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encoding the annotation %s: %w", key, err)
	}
	metav1.SetMetaDataAnnotation(&checkpoint.ObjectMeta, key, string(encoded))
	return nil
}

// Load restores a History from a checkpoint written by this or the upstream recommender.
func Load(checkpoint *vpav1.VerticalPodAutoscalerCheckpoint) (*History, error) {
	status := &checkpoint.Status
	if status.Version != checkpointVersion {
		return nil, fmt.Errorf("status.version is %q, but only %s is supported", status.Version, checkpointVersion)
	}
	h := &History{
		firstSampleAt: status.FirstSampleStart.Time, lastSampleAt: status.LastSampleStart.Time,
		sampledMinutes: float64(max(status.TotalSamplesCount, 0)), oomKillsCountedUntil: status.LastUpdateTime.Time,
	}
	var err error
	if h.cpu, err = loadHistogram(status.CPUHistogram); err != nil {
		return nil, fmt.Errorf("cpuHistogram: %w", err)
	}
	if h.memory, err = loadHistogram(status.MemoryHistogram); err != nil {
		return nil, fmt.Errorf("memoryHistogram: %w", err)
	}
	// The annotation is optional: if it is missing, malformed or stale, only the open peaks and the OOM state are
	// lost.
	var saved savedPeaks
	if json.Unmarshal([]byte(checkpoint.Annotations[PeaksAnnotation]), &saved) == nil && saved.UpdateTime == status.LastUpdateTime.Unix() {
		h.loadPeaks(saved)
	}
	h.loadBasis(checkpoint)
	h.loadDemand(checkpoint)
	return h, nil
}

func (h *History) loadPeaks(saved savedPeaks) {
	clampBytes := func(n int64) int64 { return min(max(n, 0), resources.Max) }
	for pod, p := range saved.Peaks {
		h.setPeak(pod, memoryPeak{intervalEnd: time.Unix(p[0], 0).UnixMilli(), usageBytes: clampBytes(p[1]), oomBumpedBytes: clampBytes(p[2])})
	}
	if saved.OOMMemoryFloor > 0 {
		h.oomMemoryFloor, h.oomMemoryFloorAt = clampBytes(saved.OOMMemoryFloor), time.Unix(saved.OOMMemoryFloorAt, 0)
		h.raisedRange = saved.RaisedRange
	}
	if saved.UsageMemory != nil {
		if usageMemory, err := loadHistogram(*saved.UsageMemory); err == nil {
			h.usageMemory = &usageMemory
		}
	}
	h.setHalfLives(convertHalfLife(saved.HalfLives[resources.CPU]), convertHalfLife(saved.HalfLives[resources.Memory]))
}

func convertHalfLife(seconds float64) time.Duration {
	if seconds < 1 || seconds > time.Duration(math.MaxInt64).Seconds()/2 {
		return histogram.DefaultHalfLife
	}
	return time.Duration(seconds * float64(time.Second))
}

func saveHistogram(h *histogram.Histogram) vpav1.HistogramCheckpoint {
	s := h.Save()
	return vpav1.HistogramCheckpoint{ReferenceTimestamp: metav1.NewTime(s.ReferenceTime), TotalWeight: s.TotalWeight, BucketWeights: s.Weights}
}

func loadHistogram(c vpav1.HistogramCheckpoint) (histogram.Histogram, error) {
	return histogram.Load(histogram.Snapshot{ReferenceTime: c.ReferenceTimestamp.Time, TotalWeight: c.TotalWeight, Weights: c.BucketWeights})
}
