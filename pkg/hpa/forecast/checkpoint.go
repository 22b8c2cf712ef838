package forecast

import (
	"encoding/binary"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

const checkpointVersion = 1

// Save returns the history as the data of a checkpoint, without its source.
func (f *Forecaster) Save(now time.Time) v1alpha1.CheckpointData {
	data := v1alpha1.CheckpointData{
		Version: checkpointVersion, SaveTime: metav1.NewTime(now), StartTime: metav1.NewTime(toTime(f.series.startIndex)),
		Demand: make([]byte, 0, 2*len(f.series.levels)), LeadTimeSeconds: int32(f.leadTimer.computeMedian().Seconds()), PodRequest: f.size.PodRequest,
		IsWorthCost: f.isWorthCost || f.wasWorthCost,
	}
	for _, l := range f.series.levels {
		data.Demand = binary.BigEndian.AppendUint16(data.Demand, uint16(l))
	}
	return data
}

// Load fills the gaps of the history up to time now from data.
func (f *Forecaster) Load(data *v1alpha1.CheckpointData, now time.Time) error {
	stored, err := decodeSeries(data)
	if err != nil {
		return err
	}
	f.series.fillGaps(stored, toIndex(now))
	if data.LeadTimeSeconds > 0 && len(f.leadTimer.samples) == 0 {
		f.leadTimer.addSample(min(time.Duration(data.LeadTimeSeconds)*time.Second, maxMeasuredLeadTime))
	}
	f.nextReplayAt, f.wasWorthCost = time.Time{}, data.IsWorthCost
	return nil
}

// ReadPoints returns the history in checkpoint, oldest first. A gap has no point.
func ReadPoints(checkpoint *v1alpha1.HorizontalAutoscalerCheckpoint) (points []Point, err error) {
	stored, err := decodeSeries(&checkpoint.Data)
	if err != nil {
		return nil, err
	}
	for i, l := range stored.levels {
		if l != gapLevel {
			points = append(points, Point{toTime(stored.startIndex + int64(i)), l.toDemand()})
		}
	}
	return points, nil
}

// CheckVersion returns an error if data has a format that this release cannot read.
func CheckVersion(data *v1alpha1.CheckpointData) error {
	if data.Version != checkpointVersion {
		return fmt.Errorf("the checkpoint has data.version %d, and this release reads only %d", data.Version, checkpointVersion)
	}
	return nil
}

func decodeSeries(data *v1alpha1.CheckpointData) (*series, error) {
	if err := CheckVersion(data); err != nil {
		return nil, err
	}
	if len(data.Demand)%2 != 0 {
		return nil, fmt.Errorf("data.demand has an odd length of %d bytes", len(data.Demand))
	}
	stored := &series{startIndex: toIndex(data.StartTime.Time), levels: make([]level, len(data.Demand)/2)}
	for i := range stored.levels {
		stored.levels[i] = level(binary.BigEndian.Uint16(data.Demand[2*i:]))
	}
	return stored, nil
}
