package vpa

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

// A StatefulSet's template changes in place, and its pods are replaced one by one.
func TestSizeNewPodKeepsChangedTemplateRequestThroughoutRollout(t *testing.T) {
	const replicas = 4
	for firstIndex := range replicas {
		synctest.Test(t, func(t *testing.T) {
			c, changedRequests := admissionScenario{replicas: replicas, hasHPA: true}.startNonLeader(t.Context()), resources.Amounts{900, 2300 * vpatest.Mi}
			replacePods := func(revision string, requests resources.Amounts, onDeleted func()) {
				for i := range replicas {
					name := fmt.Sprint("web-", (firstIndex+i)%replicas)
					c.config.Inventory.DeletePod("default", name)
					advanceTime(time.Minute)
					onDeleted()
					c.config.Inventory.SetPod(vpatest.NewPod(name, requests, time.Now(), func(pod *corev1.Pod) {
						pod.UID += types.UID(revision)
						pod.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: revision}
					}))
					advanceTime(time.Minute)
				}
			}
			synctest.Wait()
			replacePods("first", admissionRunningRequests, func() {})
			if _, err := c.config.Client.AppsV1().ReplicaSets("default").Update(t.Context(), newAdmissionReplicaSet(replicas, changedRequests), metav1.UpdateOptions{}); err != nil {
				t.Fatal(err)
			}
			replacePods("second", changedRequests, func() { assertAdmittedRequests(t, c, changedRequests, changedRequests) })
		})
	}
}
