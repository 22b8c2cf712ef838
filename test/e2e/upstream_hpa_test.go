package e2e

import (
	"fmt"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

func TestUpstreamHPAScalesFromMetricsAPI(t *testing.T) {
	t.Parallel()
	// The target per pod is 100m or 100Mi. Each high demand requires exactly four pods.
	for _, test := range []struct {
		resource                          corev1.ResourceName
		annotation, highDemand, lowDemand string
	}{
		{corev1.ResourceCPU, fleet.CPUDemand, "350m", "20m"},
		{corev1.ResourceMemory, fleet.MemoryDemand, "350Mi", "20Mi"},
	} {
		t.Run(string(test.resource), func(t *testing.T) {
			f := newParallelFixture(t)
			deployments := f.Cluster.Client.AppsV1().Deployments(f.Namespace)
			deployment := sandbox.NewDeployment(f.Namespace, "web", 1, sandbox.NewContainer("app", sandbox.NewResourceList("200m", "200Mi"), nil))
			_, err := deployments.Create(t.Context(), deployment, metav1.CreateOptions{})
			f.RequireNoError(err)
			_, err = f.Cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(f.Namespace).Create(t.Context(), newHPA("web", test.resource), metav1.CreateOptions{})
			f.RequireNoError(err)

			assertScalesTo := func(demand string, expected int32) {
				f.RunKubectl("annotate", "--overwrite", "deployment/web", test.annotation+"="+demand)
				f.WaitUntil(func() error {
					actual, err := deployments.Get(t.Context(), "web", metav1.GetOptions{})
					if err == nil && (*actual.Spec.Replicas != expected || actual.Status.ReadyReplicas != expected) {
						err = fmt.Errorf("%d of %d replicas are ready at a demand of %s, expected %d", actual.Status.ReadyReplicas, *actual.Spec.Replicas, demand, expected)
					}
					return err
				})
			}
			assertScalesTo(test.highDemand, 4)
			assertScalesTo(test.lowDemand, 1)
		})
	}
}

func newHPA(name string, resource corev1.ResourceName) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name},
			MaxReplicas:    10,
			Metrics: []autoscalingv2.MetricSpec{{
				Type: autoscalingv2.ResourceMetricSourceType,
				Resource: &autoscalingv2.ResourceMetricSource{
					Name:   resource,
					Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(50))},
				},
			}},
		},
	}
}
