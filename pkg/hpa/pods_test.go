package hpa

import (
	"fmt"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

func TestFillDecisionPodKeepsNothingOfThePreviousPod(t *testing.T) {
	pods := inventory.New(inventory.Options{})
	pods.SetPod(inventorytest.NewPod(namespace, "previous", "node", time.Now(), "app", "proxy"))
	pods.SetPod(inventorytest.NewPod(namespace, "next", "node", time.Now(), "worker"))
	previousUsage := &store.Usage{Window: time.Minute, Containers: []store.ContainerUsage{{Name: "app", CPU: 1}, {Name: "proxy", CPU: 2}}}
	for name, usage := range map[string]*store.Usage{
		"no sample":        nil,
		"fewer containers": {Containers: []store.ContainerUsage{{Name: "worker", CPU: 3}}},
	} {
		var fresh, reused decision.Pod
		fillDecisionPod(&reused, pods.Pod(namespace, "previous"), previousUsage)
		reused.HasOtherOwner = true
		fillDecisionPod(&reused, pods.Pod(namespace, "next"), usage)
		fillDecisionPod(&fresh, pods.Pod(namespace, "next"), usage)
		assertEqual(t, name, fmt.Sprintf("%+v", fresh), fmt.Sprintf("%+v", reused))
	}
}
