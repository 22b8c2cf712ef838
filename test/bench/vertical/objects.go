package vertical

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
)

type object = map[string]any

// yieldObjects yields a VPA without a status per Deployment, and a checkpoint with eight days of history per container.
func (b *benchmark) yieldObjects(yield func(runtime.Object) bool) {
	for i := range b.options.AutoscalerCount {
		app := b.shape.GetAppName(i)
		yieldObject := func(kind, name string, body object) bool {
			unstructuredObject := &unstructured.Unstructured{Object: body}
			unstructuredObject.SetGroupVersionKind(vpav1.SchemeGroupVersion.WithKind(kind))
			unstructuredObject.SetNamespace(app.Namespace)
			unstructuredObject.SetName(name)
			return yield(unstructuredObject)
		}
		if !yieldObject("VerticalPodAutoscaler", app.Name, newVPA(app.Name)) {
			return
		}
		for _, container := range []string{"app", "proxy"} {
			if !yieldObject("VerticalPodAutoscalerCheckpoint", app.Name+"-"+container, newCheckpoint(app.Name, container)) {
				return
			}
		}
	}
}

// newVPA caps each target at the pods' requests, which their history puts within the recommended bounds.
// Every reconcile therefore evaluates every pod and updates none.
func newVPA(app string) object {
	return object{"spec": object{
		"targetRef":    object{"apiVersion": "apps/v1", "kind": "Deployment", "name": app},
		"updatePolicy": object{"updateMode": "InPlaceOrRecreate"},
		"resourcePolicy": object{"containerPolicies": []any{
			object{"containerName": "app", "maxAllowed": object{"cpu": "500m", "memory": "256Mi"}},
			object{"containerName": "proxy", "maxAllowed": object{"cpu": "100m", "memory": "64Mi"}},
		}},
	}}
}

// newCheckpoint spreads CPU over 60 buckets (up to 3.5 cores) and memory over 15, because the server's memory
// usage grows with the bucket count.
func newCheckpoint(app, container string) object {
	const historyLength = 8 * 24 * time.Hour
	now := time.Now().UTC()
	newHistogram := func(bucketCount int, total float64) object {
		weights := object{}
		for bucket := range bucketCount {
			weights[strconv.Itoa(bucket)] = int64(10000 / (1 + bucket*bucket/20))
		}
		return object{"referenceTimestamp": now.Format(time.RFC3339), "totalWeight": total, "bucketWeights": weights}
	}
	return object{
		"spec": object{"vpaObjectName": app, "containerName": container},
		"status": object{
			"version": "v3", "totalSamplesCount": int64(2 * historyLength.Minutes()),
			"lastUpdateTime": now.Format(time.RFC3339), "lastSampleStart": now.Format(time.RFC3339),
			"firstSampleStart": now.Add(-historyLength).Format(time.RFC3339),
			"cpuHistogram":     newHistogram(60, 400), "memoryHistogram": newHistogram(15, 4),
		},
	}
}
