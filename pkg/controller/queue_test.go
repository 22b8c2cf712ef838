package controller

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
)

func newTestRecoverer() *Recoverer { return NewRecoverer("test", NewPanicCounter(nil)) }

func assertPanicCount(t *testing.T, recoverer *Recoverer, expected float64) {
	t.Helper()
	if actual := testutil.ToFloat64(recoverer.panicCount); actual != expected {
		t.Errorf("panic count: expected %v, actual %v", expected, actual)
	}
}

func TestQueueRetriesWithBackoff(t *testing.T) {
	returnError := func() error { return errors.New("injected error") }
	raisePanic := func() error { panic("injected panic") }
	for name, testCase := range map[string]struct {
		fail               func() error
		isAddedOnFailure   bool
		expectedSeconds    []int
		expectedPanicCount float64
	}{
		"error":                           {returnError, false, []int{0, 1, 3, 7, 11}, 0},
		"panic":                           {raisePanic, false, []int{0, 1, 3, 7, 11}, 4},
		"Add bypasses an error's backoff": {returnError, true, []int{0, 0, 0, 0, 0, 1}, 0},
		"Add waits for a panic's backoff": {raisePanic, true, []int{0, 1, 3, 7, 11}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const failureCount, maxBackoff = 4, 4 * time.Second
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				recoverer, startTime := newTestRecoverer(), time.Now()
				queue := NewQueue[string](ctx, "test", maxBackoff, recoverer)
				queue.Add("failing")
				queue.Add("healthy")
				secondsByKey := map[string][]int{}
				queue.Run(ctx, 1, strings.ToLower, func(_ context.Context, key string) error {
					secondsByKey[key] = append(secondsByKey[key], int(time.Since(startTime).Seconds()))
					if key == "healthy" || len(secondsByKey[key]) > failureCount {
						return nil
					}
					if testCase.isAddedOnFailure {
						queue.Add(key)
					}
					return testCase.fail()
				})
				if actual := secondsByKey["failing"]; !slices.Equal(actual, testCase.expectedSeconds) {
					t.Errorf("failing key: expected reconciles at seconds %v, actual %v", testCase.expectedSeconds, actual)
				}
				if actual := secondsByKey["healthy"]; !slices.Equal(actual, []int{0}) {
					t.Errorf("healthy key: expected one reconcile at second 0, actual %v", actual)
				}
				if actual := queue.backoff.NumRequeues("failing"); actual != 0 {
					t.Errorf("expected a success to reset the backoff, actual failure count %d", actual)
				}
				assertPanicCount(t, recoverer, testCase.expectedPanicCount)
			})
		})
	}
}

func TestRecovererContinuesTasksAfterPanic(t *testing.T) {
	for name, testCase := range map[string]struct {
		run           func(context.Context, *Recoverer, func(context.Context))
		expectedCalls int32
	}{
		"RunWithRestart": {func(ctx context.Context, r *Recoverer, task func(context.Context)) { r.RunWithRestart(ctx, task) }, 3},
		"RunPeriodically": {func(ctx context.Context, r *Recoverer, task func(context.Context)) {
			r.RunPeriodically(ctx, 6*time.Second, task)
		}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
				defer cancel()
				recoverer := newTestRecoverer()
				var callCount atomic.Int32
				testCase.run(ctx, recoverer, func(context.Context) {
					callCount.Add(1)
					panic("injected panic")
				})
				if actual := callCount.Load(); actual != testCase.expectedCalls {
					t.Errorf("calls in 25 s: expected %d, actual %d", testCase.expectedCalls, actual)
				}
				assertPanicCount(t, recoverer, float64(testCase.expectedCalls))
			})
		})
	}
}

func TestWrappedHandlersRecoverPanics(t *testing.T) {
	recoverer := newTestRecoverer()
	var handlers sync.WaitGroup
	handlers.Go(func() { WrapHandler(recoverer, func(int) { panic("injected panic") })(1) })
	handlers.Go(func() { WrapChangeHandler(recoverer, func(_, _ int) { panic("injected panic") })(1, 2) })
	handlers.Wait()
	assertPanicCount(t, recoverer, 2)
}

func TestQueueDoesNotDelayOtherNamespaces(t *testing.T) {
	for _, workerCount := range []int{2, 16} {
		synctest.Test(t, func(t *testing.T) {
			const slowCount = 100
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			queue, start := NewQueue[int](ctx, "test", time.Minute, newTestRecoverer()), time.Now()
			for key := range slowCount + 1 {
				queue.Add(key)
			}
			var reconcileCount atomic.Int32
			getNamespace := func(key int) string { return strconv.FormatBool(key < slowCount) }
			queue.Run(ctx, workerCount, getNamespace, func(_ context.Context, key int) error {
				if reconcileCount.Add(1); key < slowCount {
					time.Sleep(time.Second)
				} else if delay := time.Since(start); delay > 0 {
					t.Errorf("with %d workers, the other namespace waited %s", workerCount, delay)
				}
				return nil
			})
			if actual := reconcileCount.Load(); actual != slowCount+1 {
				t.Errorf("with %d workers: expected %d reconciles, actual %d", workerCount, slowCount+1, actual)
			}
		})
	}
}
