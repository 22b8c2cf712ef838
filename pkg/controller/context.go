package controller

import (
	"context"
	"time"
)

// WithCancelDelay returns a context that is canceled delay after parent, for writes that must outlast a leadership.
func WithCancelDelay(parent context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(delay, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
