package leader

import (
	"context"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// NewLeaseLock returns a lock on the named Lease, with an identity unique to this process. It calls
// onAccess after each successful read or update of the Lease.
func NewLeaseLock(client coordinationclient.LeasesGetter, lease types.NamespacedName, onAccess func()) (resourcelock.Interface, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("reading the hostname for the Lease's holderIdentity: %w", err)
	}
	return observedLock{onAccess: onAccess, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: hostname + "_" + string(uuid.NewUUID())},
	}}, nil
}

// observedLock calls onAccess after each successful Get or Update.
type observedLock struct {
	resourcelock.Interface
	onAccess func()
}

func (l observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil {
		l.onAccess()
	}
	return record, raw, err
}

func (l observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.Interface.Update(ctx, record)
	if err == nil {
		l.onAccess()
	}
	return err
}
