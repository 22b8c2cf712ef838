package hpa

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

func TestStatusSizeIsIndependentOfMetricNameLength(t *testing.T) {
	name := strings.Repeat("é", 300<<10)
	for caseName, result := range map[string]decision.AdapterResult{"value": {Values: []int64{2000}}, "error": {Err: errors.New("no metric " + name)}} {
		t.Run(caseName, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				f.fetchMetric = func() decision.AdapterResult { return result }
				f.createDeployment("web")
				autoscaler := newQueueAutoscaler()
				autoscaler.Spec.Metrics[0].External.Metric.Name = name
				f.autoscalers.Apply(autoscaler)
				f.startController()
				advanceTime(syncPeriod)

				status := f.getStatus("web")
				encoded, err := json.Marshal(status)
				if err != nil || status.LastDecision == nil || len(encoded) > 16<<10 {
					t.Errorf("expected a decision in at most 16 KiB, actual %d bytes (error %v)", len(encoded), err)
				}
			})
		})
	}
}
