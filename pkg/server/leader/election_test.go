package leader

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// fakeReplica wraps a replica's lock, so that a test can partition it from the API server.
type fakeReplica struct {
	resourcelock.Interface
	name                             string
	isPartitioned, isLeader, canLead atomic.Bool
	stop                             context.CancelFunc
}

func (r *fakeReplica) simulateNetwork(ctx context.Context) error {
	if !r.isPartitioned.Load() {
		return nil
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Minute):
	}
	return errors.New("request to the API server timed out")
}

func (r *fakeReplica) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if err := r.simulateNetwork(ctx); err != nil {
		return nil, nil, err
	}
	return r.Interface.Get(ctx)
}

func (r *fakeReplica) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if err := r.simulateNetwork(ctx); err != nil {
		return err
	}
	return r.Interface.Update(ctx, record)
}

func TestElectionRunsTasksOnOneReplicaAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		var elections sync.WaitGroup
		t.Cleanup(elections.Wait)
		var leaderCount atomic.Int32
		startReplica := func(name string) *fakeReplica {
			lock, err := NewLeaseLock(client.CoordinationV1(), types.NamespacedName{Namespace: "kube-system", Name: "lease"}, func() {})
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			replica := &fakeReplica{Interface: lock, name: name, stop: cancel}
			task := func(leaderCtx context.Context) {
				if replica.isLeader.Store(true); leaderCount.Add(1) > 1 {
					t.Errorf("replica %s became leader while another replica's task was running", name)
				}
				<-leaderCtx.Done()
				time.Sleep(time.Second) // Simulates an in-flight write.
				leaderCount.Add(-1)
				replica.isLeader.Store(false)
			}
			election := &Election{Lock: replica, CanLead: replica.canLead.Load, Tasks: []func(context.Context){task}}
			elections.Go(func() { election.Run(ctx) })
			return replica
		}
		assertLeader := func(expected *fakeReplica, delay time.Duration, event string) {
			t.Helper()
			if time.Sleep(delay); !expected.isLeader.Load() {
				t.Fatalf("expected replica %s to be leader %s after %s", expected.name, delay, event)
			}
		}
		first := startReplica("first")
		if time.Sleep(time.Minute); first.isLeader.Load() {
			t.Fatal("a replica became leader although CanLead is false")
		}
		first.canLead.Store(true)
		assertLeader(first, time.Second, "startup")
		second := startReplica("second")
		second.canLead.Store(true)
		assertLeader(first, time.Minute, "a second replica started")
		first.isPartitioned.Store(true)
		assertLeader(second, 25*time.Second, "the leader was partitioned")
		first.isPartitioned.Store(false)
		assertLeader(second, 2*time.Minute, "the partition ended")
		second.canLead.Store(false)
		assertLeader(first, 7*time.Second, "the second replica became ineligible")
		second.canLead.Store(true)
		assertLeader(first, 2*time.Minute, "the second replica became eligible again")
		first.canLead.Store(false)
		assertLeader(second, 7*time.Second, "the first replica became ineligible")
		first.canLead.Store(true)
		second.stop()
		assertLeader(first, 5*time.Second, "a graceful shutdown")
	})
}
