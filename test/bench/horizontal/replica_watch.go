package horizontal

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

// replicaChange is a change of a Deployment's spec.replicas.
type replicaChange struct {
	name     string
	from, to int32
	time     time.Time
}

// watchReplicasDuring runs work, and meanwhile calls record for each replicaChange in the default namespace.
func watchReplicasDuring(ctx context.Context, cluster *sandbox.Cluster, record func(replicaChange), work func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	watchCtx, stopWatch := context.WithCancel(ctx)
	defer stopWatch()
	watcher, err := cluster.Client.AppsV1().Deployments(metav1.NamespaceDefault).Watch(watchCtx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	group.Go(func() error {
		replicas := map[string]int32{}
		for event := range watcher.ResultChan() {
			if deployment, ok := event.Object.(*appsv1.Deployment); ok {
				if previous, isKnown := replicas[deployment.Name]; isKnown && previous != *deployment.Spec.Replicas {
					record(replicaChange{deployment.Name, previous, *deployment.Spec.Replicas, time.Now()})
				}
				replicas[deployment.Name] = *deployment.Spec.Replicas
			}
		}
		if watchCtx.Err() == nil {
			return errors.New("the watch on Deployments ended early")
		}
		return nil
	})
	group.Go(func() error {
		if err := work(ctx); err != nil {
			return err
		}
		stopWatch()
		return nil
	})
	return group.Wait()
}
