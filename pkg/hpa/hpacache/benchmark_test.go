package hpacache

import (
	"fmt"
	"runtime"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
)

// BenchmarkTransformAutoscaler decodes and transforms an HPA with one metric and three conditions, and reports the live
// heap per record.
func BenchmarkTransformAutoscaler(b *testing.B) {
	hpa := autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "production", Name: "checkout-service", UID: uuid.NewUUID(), ResourceVersion: "1234567",
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "plimsoll", Subresource: "status", Time: new(metav1.Now())}},
		},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "checkout-service"},
			Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
				Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(60))},
			}}},
		},
	}
	for _, conditionType := range []autoscalingv2.HorizontalPodAutoscalerConditionType{autoscalingv2.AbleToScale, autoscalingv2.ScalingActive, autoscalingv2.ScalingLimited} {
		hpa.Status.Conditions = append(hpa.Status.Conditions, autoscalingv2.HorizontalPodAutoscalerCondition{
			Type: conditionType, Status: corev1.ConditionTrue, Reason: "Reason", Message: fmt.Sprint("the message of ", conditionType),
		})
	}
	encoded, err := hpa.Marshal()
	if err != nil {
		b.Fatal(err)
	}
	records, recordCount := make([]*Autoscaler, 5000), 0
	initialHeapBytes := benchmarktest.MeasureLiveHeapBytes()
	benchmarktest.MeasureCPU(b, func() {
		var decoded autoscalingv2.HorizontalPodAutoscaler
		if err := decoded.Unmarshal(encoded); err != nil {
			b.Fatal(err)
		}
		records[recordCount%len(records)] = transformAutoscaler(&decoded)
		recordCount++
	})
	b.ReportMetric((benchmarktest.MeasureLiveHeapBytes()-initialHeapBytes)/float64(min(recordCount, len(records))), "live-B/autoscaler")
	runtime.KeepAlive(records)
}
