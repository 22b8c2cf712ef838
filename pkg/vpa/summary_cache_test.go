package vpa

import (
	"testing"
	"testing/synctest"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

func TestSizeNewPodUsesSampleSinceLastRefreshAsFloor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := admissionScenario{replicas: 2, usageMi: 1500, nodeMi: 1800}.startNonLeader(t.Context())
		synctest.Wait()
		assertAdmittedRequests(t, c, admissionTemplateRequests, resources.Amounts{587, 1800 * vpatest.Mi})
		for name, usageMi := range map[string]int64{"web-0": 2000, "web-1": 1000} {
			usage := &store.Usage{
				Object: &c.config.Inventory.Pod("default", name).Meta, Containers: []store.ContainerUsage{{Name: "app", Memory: usageMi * vpatest.Mi}},
			}
			for handler := range c.config.Usage.(*fakeUsageStore).handlers.All() {
				handler([]store.Change{{After: usage}})
			}
		}
		synctest.Wait()
		assertAdmittedRequests(t, c, admissionTemplateRequests, resources.Amounts{587, 2300 * vpatest.Mi})
	})
}
