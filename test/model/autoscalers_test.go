package model

import (
	"cmp"
	"context"
	"math"
	"testing/synctest"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

func (c *cluster) createVPA(a *app) {
	v := a.vertical
	if v == nil {
		return
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&vpav1.VerticalPodAutoscaler{
		TypeMeta:   metav1.TypeMeta{APIVersion: vpav1.SchemeGroupVersion.String(), Kind: "VerticalPodAutoscaler"},
		ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: appName, UID: types.UID(c.generateName("vpa")), Generation: 1, CreationTimestamp: metav1.Now()},
		Spec: vpav1.VerticalPodAutoscalerSpec{
			TargetRef:    &autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: appName},
			UpdatePolicy: &vpav1.PodUpdatePolicy{UpdateMode: &v.mode, MinReplicas: &v.minReplicas},
			ResourcePolicy: &vpav1.PodResourcePolicy{ContainerPolicies: []vpav1.ContainerResourcePolicy{
				{ContainerName: "*", MinAllowed: v.minAllowed.toResourceList(), MaxAllowed: v.maxAllowed.toResourceList()},
			}},
		},
	})
	requireNoError(err)
	requireNoError(c.server.dynamic.Tracker().Create(vpacache.Resource(), &unstructured.Unstructured{Object: object}, a.namespace))
	synctest.Wait()
}

// readTarget returns the uncappedTarget of a's VerticalPodAutoscaler within minAllowed and maxAllowed, or zero. The
// status's target would include the node and quota caps, which are under test.
func (c *cluster) readTarget(a *app) amounts {
	object, err := c.server.dynamic.Tracker().Get(vpacache.Resource(), a.namespace, appName)
	requireNoError(err)
	recommendation := decodeJSON[vpav1.VerticalPodAutoscaler](encodeJSON(object)).Status.Recommendation
	if recommendation == nil || len(recommendation.ContainerRecommendations) == 0 {
		return amounts{}
	}
	target := parseAmounts(recommendation.ContainerRecommendations[0].UncappedTarget)
	for kind := range target {
		target[kind] = min(max(target[kind], a.vertical.minAllowed[kind]), cmp.Or(a.vertical.maxAllowed[kind], math.MaxInt64))
	}
	return target
}

// createHorizontalAutoscaler creates the autoscaler of a once its creationDelay has elapsed.
func (c *cluster) createHorizontalAutoscaler(a *app, elapsed time.Duration) {
	h := a.horizontal
	if h == nil || a.autoscaler != nil || elapsed < h.creationDelay {
		return
	}
	object := hpacachetest.NewHPA(appName, appName, h.buildMetric())
	object.Namespace, object.CreationTimestamp = a.namespace, metav1.Now()
	object.Spec.MinReplicas, object.Spec.MaxReplicas, object.Spec.Behavior = &h.minReplicas, h.maxReplicas, h.behavior
	a.autoscaler = object
	if !h.isHPA {
		a.autoscaler = &v1alpha1.HorizontalAutoscaler{ObjectMeta: object.ObjectMeta, Spec: v1alpha1.HorizontalAutoscalerSpec{HorizontalPodAutoscalerSpec: object.Spec}}
	}
	a.disturbedAt = time.Now()
	c.logEvent(a.namespace, "created the horizontal autoscaler")
	c.server.autoscalers.Apply(a.autoscaler)
	synctest.Wait()
}

func (h *horizontalSpec) buildMetric() autoscalingv2.MetricSpec {
	quantity := resource.NewMilliQuantity(h.target, resource.DecimalSI)
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: quantity}
	switch h.metric {
	case cpuUtilization:
		target = autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(h.target))}
	case externalValue:
		target = autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: quantity}
	}
	if h.metric == cpuUtilization || h.metric == cpuAverage {
		return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: target}}
	}
	return autoscalingv2.MetricSpec{
		Type:     autoscalingv2.ExternalMetricSourceType,
		External: &autoscalingv2.ExternalMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: "load"}, Target: target},
	}
}

// PatchStatus implements hpa.StatusPatcher. The status passes through JSON, which truncates times to seconds.
func (c *cluster) PatchStatus(_ context.Context, key hpacache.Key, _ types.UID, status *v1alpha1.HorizontalAutoscalerStatus) error {
	c.requestMu.Lock()
	defer c.requestMu.Unlock()
	if c.server.rejectsWrites.Load() {
		return errLeaderCrashed
	}
	a := c.findApp(key.Namespace)
	switch object := a.autoscaler.(type) {
	case *autoscalingv2.HorizontalPodAutoscaler:
		object.Status = *decodeJSON[autoscalingv2.HorizontalPodAutoscalerStatus](encodeJSON(status))
	case *v1alpha1.HorizontalAutoscaler:
		object.Status = *decodeJSON[v1alpha1.HorizontalAutoscalerStatus](encodeJSON(status))
	}
	c.server.autoscalers.Apply(a.autoscaler)
	return nil
}
