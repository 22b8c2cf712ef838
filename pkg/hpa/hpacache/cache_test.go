package hpacache_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

var webTarget = workload.Ref{Namespace: hpacachetest.Namespace, Group: "apps", Kind: "Deployment", Name: "web"}

func newCache(t *testing.T, listWatches hpacache.ListWatches) *hpacache.Cache {
	return hpacache.New(t.Context(), listWatches, controller.NewRecoverer("test", controller.NewPanicCounter(nil)))
}

func newSyncedCache(t *testing.T, objects ...hpacachetest.Object) (*hpacache.Cache, *hpacachetest.Source) {
	source := hpacachetest.NewSource(t)
	source.Apply(objects...)
	c := newCache(t, source.NewListWatches())
	c.WaitForSync(t.Context())
	return c, source
}

func TestCacheUpdatesTargetIndexAndNotifiesHandlers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hpa := hpacachetest.NewHPA("b", "web")
		c, source := newSyncedCache(t, hpa, hpacachetest.NewAutoscaler("unrelated", "other"))
		var actualChange string
		c.AddHandler(func(before, after *hpacache.Autoscaler) { actualChange = fmt.Sprint(before, " -> ", after) })
		assertState := func(expectedChange, expectedList string) {
			t.Helper()
			synctest.Wait()
			if actualChange != expectedChange {
				t.Errorf("change: expected %s, actual %s", expectedChange, actualChange)
			}
			if actualList := fmt.Sprint(c.ListByTarget(webTarget)); actualList != expectedList {
				t.Errorf("ListByTarget: expected %s, actual %s", expectedList, actualList)
			}
		}
		source.Apply(hpacachetest.NewAutoscaler("a", "web"))
		assertState("<nil> -> HorizontalAutoscaler/a", "[HorizontalAutoscaler/a HorizontalPodAutoscaler/b]")
		source.Apply(hpacachetest.NewAutoscaler("a", "other"))
		assertState("HorizontalAutoscaler/a -> HorizontalAutoscaler/a", "[HorizontalPodAutoscaler/b]")
		source.Delete(hpa)
		assertState("HorizontalPodAutoscaler/b -> <nil>", "[]")
	})
}

func TestCacheRetainsStatusWritesAndDropsCurrentMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hpa, now := hpacachetest.NewHPA("web", "web"), metav1.Now()
		hpa.Status = autoscalingv2.HorizontalPodAutoscalerStatus{DesiredReplicas: 3, CurrentMetrics: make([]autoscalingv2.MetricStatus, 1)}
		hpa.ManagedFields = []metav1.ManagedFieldsEntry{
			{Manager: "spec-writer", Time: &now}, {Manager: "no-time", Subresource: "status"}, {Manager: "status-writer", Subresource: "status", Time: &now},
		}
		c, _ := newSyncedCache(t, hpa, hpacachetest.NewAutoscaler("web", "web"))
		actual := c.Get(hpacache.Key{Namespace: hpacachetest.Namespace, Name: "web", IsHPA: true})
		if expected := []hpacache.StatusWrite{{Manager: "status-writer", Time: now.Time}}; !slices.Equal(actual.StatusWrites, expected) {
			t.Errorf("StatusWrites: expected %v, actual %v", expected, actual.StatusWrites)
		}
		if actual.Status.DesiredReplicas != 3 || actual.Status.CurrentMetrics != nil {
			t.Errorf("Status: expected desiredReplicas 3 and no currentMetrics, actual %+v", actual.Status)
		}
	})
}

func TestCacheWaitForSyncToleratesOnlyMissingCRD(t *testing.T) {
	for name, testCase := range map[string]struct {
		listErr  error
		expected bool
	}{
		"not found": {apierrors.NewNotFound(schema.GroupResource{}, ""), true},
		"forbidden": {apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("injected error")), false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source := hpacachetest.NewSource(t)
				listWatches := source.NewListWatches()
				listWatches.HorizontalAutoscalers = cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
					ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) { return nil, testCase.listErr },
				}, source)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if actual := newCache(t, listWatches).WaitForSync(ctx); actual != testCase.expected {
					t.Errorf("WaitForSync: expected %t, actual %t", testCase.expected, actual)
				}
			})
		})
	}
}
