package fleet

import (
	"net"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestMarkRunningAssignsUniqueLoopbackIPs(t *testing.T) {
	usedIPs := sets.New(loopbackIP)
	for range 150_000 {
		var pod corev1.Pod
		MarkRunning(&pod, time.Now())
		ip := pod.Status.PodIP
		if !net.ParseIP(ip).IsLoopback() || usedIPs.Has(ip) {
			t.Fatalf("podIP is %q, expected an unused loopback address", ip)
		}
		usedIPs.Insert(ip)
	}
}

func TestIPAllocatorsUseDisjointSubnets(t *testing.T) {
	// Among 60 unlocked random subnets, two would be equal with a probability above 99.9%.
	allocators, usedIPs := make([]ipAllocator, 60), sets.New[string]()
	for i := range allocators {
		ip := allocators[i].allocate()
		t.Cleanup(func() { _ = allocators[i].subnetLocks[0].Close() })
		if usedIPs.Has(ip) {
			t.Fatalf("two allocators returned %s", ip)
		}
		usedIPs.Insert(ip)
	}
}
