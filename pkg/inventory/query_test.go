package inventory_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

func parseSelector(t rapid.TB, text string) labels.Selector {
	t.Helper()
	s, err := labels.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestQueryMatchesLinearScan(t *testing.T) {
	selectors := []string{
		"", "app=a", "app==b,tier=a", "app in (a,b,c)", "app in (a,a)", "app notin (a)", "app!=a", "app", "!tier",
		"app=", "app=absent", "tier in (b,),app", "app=a,app=b",
	}
	matchCount := 0
	inventorytest.CheckProperty(t, 30, func(t *rapid.T) {
		drawValue := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "value") }
		drawKey := func() inventory.Key {
			return inventory.Key{Namespace: drawValue("a", "a-b", "b"), Name: fmt.Sprint("pod-", rapid.IntRange(0, 11).Draw(t, "podIndex"))}
		}
		inv, expectedPods := inventory.New(inventory.Options{}), map[inventory.Key]*corev1.Pod{}
		for range 400 {
			if k := drawKey(); drawValue("set", "set", "delete") == "delete" {
				delete(expectedPods, k)
				inv.DeletePod(k.Namespace, k.Name)
			} else {
				expectedPods[k] = inventorytest.NewPod(k.Namespace, k.Name, drawValue("", "n1", "n2"), time.Now(), "app")
				expectedPods[k].Labels = map[string]string{drawValue("app", "other"): drawValue("a", "b", "c", ""), drawValue("tier", "app"): drawValue("a", "b", "")}
				inv.SetPod(expectedPods[k])
			}
			q := inventory.Query{
				Namespace: drawValue("", "", "a", "b", "absent"), Name: drawValue("", "", "", drawKey().Name), Node: drawValue("", "", "n1"),
				Labels: parseSelector(t, drawValue(selectors...)), After: rapid.SampledFrom([]inventory.Key{{}, drawKey()}).Draw(t, "after"),
			}
			expected := slices.DeleteFunc(slices.SortedFunc(maps.Keys(expectedPods), inventory.Key.Compare), func(k inventory.Key) bool {
				return q.Namespace != "" && q.Namespace != k.Namespace || q.Name != "" && q.Name != k.Name ||
					q.Node != "" && q.Node != expectedPods[k].Spec.NodeName || !q.Labels.Matches(labels.Set(expectedPods[k].Labels)) || k.Compare(q.After) <= 0
			})
			var actual []inventory.Key
			for pod := range inv.Pods(q) {
				if actual = append(actual, pod.Key); expectedPods[pod.Key] == nil || pod.UID != expectedPods[pod.Key].UID {
					t.Fatalf("%+v returned an outdated record of %v", q, pod.Key)
				}
			}
			if !slices.Equal(actual, expected) {
				t.Fatalf("%+v returned %v, expected %v", q, actual, expected)
			}
			matchCount += len(actual)
		}
	})
	if matchCount < 5000 {
		t.Errorf("the queries matched only %d pods", matchCount)
	}
}

// BenchmarkSelect finds the 10 pods of one workload. Its time must not grow with the namespace.
func BenchmarkSelect(b *testing.B) {
	for _, pods := range []int{3_000, 30_000} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			inv := inventory.New(inventory.Options{})
			for i := range pods {
				pod := inventorytest.NewPod("shop", fmt.Sprintf("web-%06d", i), "a", time.Now(), "app")
				pod.Labels = map[string]string{"app": fmt.Sprint("web-", i/10), "tier": "front"}
				inv.SetPod(pod)
			}
			s := parseSelector(b, "tier=front,app=web-7")
			b.ReportAllocs()
			for b.Loop() {
				if found := inv.SelectPods("shop", s); len(found) != 10 {
					b.Fatalf("found %d pods, expected 10", len(found))
				}
			}
		})
	}
}
