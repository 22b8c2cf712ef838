package kubelet

import (
	"context"
	"sync"
	"time"
)

const (
	maxConcurrentDials = 128
	// maxDialSlotHold is how long one dial may hold a dialLimiter slot. A slower dial is blocked on the network, not on CPU,
	// so its slot is released while the dial continues.
	maxDialSlotHold = time.Second
)

// dialLimiter is a semaphore on connection attempts. Without it, thousands of handshakes that compete for CPU would all
// time out and be retried.
type dialLimiter chan struct{}

// acquire blocks until a slot is free or ctx is canceled. release is idempotent.
func (d dialLimiter) acquire(ctx context.Context) (release func()) {
	select {
	case d <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	releaseOnce := sync.OnceFunc(func() { <-d })
	holdTimer := time.AfterFunc(maxDialSlotHold, releaseOnce)
	return func() {
		holdTimer.Stop()
		releaseOnce()
	}
}
