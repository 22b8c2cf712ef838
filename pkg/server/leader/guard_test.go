package leader

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
)

type successTransport struct{}

func (successTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func sendThroughGuard(ctx context.Context, method string) error {
	response, err := GuardWrites(successTransport{}).RoundTrip(httptest.NewRequestWithContext(ctx, method, "/", nil))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestGuardWritesRejectsWritesOfExpiredLeadership(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, err := NewLeaseLock(fake.NewClientset().CoordinationV1(), types.NamespacedName{Namespace: "kube-system", Name: "lease"}, func() {})
		if err != nil {
			t.Fatal(err)
		}
		replica, taskContexts := &fakeReplica{Interface: lock}, make(chan context.Context, 2)
		election := &Election{Lock: replica, CanLead: func() bool { return true }, Tasks: []func(context.Context){func(ctx context.Context) {
			taskContexts <- context.WithoutCancel(ctx)
			<-ctx.Done()
		}}}
		go election.Run(t.Context())
		assertResult := func(name string, ctx context.Context, method string, expected error) {
			t.Helper()
			if actual := sendThroughGuard(ctx, method); !errors.Is(actual, expected) {
				t.Errorf("%s: expected error %v, actual %v", name, expected, actual)
			}
		}

		first := <-taskContexts
		time.Sleep(time.Minute)
		assertResult("write with a fresh Lease", first, http.MethodPut, nil)

		replica.isPartitioned.Store(true)
		time.Sleep(renewDeadline)
		assertResult("write after the deadline", first, http.MethodPut, ErrLeaseExpired)
		assertResult("read after the deadline", first, http.MethodGet, nil)
		assertResult("write outside a leader task", t.Context(), http.MethodPut, nil)

		replica.isPartitioned.Store(false)
		assertResult("write of the next leadership", <-taskContexts, http.MethodPut, nil)
		assertResult("write of the previous leadership", first, http.MethodPut, ErrLeaseExpired)
	})
}
