package hpa

import (
	"errors"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
)

func TestRescaleHandlesUpdateOutcomes(t *testing.T) {
	for name, testCase := range map[string]struct {
		onFirstUpdate                             func(f *fixture, apply func() error) error
		expectedReplicas                          int32
		expectedUpdateCount, expectedFailureCount int
		isRescaleRecorded                         bool
	}{
		"success": {
			onFirstUpdate:    func(_ *fixture, apply func() error) error { return apply() },
			expectedReplicas: scaledReplicas, expectedUpdateCount: 1, isRescaleRecorded: true,
		},
		"conflict with unchanged spec.replicas is retried": {
			onFirstUpdate: func(f *fixture, apply func() error) error {
				return errors.Join(f.setReplicas("web", initialReplicas), apply())
			},
			expectedReplicas: scaledReplicas, expectedUpdateCount: 2, isRescaleRecorded: true,
		},
		"concurrent change of spec.replicas is not overwritten": {
			onFirstUpdate:    func(f *fixture, apply func() error) error { return errors.Join(f.setReplicas("web", 0), apply()) },
			expectedReplicas: 0, expectedUpdateCount: 1,
		},
		"lost response is recorded without a second update": {
			onFirstUpdate:    func(_ *fixture, apply func() error) error { return errors.Join(apply(), errInjected) },
			expectedReplicas: scaledReplicas, expectedUpdateCount: 1, expectedFailureCount: 1, isRescaleRecorded: true,
		},
		"failed update is not recorded": {
			onFirstUpdate:    func(*fixture, func() error) error { return errInjected },
			expectedReplicas: initialReplicas, expectedUpdateCount: 1, expectedFailureCount: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				f.onScaleUpdate = func(attempt int, apply func() error) error {
					if attempt == 1 {
						return testCase.onFirstUpdate(f, apply)
					}
					return apply()
				}
				f.createDeployment("web")
				f.autoscalers.Apply(newAutoscaler("web", "web"))
				f.startController()
				advanceTime(5 * time.Second)

				f.assertReplicas("web", testCase.expectedReplicas)
				assertEqual(t, "scale updates", testCase.expectedUpdateCount, f.readCounter(&f.scaleUpdateCount))
				assertEqual(t, "FailedRescale events", testCase.expectedFailureCount, f.countEvents("FailedRescale"))
				assertEqual(t, "write_failures_total", testCase.expectedFailureCount, int(testutil.ToFloat64(f.config.Metrics.writeFailures.WithLabelValues("scale"))))
				assertEqual(t, "has one SuccessfulRescale event", testCase.isRescaleRecorded, f.countEvents("SuccessfulRescale") == 1)
				assertEqual(t, "has lastScaleTime", testCase.isRescaleRecorded, f.getStatus("web").LastScaleTime != nil)
			})
		})
	}
}

func TestRescaleRetriesFailedUpdateAfterSyncPeriod(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.onScaleUpdate = func(attempt int, apply func() error) error {
			if attempt == 1 {
				return errInjected
			}
			return apply()
		}
		f.createDeployment("web")
		f.autoscalers.Apply(newAutoscaler("web", "web"))
		f.startController()

		advanceTime(syncPeriod - time.Millisecond)
		assertEqual(t, "scale updates", 1, f.readCounter(&f.scaleUpdateCount))
		assertEqual(t, "status.desiredReplicas", 0, f.getStatus("web").DesiredReplicas)
		f.assertCondition("web", "FailedUpdateScale", errInjected.Error())

		advanceTime(syncPeriod)
		f.assertReplicas("web", scaledReplicas)
		assertEqual(t, "status.desiredReplicas", scaledReplicas, f.getStatus("web").DesiredReplicas)
	})
}
