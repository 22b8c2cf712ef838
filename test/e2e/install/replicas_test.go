package install

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
	"github.com/plimsoll-k8s/plimsoll/test/traffic"
)

func TestReplicasAreInterchangeable(t *testing.T) {
	t.Parallel()
	f := newChartFixture(t, "--values="+chartPath+"/profiles/high-availability.yaml", "--set=args={--shutdown-delay-duration=1s}")
	f.startReplicas(2)
	a, b := newPodMetricsClient(t, f.replicas[0]), newPodMetricsClient(t, f.replicas[1])

	t.Run("replicas return the same usage", func(t *testing.T) {
		isEqual := func(x, y metricsv1beta1.PodMetrics) bool {
			cpuX, cpuY := x.Containers[0].Usage.Cpu().MilliValue(), y.Containers[0].Usage.Cpu().MilliValue()
			return x.Name == y.Name && x.Timestamp.Equal(&y.Timestamp) && max(cpuX-cpuY, cpuY-cpuX) <= 1
		}
		f.WaitUntil(func() error {
			fromA, fromB := listPodMetrics(t, a, metav1.ListOptions{}).Items, listPodMetrics(t, b, metav1.ListOptions{}).Items
			if len(fromA) != workloadPodCount || !slices.EqualFunc(fromA, fromB, isEqual) {
				return fmt.Errorf("replica 0 returned\n%v\nreplica 1 returned\n%v", fromA, fromB)
			}
			return nil
		})
	})

	t.Run("pagination alternates between replicas", func(t *testing.T) {
		var names []string
		for options, replica, other := (metav1.ListOptions{Limit: 7}), a, b; ; replica, other = other, replica {
			page := listPodMetrics(t, replica, options)
			for _, pod := range page.Items {
				names = append(names, pod.Name)
			}
			if options.Continue = page.Continue; page.Continue == "" {
				break
			}
		}
		if !slices.IsSorted(names) || len(names) != workloadPodCount || len(slices.Compact(names)) != workloadPodCount {
			t.Errorf("actual %q, expected each of %d pods once", names, workloadPodCount)
		}
	})

	t.Run("a watch resumes from another replica's list", func(t *testing.T) {
		watcher, err := b.Watch(t.Context(), metav1.ListOptions{
			ResourceVersion: listPodMetrics(t, a, metav1.ListOptions{}).ResourceVersion,
			TimeoutSeconds:  new(int64(sandboxtest.WaitTimeout.Seconds())),
		})
		sandboxtest.RequireNoError(t, err)
		defer watcher.Stop()
		if event := <-watcher.ResultChan(); event.Type != watch.Modified && event.Type != watch.Added {
			t.Errorf("actual %+v, expected new usage", event)
		}
	})

	t.Run("a rolling update fails no request, and autoscaling continues", func(t *testing.T) {
		f := *f
		f.T = t
		defer traffic.Start(t, f.listPods)() // Traffic must stop before cleanup kills the new replicas.
		for range 2 {
			f.startReplicas(1)
			oldReplica := f.replicas[0]
			f.replicas = f.replicas[1:]
			sandboxtest.RequireNoError(t, oldReplica.Stop())
		}
		sandboxtest.RequireNoError(t, f.Cluster.ApplyFiles(t.Context(), "testdata/autoscaler.yaml"))
		f.WaitUntil(func() error {
			web, err := f.Cluster.Client.AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{})
			if err == nil && *web.Spec.Replicas == workloadPodCount {
				err = errors.New("no replica has scaled the Deployment to its autoscaler's minReplicas")
			}
			return err
		})
	})
}

func newPodMetricsClient(t *testing.T, replica *sandbox.Server) metricsclient.PodMetricsInterface {
	t.Helper()
	client, err := metricsclient.NewForConfig(replica.Config())
	sandboxtest.RequireNoError(t, err)
	return client.PodMetricses("default")
}

func listPodMetrics(t *testing.T, pods metricsclient.PodMetricsInterface, options metav1.ListOptions) *metricsv1beta1.PodMetricsList {
	t.Helper()
	page, err := pods.List(t.Context(), options)
	sandboxtest.RequireNoError(t, err)
	return page
}
