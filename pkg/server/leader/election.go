// Package leader runs tasks on one replica at a time, elected through a Lease.
//
// Invariants:
//   - the Lease is renewed until every task has returned, and is then released;
//   - a task's writes through GuardWrites fail unless the Lease is fresh;
//   - losing the Lease cancels the tasks but does not end the process, which runs for election again.
package leader

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	// client-go adds up to 120% of jitter to retryPeriod, so a released Lease is acquired within 3.3 s.
	retryPeriod = 1500 * time.Millisecond
)

// RequestTimeout bounds each request for the Lease, so that one that hangs leaves time for another before renewDeadline.
const RequestTimeout = renewDeadline / 2

// Election is one replica's participation in leader election.
type Election struct {
	Lock resourcelock.Interface
	// CanLead reports whether this replica may acquire or keep the Lease.
	CanLead func() bool
	// Tasks run concurrently during each leadership. They must return when their context is canceled.
	Tasks []func(context.Context)
}

// Run runs for election whenever CanLead is true, until ctx is canceled.
func (e *Election) Run(ctx context.Context) {
	for ctx.Err() == nil && cache.WaitForCacheSync(ctx.Done(), e.CanLead) {
		candidateCtx, cancel := context.WithCancel(ctx)
		lock := &guardedLock{Interface: e.Lock}
		go wait.Until(func() {
			if !e.CanLead() || lock.isExpired() {
				cancel()
			}
		}, time.Second, candidateCtx.Done())
		e.runElectionOnce(candidateCtx, lock)
		cancel()
	}
}

// runElectionOnce acquires the Lease and runs the tasks, until the Lease is lost or ctx is canceled.
func (e *Election) runElectionOnce(ctx context.Context, lock *guardedLock) {
	// renewCtx outlives ctx, so that the Lease is renewed until the tasks have returned.
	renewCtx, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	electedCh, doneCh := make(chan context.Context, 1), make(chan struct{})
	go func() {
		defer close(doneCh)
		leaderelection.RunOrDie(renewCtx, leaderelection.LeaderElectionConfig{
			Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(leaderCtx context.Context) { electedCh <- leaderCtx },
				OnStoppedLeading: func() {},
			},
		})
	}()
	select {
	case <-ctx.Done():
	case leaderCtx := <-electedCh:
		e.runTasks(ctx, context.WithValue(leaderCtx, lockContextKey{}, lock))
	}
	stopRenewing()
	<-doneCh
	if err := e.releaseLease(context.WithoutCancel(ctx)); err != nil {
		klog.FromContext(ctx).V(1).Info("Failed to release the Lease; it will expire", "err", err)
	}
}

// releaseLease lets another replica acquire the Lease immediately. client-go's ReleaseOnCancel does so too,
// but before it cancels leaderCtx after a failed renewal, which could leave the tasks running after the Lease expires.
func (e *Election) releaseLease(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	record, _, err := e.Lock.Get(ctx)
	if err != nil || record.HolderIdentity != e.Lock.Identity() {
		return err
	}
	record.HolderIdentity, record.LeaseDurationSeconds = "", 1
	return e.Lock.Update(ctx, *record)
}

// runTasks runs the tasks until ctx or leaderCtx is canceled, and waits for them to return.
func (e *Election) runTasks(ctx, leaderCtx context.Context) {
	leaderCtx, cancel := context.WithCancel(leaderCtx)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	var tasks sync.WaitGroup
	for _, task := range e.Tasks {
		tasks.Go(func() { task(leaderCtx) })
	}
	<-leaderCtx.Done()
	tasks.Wait()
	klog.FromContext(ctx).Info("Stopped autoscaling: this replica lost or released the Lease")
}
