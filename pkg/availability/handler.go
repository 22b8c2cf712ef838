package availability

import (
	"context"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// WrapHandler reports the replica's status in discovery responses, and moves clients to a better peer.
// Requests must have a RequestInfo in their context.
//
// kube-apiserver keeps using an established connection to an unready pod, so readiness alone moves no client.
// With HTTP/2, "Connection: close" sends a GOAWAY frame: open requests finish, and the next request opens a new connection.
func (m *Monitor) WrapHandler(next http.Handler, codecs runtime.NegotiatedSerializer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || !strings.HasPrefix(r.URL.Path, groupPath) {
			next.ServeHTTP(w, r)
			return
		}
		m.mu.Lock()
		s, servingCtx, lastLeaseAccess := m.state, m.servingCtx, m.lastLeaseAccess
		m.mu.Unlock()
		switch {
		case !info.IsResourceRequest:
			m.buildStatus(s, lastLeaseAccess).writeHeader(w.Header())
			// The next probe must be able to reach another replica.
			if s.shouldProbe(time.Now()) {
				w.Header().Set("Connection", "close")
			}
		case s.isRejecting():
			w.Header().Set("Connection", "close")
			responsewriters.ErrorNegotiated(newRetryError(), codecs, schema.GroupVersion{Version: "v1"}, w, r)
			return
		case info.Verb == "watch":
			ctx, cancel := context.WithCancel(r.Context())
			stop := context.AfterFunc(servingCtx, cancel)
			// Not deferred: with the APIServingWithRoutine feature gate, a watch outlives this call.
			context.AfterFunc(ctx, func() { stop() })
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

func (m *Monitor) buildStatus(s state, lastLeaseAccess time.Time) (status replicaStatus) {
	if s.isReady {
		status.reachableFraction = s.reachableFraction()
		if time.Since(lastLeaseAccess) < leaseAccessTTL {
			status.lease = m.config.Lease
		}
	}
	return status
}

// newRetryError returns a 503 with Retry-After, on which client-go repeats the request up to 10 times.
func newRetryError() error {
	err := apierrors.NewServiceUnavailable("this replica of the metrics server reaches too few kubelets; retry to get another replica")
	err.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	return err
}
