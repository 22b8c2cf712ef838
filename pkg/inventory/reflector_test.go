package inventory_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

// The end-to-end tests cover streamed lists. This test covers an API server without streaming.
func TestRunRelistsInPagesAfterMissedChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := func(name string) corev1.Pod { return *inventorytest.NewPod("shop", name, "a", time.Now(), "app") }
		unchangedPod := pod("kept")
		lists := [][]corev1.Pod{{pod("deleted"), unchangedPod, pod("recreated")}, {pod("added"), unchangedPod, pod("recreated")}}
		client := fake.NewClientset()
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			page := &corev1.PodList{Items: lists[0][:1]}
			if lists[0] = lists[0][1:]; len(lists[0]) > 0 {
				page.Continue = "more"
			} else {
				lists = lists[1:]
			}
			return true, page, nil
		})
		watches := make(chan *watch.FakeWatcher, 2)
		client.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) {
			w := watch.NewFake()
			watches <- w
			return true, w, nil
		})
		inv := inventory.New(inventory.Options{})
		var changes []string
		inv.AddPodHandler(func(before, after *inventory.Pod) {
			switch {
			case after == nil:
				changes = append(changes, "-"+before.Name)
			case before == nil:
				changes = append(changes, "+"+after.Name)
			case before.UID != after.UID:
				changes = append(changes, "~"+after.Name)
			}
		})
		ctx, stop := context.WithCancel(t.Context())
		var tasks sync.WaitGroup
		tasks.Go(func() { inv.Run(ctx, client) })
		(<-watches).Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		(<-watches).Delete(&unchangedPod)
		synctest.Wait()
		stop()
		tasks.Wait()
		if expected := []string{"+deleted", "+kept", "+recreated", "-deleted", "+added", "~recreated", "-kept"}; !slices.Equal(changes, expected) || !inv.HasSynced() {
			t.Errorf("observed %v with HasSynced %v, expected %v", changes, inv.HasSynced(), expected)
		}
	})
}

// blockingListClient delays each list of pods until it receives from responses. A reactor would hold the fake's lock.
type blockingListClient struct {
	*fake.Clientset
	responses <-chan struct{}
}

type blockingCoreClient struct {
	coreclient.CoreV1Interface
	responses <-chan struct{}
}

type blockingPodClient struct {
	coreclient.PodInterface
	responses <-chan struct{}
}

func (c blockingListClient) CoreV1() coreclient.CoreV1Interface {
	return blockingCoreClient{c.Clientset.CoreV1(), c.responses}
}

func (c blockingCoreClient) Pods(namespace string) coreclient.PodInterface {
	return blockingPodClient{c.CoreV1Interface.Pods(namespace), c.responses}
}

func (c blockingPodClient) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	<-c.responses
	return &corev1.PodList{}, nil
}

func TestPodWatchIsCurrentOnlyWhileEventsOrBookmarksArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watcher, listResponses := watch.NewFake(), make(chan struct{})
		client := blockingListClient{fake.NewClientset(), listResponses}
		client.PrependWatchReactor("pods", clienttesting.DefaultWatchReactor(watcher, nil))
		inv := inventory.New(inventory.Options{})
		ctx, stop := context.WithCancel(t.Context())
		var tasks sync.WaitGroup
		tasks.Go(func() { inv.Run(ctx, client) })
		for _, step := range []struct {
			name     string
			apply    func()
			expected bool
		}{
			{"the first list", func() {}, false},
			{"its response", func() { listResponses <- struct{}{} }, true},
			{"two silent minutes", func() { time.Sleep(2 * time.Minute) }, false},
			{"a bookmark", func() { watcher.Action(watch.Bookmark, &corev1.Pod{}) }, true},
			{"a second list", func() {
				watcher.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
				time.Sleep(10 * time.Second)
			}, false},
		} {
			step.apply()
			if synctest.Wait(); inv.IsPodWatchCurrent() != step.expected {
				t.Errorf("after %s: IsPodWatchCurrent = %t", step.name, !step.expected)
			}
		}
		stop()
		close(listResponses)
		tasks.Wait()
	})
}

func TestRunRestartsExpiredPagedList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// client-go's error log waits for the real time at which the process started.
		time.Sleep(100 * 365 * 24 * time.Hour)
		client, hasExpired := fake.NewClientset(), false
		client.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			name, next := "first", "more"
			if action.(clienttesting.ListActionImpl).ListOptions.Continue != "" {
				if name, next = "second", ""; !hasExpired {
					hasExpired = true
					return true, nil, apierrors.NewResourceExpired("too old")
				}
			}
			page := &corev1.PodList{Items: []corev1.Pod{*inventorytest.NewPod("shop", name, "a", time.Now(), "app")}}
			page.Continue = next
			return true, page, nil
		})
		inv := inventory.New(inventory.Options{})
		var tasks sync.WaitGroup
		t.Cleanup(tasks.Wait)
		tasks.Go(func() { inv.Run(t.Context(), client) })
		time.Sleep(time.Minute)
		synctest.Wait()
		if pods := slices.Collect(inv.Pods(inventory.Query{})); !hasExpired || len(pods) != 2 {
			t.Errorf("the inventory has %d pods with hasExpired %t, expected 2 and true", len(pods), hasExpired)
		}
	})
}

func TestNewPodMarksRunningContainers(t *testing.T) {
	for name, test := range map[string]struct {
		change   func(*corev1.Pod)
		expected string
	}{
		"containers with a running status": {func(*corev1.Pod) {}, "[app]"},
		"sidecar and ephemeral containers": {func(pod *corev1.Pod) {
			pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "setup"}, inventorytest.NewRunningStatus("proxy", time.Now())}
			pod.Status.EphemeralContainerStatuses = []corev1.ContainerStatus{inventorytest.NewRunningStatus("debug", time.Now())}
		}, "[app proxy debug]"},
		"regular and sidecar containers if there is no status": {func(pod *corev1.Pod) { pod.Status.ContainerStatuses = nil }, "[app proxy]"},
		"none before the pod runs":                             {func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodPending} }, "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := inventorytest.NewPod("shop", "web", "a", time.Now(), "app")
			pod.Spec.InitContainers = []corev1.Container{{Name: "setup"}, {Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
			pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug"}}}
			test.change(pod)
			var runningNames []string
			for _, c := range inventory.NewPod(pod).Containers {
				if c.IsRunning {
					runningNames = append(runningNames, c.Name())
				}
			}
			if actual := fmt.Sprint(runningNames); actual != test.expected {
				t.Errorf("the running containers are %s, expected %s", actual, test.expected)
			}
		})
	}
}
