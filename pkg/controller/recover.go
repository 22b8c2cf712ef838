// Package controller holds the code shared by the horizontal and vertical reconcilers: work queues, panic
// recovery, a typed informer, event recorders, conditions and status patches.
//
// Invariants:
//   - a panic in a function passed to this package is recovered and counted, and never terminates the process;
//   - a Queue never reconciles one key concurrently, nor during the backoff that follows its panic;
//   - a status patch applies only to the object with the given UID.
//
// All types are safe for concurrent use.
package controller

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const (
	// stackLogInterval limits stack traces in the log, since a handler may panic on every event.
	stackLogInterval = 10 * time.Second
	// restartDelay is the time between a task's panic and its restart.
	restartDelay = 10 * time.Second
)

// ErrPanic is wrapped by the error that reports a recovered panic.
var ErrPanic = errors.New("recovered from a panic")

// NewPanicCounter returns plimsoll_reconcile_panics_total, registered with registerer unless that is nil.
func NewPanicCounter(registerer prometheus.Registerer) *prometheus.CounterVec {
	return promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "plimsoll_reconcile_panics_total", Help: "Panics recovered in an autoscaler's workers, event handlers and background tasks.",
	}, []string{"controller"})
}

// Recoverer recovers, counts and logs the panics of one controller. Code that runs under it must
// release its locks with defer.
type Recoverer struct {
	controllerName string
	panicCount     prometheus.Counter
	logLimiter     rate.Sometimes
}

// NewRecoverer returns a Recoverer that counts in panicCounter under the label controllerName.
func NewRecoverer(controllerName string, panicCounter *prometheus.CounterVec) *Recoverer {
	return &Recoverer{
		controllerName: controllerName,
		panicCount:     panicCounter.WithLabelValues(controllerName),
		logLimiter:     rate.Sometimes{Interval: stackLogInterval},
	}
}

// Call calls fn, and returns an error that wraps ErrPanic if fn panics.
func (r *Recoverer) Call(fn func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v", ErrPanic, value)
			r.panicCount.Inc()
			r.logLimiter.Do(func() {
				klog.ErrorS(err, "Internal error in an autoscaler; please report it as a bug", "controller", r.controllerName, "stack", string(debug.Stack()))
			})
		}
	}()
	fn()
	return nil
}

// RunWithRestart runs task, and restarts it restartDelay after each panic until ctx is canceled.
func (r *Recoverer) RunWithRestart(ctx context.Context, task func(context.Context)) {
	for r.Call(func() { task(ctx) }) != nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartDelay):
		}
	}
}

// RunPeriodically runs task immediately and then after each period, until ctx is canceled.
func (r *Recoverer) RunPeriodically(ctx context.Context, period time.Duration, task func(context.Context)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) { _ = r.Call(func() { task(ctx) }) }, period)
}

// WrapHandler returns handler with panic recovery. An event on which it panics is dropped.
func WrapHandler[T any](r *Recoverer, handler func(T)) func(T) {
	return func(event T) { _ = r.Call(func() { handler(event) }) }
}

// WrapChangeHandler is WrapHandler for a handler that takes an object's old and new versions.
func WrapChangeHandler[T any](r *Recoverer, handler func(before, after T)) func(before, after T) {
	return func(before, after T) { _ = r.Call(func() { handler(before, after) }) }
}
