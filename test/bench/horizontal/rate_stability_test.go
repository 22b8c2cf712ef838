package horizontal

import (
	"testing"
	"time"
)

func TestReplicaChangesGiveReversalsAndMean(t *testing.T) {
	start := time.Now()
	for name, test := range map[string]struct {
		// replicas has one value for each second.
		replicas          []int32
		expectedReversals int
		expectedMean      float64
	}{
		"constant":      {[]int32{4, 4, 4, 4}, 0, 4},
		"one direction": {[]int32{4, 5, 5, 6}, 0, 5},
		"up, down, up":  {[]int32{4, 5, 4, 5}, 2, 4.5},
	} {
		var changes []replicaChange
		for second := 1; second < len(test.replicas); second++ {
			if from, to := test.replicas[second-1], test.replicas[second]; from != to {
				changes = append(changes, replicaChange{from: from, to: to, time: start.Add(time.Duration(second) * time.Second)})
			}
		}
		reversals, mean := countReversals(changes), computeMeanReplicas(test.replicas[0], changes, start, start.Add(4*time.Second))
		if reversals != test.expectedReversals || mean != test.expectedMean {
			t.Errorf("%s: %d reversals and mean %v, expected %d and %v", name, reversals, mean, test.expectedReversals, test.expectedMean)
		}
	}
}
