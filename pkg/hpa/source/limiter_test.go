package source

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// sendHangingRequest runs a request for metric that receives no response before fetchTimeout.
func sendHangingRequest(ctx context.Context, l *limiter, metric types.NamespacedName) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	_ = l.runRequest(ctx, metric, func() error {
		<-ctx.Done()
		return ctx.Err()
	})
}

func TestLimiterRetriesAMetricWhileAnotherNamespaceHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter()
		ctx, cancel := context.WithCancel(t.Context())
		var requests sync.WaitGroup
		defer requests.Wait()
		defer cancel()
		for i := range 200 {
			requests.Go(func() {
				for ctx.Err() == nil {
					sendHangingRequest(ctx, l, types.NamespacedName{Namespace: "hanging", Name: fmt.Sprint("metric-", i)})
					time.Sleep(time.Second)
				}
			})
		}
		time.Sleep(5 * time.Minute)

		metric := types.NamespacedName{Namespace: "recovered", Name: "requests"}
		sendHangingRequest(ctx, l, metric)
		time.Sleep(initialBackoff)
		startTime := time.Now()
		if err := l.runRequest(ctx, metric, func() error { return nil }); err != nil || time.Since(startTime) > 0 {
			t.Errorf("the retry returned %v after %v, expected no error and no delay", err, time.Since(startTime))
		}
	})
}
