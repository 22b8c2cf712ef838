// Package horizontal compares Plimsoll's horizontal autoscaler with the upstream HPA controller reading from the
// peer or, for request rates, from Prometheus.
package horizontal

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	// syncPeriod is the default of both controllers.
	syncPeriod = 15 * time.Second
	// kubeletAccountFlag is the flag that the manifests pass whenever autoscaling is enabled.
	kubeletAccountFlag = "--kubelet-service-account=kube-system/metrics-server-kubelet"
	// scalingNodeCount is the size of the clusters whose workloads scale.
	scalingNodeCount = 20
)

// newHPA returns an HPA with a target CPU utilization of 50% for the Deployment target.
func newHPA(target types.NamespacedName) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: target.Name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: target.Name},
			MinReplicas:    new(int32(1)),
			MaxReplicas:    30,
			Metrics: []autoscalingv2.MetricSpec{{
				Type: autoscalingv2.ResourceMetricSourceType,
				Resource: &autoscalingv2.ResourceMetricSource{
					Name:   corev1.ResourceCPU,
					Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(50))},
				},
			}},
		},
	}
}

// buildSandboxOptions returns a cluster whose workloads can scale. Every variant but Plimsoll has the HPA controller.
func buildSandboxOptions(variant report.Variant) sandbox.Options {
	options := sandbox.Options{
		Nodes:       sandbox.NewNodeSpecs(scalingNodeCount),
		Kubelets:    fleet.Options{HousekeepingInterval: fleet.DefaultHousekeepingInterval()},
		Controllers: sandbox.ListWorkloadControllers(),
	}
	if variant != report.Plimsoll {
		options.Controllers = sandbox.ListWorkloadControllers(sandbox.HPAController)
	}
	return options
}

func formatDeploymentName(i int) string { return fmt.Sprintf("service-%d", i) }

func createDeployment(ctx context.Context, cluster *sandbox.Cluster, deployment *appsv1.Deployment) error {
	_, err := cluster.Client.AppsV1().Deployments(deployment.Namespace).Create(ctx, deployment, metav1.CreateOptions{})
	return err
}

// getAutoscalerType returns HorizontalAutoscaler for Plimsoll, and otherwise HorizontalPodAutoscaler.
func getAutoscalerType(variant report.Variant) (schema.GroupVersionResource, string) {
	if variant == report.Plimsoll {
		return v1alpha1.SchemeGroupVersion.WithResource("horizontalautoscalers"), v1alpha1.Kind
	}
	return autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"), "HorizontalPodAutoscaler"
}

// createAutoscalers creates hpas as the kind that variant reconciles. It spreads them over one syncPeriod: otherwise all
// would sync at the same offset from a scrape and bias the result.
func createAutoscalers(ctx context.Context, cluster *sandbox.Cluster, variant report.Variant, hpas []*autoscalingv2.HorizontalPodAutoscaler) error {
	resource, kind := getAutoscalerType(variant)
	for _, hpa := range hpas {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(hpa)
		if err != nil {
			return err
		}
		autoscaler := &unstructured.Unstructured{Object: content}
		autoscaler.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
		if _, err := cluster.Dynamic.Resource(resource).Namespace(hpa.Namespace).Create(ctx, autoscaler, metav1.CreateOptions{}); err != nil {
			return err
		}
		if err := procstats.Sleep(ctx, syncPeriod/time.Duration(len(hpas))); err != nil {
			return err
		}
	}
	return nil
}

// countInactiveAutoscalers returns the number of the variant's autoscalers whose ScalingActive condition is not true.
func countInactiveAutoscalers(ctx context.Context, cluster *sandbox.Cluster, variant report.Variant) (count int, _ error) {
	resource, _ := getAutoscalerType(variant)
	list, err := cluster.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	for _, item := range list.Items {
		var hpa autoscalingv2.HorizontalPodAutoscaler
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &hpa); err != nil {
			return 0, err
		}
		if !slices.ContainsFunc(hpa.Status.Conditions, func(condition autoscalingv2.HorizontalPodAutoscalerCondition) bool {
			return condition.Type == autoscalingv2.ScalingActive && condition.Status == corev1.ConditionTrue
		}) {
			count++
		}
	}
	return count, nil
}
