package leader

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// ErrLeaseExpired is the error of a leader task's write while its Lease is not fresh.
var ErrLeaseExpired = errors.New("this replica has not renewed its Lease within the deadline")

// guardedLock records the renewals of one leadership. client-go starts its renewDeadline at each attempt, so a process
// that was stopped for longer than the Lease would otherwise lead for that long again.
type guardedLock struct {
	resourcelock.Interface

	mu sync.Mutex
	// renewedAt is when the last successful renewal was sent. It stops advancing once it is older than renewDeadline,
	// because another replica may have led in between.
	renewedAt time.Time
}

func (l *guardedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.recordRenewal(func() error { return l.Interface.Create(ctx, record) })
}

func (l *guardedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.recordRenewal(func() error { return l.Interface.Update(ctx, record) })
}

func (l *guardedLock) recordRenewal(renew func() error) error {
	sentAt := time.Now()
	err := renew()
	if err == nil && !l.isExpired() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.renewedAt = sentAt
	}
	return err
}

func (l *guardedLock) isExpired() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.renewedAt.IsZero() && time.Since(l.renewedAt) >= renewDeadline
}

type lockContextKey struct{}

// GuardWrites wraps an API client's transport. It rejects a write whose context derives from that of a leader task,
// unless the Lease was renewed within renewDeadline.
func GuardWrites(transport http.RoundTripper) http.RoundTripper { return writeGuard{transport} }

type writeGuard struct{ transport http.RoundTripper }

func (g writeGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if lock, isLeaderTask := request.Context().Value(lockContextKey{}).(*guardedLock); isLeaderTask && request.Method != http.MethodGet && lock.isExpired() {
		if request.Body != nil {
			_ = request.Body.Close() // A RoundTripper must close the body.
		}
		return nil, ErrLeaseExpired
	}
	return g.transport.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the underlying transport, to close its idle connections.
func (g writeGuard) WrappedRoundTripper() http.RoundTripper { return g.transport }
