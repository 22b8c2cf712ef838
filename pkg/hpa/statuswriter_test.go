package hpa

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

func (f *fixture) startStatusWriter() *statusWriter {
	writer := newStatusWriter(f.t.Context(), f.config)
	go writer.run(f.t.Context())
	return writer
}

func newTestState(key hpacache.Key) *autoscalerState {
	return newAutoscalerState(&hpacache.Autoscaler{Key: key}, decision.DefaultSettings())
}

func applyDecision(s *autoscalerState, desiredReplicas int32, message string) {
	s.status.applyResult(s.object, &decision.Result{Decision: v1alpha1.Decision{Time: metav1.Now(), DesiredReplicas: desiredReplicas, Message: message}}, false)
}

func enqueueDecision(writer *statusWriter, s *autoscalerState, desiredReplicas int32, message string) {
	applyDecision(s, desiredReplicas, message)
	writer.enqueue(s)
	synctest.Wait()
}

func TestStatusWriterThrottlesInsignificantChanges(t *testing.T) {
	for name, testCase := range map[string]struct {
		delay                time.Duration
		desiredReplicas      int32
		message              string
		isDeleted, isWritten bool
	}{
		"desiredReplicas changes":              {desiredReplicas: 3, isWritten: true},
		"message changes within a sync period": {delay: syncPeriod - time.Second, desiredReplicas: 2, message: "changed"},
		"message changes after a sync period":  {delay: syncPeriod, desiredReplicas: 2, message: "changed", isWritten: true},
		"only the decision time changes":       {delay: syncPeriod, desiredReplicas: 2},
		"autoscaler is deleted":                {desiredReplicas: 3, isDeleted: true},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				writer, s := f.startStatusWriter(), newTestState(hpacache.Key{Name: "web"})
				enqueueDecision(writer, s, 2, "")
				assertEqual(t, "initial patches", 1, f.readCounter(&f.statusPatchCount))

				advanceTime(testCase.delay)
				s.isDeleted.Store(testCase.isDeleted)
				enqueueDecision(writer, s, testCase.desiredReplicas, testCase.message)
				assertEqual(t, "is written", testCase.isWritten, f.readCounter(&f.statusPatchCount) > 1)
			})
		})
	}
}

func TestStatusWriterRateLimitsOnlyThrottledQueue(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		const refreshCount = 5 * throttledWritesPerSecond
		writer := f.startStatusWriter()
		for range refreshCount {
			enqueueDecision(writer, newTestState(hpacache.Key{Name: "refreshed"}), 0, "changed")
		}
		enqueueDecision(writer, newTestState(hpacache.Key{Name: "web"}), 3, "")
		assertEqual(t, "status.desiredReplicas", 3, f.getStatus("web").DesiredReplicas)

		initialCount := f.readCounter(&f.statusPatchCount)
		advanceTime(time.Second + time.Millisecond)
		assertEqual(t, "patches in one second", throttledWritesPerSecond, f.readCounter(&f.statusPatchCount)-initialCount)
		advanceTime(5 * time.Second)
		assertEqual(t, "total patches", refreshCount+1, f.readCounter(&f.statusPatchCount))
	})
}

func TestStatusWriterRetriesFailedPatchUnlessNotFound(t *testing.T) {
	for name, testCase := range map[string]struct {
		onFirstPatch       func(context.Context) error
		expectedRetryCount int
	}{
		"error":     {func(context.Context) error { return errInjected }, 1},
		"timeout":   {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, 1},
		"not found": {func(context.Context) error { return apierrors.NewNotFound(schema.GroupResource{}, "web") }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				f.onStatusPatch = func(ctx context.Context, attempt int) error {
					if attempt == 1 {
						return testCase.onFirstPatch(ctx)
					}
					return nil
				}
				enqueueDecision(f.startStatusWriter(), newTestState(hpacache.Key{Name: "web"}), 3, "")
				advanceTime(syncPeriod - time.Millisecond)
				assertEqual(t, "patches in the first sync period", 1, f.readCounter(&f.statusPatchCount))

				advanceTime(4 * syncPeriod)
				assertEqual(t, "retries", testCase.expectedRetryCount, f.readCounter(&f.statusPatchCount)-1)
				assertEqual(t, "FailedUpdateStatus events", testCase.expectedRetryCount, f.countEvents("FailedUpdateStatus"))
			})
		})
	}
}

func TestStatusWriterSynchronousWriteContinuesUntilShutdownTimeout(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.onStatusPatch = func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return ctx.Err()
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		s, startTime := newTestState(hpacache.Key{Name: "web"}), time.Now()
		applyDecision(s, 3, "")
		f.startStatusWriter().writeSynchronously(ctx, s)
		assertEqual(t, "write duration", shutdownWriteTimeout, time.Since(startTime))
	})
}
