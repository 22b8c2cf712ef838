package plugin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const benchmarkWorkloadCount = 5000

// BenchmarkRecommend runs the report on Deployments in 100 namespaces. Each has a realistic pod template, a
// VerticalPodAutoscaler and a checkpoint per container, and one in five has an HPA.
func BenchmarkRecommend(b *testing.B) {
	large := sandboxtest.Start(b, sandbox.Options{
		RBAC: sandbox.RBACFromManifests("base/crds.yaml", "features/vertical-recommend/crds.yaml"),
		Seed: func(yield func(runtime.Object) bool) {
			for i := range benchmarkWorkloadCount {
				for _, object := range buildBenchmarkObjects(b, i) {
					if !yield(object) {
						return
					}
				}
			}
		},
	})
	// The first list of a custom resource fills the API server's watch cache, which a running server keeps filled.
	sandboxtest.WaitUntil(b, func() error {
		_, err := large.RunKubectl(b.Context(), "plimsoll", "recommend", "-A")
		if err != nil {
			b.Log(err)
		}
		return err
	})
	for _, format := range []struct{ name, flag, workloadMarker string }{{"text", "", "deployment/"}, {"json", "json", `"Deployment"`}, {"yaml", "yaml", "kind: Deployment"}, {"patch", "patch", "kind: Deployment"}} {
		b.Run(format.name, func(b *testing.B) {
			var cpuTime time.Duration
			for b.Loop() {
				command := large.NewKubectlCommand(b.Context(), "plimsoll", "recommend", "-A", "--output="+format.flag)
				command.Stderr = b.Output()
				output, err := command.Output()
				sandboxtest.RequireNoError(b, err)
				cpuTime += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
				if actual := strings.Count(string(output), format.workloadMarker); actual != benchmarkWorkloadCount {
					b.Fatalf("expected %d workloads, actual %d", benchmarkWorkloadCount, actual)
				}
			}
			b.ReportMetric(cpuTime.Seconds()/float64(b.N), "plugin-cpu-s/op")
		})
	}
}

func buildBenchmarkObjects(b *testing.B, index int) []runtime.Object {
	namespace, name := fmt.Sprintf("team-%d", index%100), fmt.Sprintf("app-%d", index)
	parseObject := func(kind, objectName, fields string) *unstructured.Unstructured {
		var object unstructured.Unstructured
		sandboxtest.RequireNoError(b, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: autoscaling.k8s.io/v1, kind: %s, metadata: {namespace: %s, name: %s}, %s}`, kind, namespace, objectName, fields), &object))
		return &object
	}
	pod, deployment := sandbox.NewRealisticPod(namespace, name, name, ""), sandbox.NewDeployment(namespace, name, 3)
	deployment.Spec.Template.Spec, deployment.ManagedFields = pod.Spec, pod.ManagedFields
	objects := []runtime.Object{deployment}

	var weights, recommendations string
	for bucket := range 30 {
		weights += fmt.Sprintf(`"%d": %d,`, bucket, 100*bucket)
	}
	for _, c := range pod.Spec.Containers {
		checkpoint := parseObject("VerticalPodAutoscalerCheckpoint", name+"-"+c.Name, fmt.Sprintf(`spec: {vpaObjectName: %s, containerName: %s},
			status: {version: v3, cpuHistogram: {totalWeight: 1, bucketWeights: {%[3]s}}, memoryHistogram: {totalWeight: 1, bucketWeights: {%[3]s}}}`, name, c.Name, weights))
		checkpoint.SetAnnotations(map[string]string{v1alpha1.BasisAnnotation: fmt.Sprintf(`{"autoscaler": %q, "container": %q, "historySeconds": 604800,
			"cpu": {"usage": 20, "demand": 60, "demandSeconds": 604800}, "memory": {"usage": 30000000}}`, name, c.Name)})
		objects = append(objects, checkpoint)
		recommendations += fmt.Sprintf(`{containerName: %s, target: %[2]s, uncappedTarget: %[2]s, lowerBound: %[2]s, upperBound: %[2]s},`, c.Name, `{cpu: 25m, memory: 33Mi}`)
	}
	objects = append(objects, parseObject("VerticalPodAutoscaler", name, fmt.Sprintf(`spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}, updatePolicy: {updateMode: "Off"}},
		status: {conditions: [{type: RecommendationProvided, status: "True"}], recommendation: {containerRecommendations: [%s]}}`, name, recommendations)))
	if index%5 == 0 {
		objects = append(objects, &autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: name}, MaxReplicas: 10},
		})
	}
	return objects
}
