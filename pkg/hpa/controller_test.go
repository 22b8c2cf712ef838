package hpa

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

func TestControllerBacksOffPanickingAutoscalerAndReconcilesOthers(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		var isRepaired atomic.Bool
		f.getMillicores = func(pod *inventory.Pod) int64 {
			if pod.Labels.Get("app") == "panicking" && !isRepaired.Load() {
				panic("injected panic")
			}
			return 2 * targetMillicores
		}
		for _, name := range []string{"panicking", "web"} {
			f.createDeployment(name)
			f.autoscalers.Apply(newAutoscaler(name, name))
		}
		f.startController()
		f.assertReplicas("web", scaledReplicas)

		// The attempts are at 0, 1, 3, 7, 15, 31 and 63 s. The periodic requeue must not shorten the backoff.
		advanceTime(time.Minute)
		assertEqual(t, "reconcile_panics_total", 6, testutil.ToFloat64(f.panicCounter))
		f.assertReplicas("panicking", initialReplicas)

		isRepaired.Store(true)
		advanceTime(3 * time.Second)
		f.assertReplicas("panicking", scaledReplicas)
	})
}

func TestControllerCoalescesUsageChanges(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.getMillicores = func(*inventory.Pod) int64 { return targetMillicores }
		f.createDeployment("web")
		f.autoscalers.Apply(newAutoscaler("web", "web"))
		f.startController()

		changes := []store.Change{{After: &store.Usage{Object: &f.config.Inventory.Pod(namespace, "web-0").Meta}}}
		for range 10 {
			assertEqual(t, "decisions before minReconcileInterval", 1, testutil.ToFloat64(f.config.Metrics.decisions))
			f.usageHandler(changes)
			advanceTime(minReconcileInterval / 10)
		}
		assertEqual(t, "decisions after minReconcileInterval", 2, testutil.ToFloat64(f.config.Metrics.decisions))
		advanceTime(syncPeriod)
		assertEqual(t, "decisions after one more sync period", 3, testutil.ToFloat64(f.config.Metrics.decisions))
	})
}

func TestControllerRequestsExtraScrapesOnlyBelowMaxReplicas(t *testing.T) {
	for millicores, expected := range map[int64][]string{targetMillicores: {"midpoint node-web"}, targetMillicores * 3 / 2: {"frequent node-web", "midpoint node-web"}} {
		runWithFixture(t, func(t *testing.T, f *fixture) {
			f.getMillicores = func(*inventory.Pod) int64 { return millicores }
			capped := newAutoscaler("capped", "capped")
			capped.Spec.MaxReplicas = initialReplicas
			f.createDeployment("capped")
			f.createDeployment("web")
			f.autoscalers.Apply(capped, newAutoscaler("web", "web"))
			f.startController()
			advanceTime(extraScrapeRequestPeriod)

			f.mu.Lock()
			defer f.mu.Unlock()
			if actual := slices.Compact(slices.Sorted(slices.Values(f.extraScrapes))); !slices.Equal(actual, expected) {
				t.Errorf("requests at %dm: expected %v, actual %v", millicores, expected, actual)
			}
		})
	}
}

func TestControllerDiscardsStateWhenIdentityChanges(t *testing.T) {
	for name, testCase := range map[string]struct {
		target                   string
		hasNewUID, isStateReused bool
	}{
		"same UID and target": {target: "web", isStateReused: true},
		"new UID":             {target: "web", hasNewUID: true},
		"new target":          {target: "other"},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				original, updated := newAutoscaler("web", "web"), newAutoscaler("web", testCase.target)
				if !testCase.hasNewUID {
					updated.UID = original.UID
				}
				updated.Spec.MaxReplicas++
				f.autoscalers.Apply(original)
				f.startController()
				c := f.config.Metrics.activeController.Load()
				originalState := c.listStates()[0]

				f.autoscalers.Apply(updated)
				advanceTime(time.Second)
				assertEqual(t, "state is reused", testCase.isStateReused, c.listStates()[0] == originalState)
				assertEqual(t, "isDeleted", !testCase.isStateReused, originalState.isDeleted.Load())

				f.autoscalers.Delete(updated)
				advanceTime(time.Second)
				assertEqual(t, "states after deletion", 0, len(c.listStates()))
			})
		})
	}
}
