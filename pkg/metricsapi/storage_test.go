package metricsapi

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

func TestGetReturnsReasonCodeWithNotFound(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		r := newReplica(t)
		r.inventory.SetNode(inventorytest.NewNode("failing"))
		r.store.RecordScrapeFailure(r.inventory.Node("failing"), reason.Forbidden)
		for _, node := range []string{"a", "failing", "absent"} {
			r.inventory.SetPod(inventorytest.NewPod("shop", "on-"+node, node, time.Now(), "app"))
		}
		for _, test := range []struct {
			resource, name string
			expected       reason.Code
		}{
			{"nodes", "a", reason.Waiting},
			{"nodes", "failing", reason.Forbidden},
			{"nodes", "absent", reason.NodeNotScraped},
			{"pods", "on-a", reason.Waiting},
			{"pods", "on-failing", reason.Forbidden},
			{"pods", "on-absent", reason.NodeNotScraped},
			{"pods", "absent", reason.NotRunning},
		} {
			storage := r.group.VersionedResourcesStorageMap["v1"][test.resource].(*restStorage)
			_, err := storage.Get(request.WithNamespace(t.Context(), "shop"), test.name, nil)
			if cause, _ := apierrors.StatusCause(err, reason.CauseType); !apierrors.IsNotFound(err) || cause.Message != string(test.expected) {
				t.Errorf("%s/%s: Get returned %v with code %q, expected a 404 with %q", test.resource, test.name, err, cause.Message, test.expected)
			}
		}
	})
}

// BenchmarkAppendWithDoubling collects the items of one list, with the built-in append and with appendWithDoubling.
func BenchmarkAppendWithDoubling(b *testing.B) {
	for _, itemCount := range []int{10, 1000, 30_000} {
		for name, appendItem := range map[string]func([]item, item) []item{
			"append":   func(items []item, next item) []item { return append(items, next) },
			"doubling": appendWithDoubling,
		} {
			b.Run(fmt.Sprint(itemCount, "/", name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					var items []item
					for range itemCount {
						items = appendItem(items, item{})
					}
				}
			})
		}
	}
}
