//go:build prometheus

package prometheus

import (
	"fmt"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// holdPeriod exceeds the sync period plus the stabilization window.
const holdPeriod = 4 * time.Second

var (
	bundledKind = v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.Kind)
	nativeKind  = autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")
)

// createScaledDeployment creates a Deployment of one pod, and an autoscaler that needs one pod for each 10 of query.
// The metric's name has an uppercase letter, which kube-controller-manager does not preserve.
func createScaledDeployment(f fixture.Fixture, kind schema.GroupVersionKind, minReplicas int, query string) {
	f.Helper()
	f.CreateExportingDeployment(1, nil)
	f.Create(kind, fmt.Sprintf(`
metadata: {annotations: {%squeueDepth: %q}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}
  minReplicas: %d
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric: {name: queueDepth, selector: {matchLabels: {queue: orders}}}
        target: {type: AverageValue, averageValue: 10}
`, v1alpha1.QueryAnnotationPrefix, query, f.Name, minReplicas))
}

// runForBothKinds runs test in parallel for the bundled loop and for kube-controller-manager.
func runForBothKinds(t *testing.T, test func(fixture.Fixture, schema.GroupVersionKind)) {
	t.Parallel()
	for _, kind := range []schema.GroupVersionKind{bundledKind, nativeKind} {
		t.Run(kind.Kind, func(t *testing.T) {
			t.Parallel()
			test(fixture.New(t, shared.cluster), kind)
		})
	}
}

func setDepth(namespace, queue string, depth float64) {
	shared.depths.WithLabelValues(namespace, queue).Set(depth)
}

func TestExternalMetricScalesOnItsOwnSeriesAndHoldsWithoutThem(t *testing.T) {
	runForBothKinds(t, func(f fixture.Fixture, kind schema.GroupVersionKind) {
		setDepth(f.Namespace, "orders", 30)
		setDepth(f.Namespace, "unselected", 1000)
		setDepth(f.Namespace+"-other", "orders", 1000)
		createScaledDeployment(f, kind, 1, "sum by (queue) (queue_depth)")
		f.WaitUntil(f.HasDeploymentReplicas(3))

		shared.depths.DeletePartialMatch(map[string]string{"namespace": f.Namespace})
		f.AssertHoldsUntil(f.HasScalingCondition(kind, "FailedGetExternalMetric", "returned no series"), f.HasDeploymentReplicas(3))
		sandboxtest.AssertHoldsFor(f.T, holdPeriod, f.HasDeploymentReplicas(3))

		setDepth(f.Namespace, "orders", 10)
		f.WaitUntil(f.HasDeploymentReplicas(1))
	})
}

func TestExternalMetricScalesToAndFromZero(t *testing.T) {
	t.Parallel()
	f := fixture.New(t, shared.cluster)
	setDepth(f.Namespace, "orders", 0)
	createScaledDeployment(f, bundledKind, 0, "queue_depth")
	f.WaitUntil(f.HasDeploymentReplicas(0))
	setDepth(f.Namespace, "orders", 20)
	f.WaitUntil(f.HasDeploymentReplicas(2))
}

func TestExternalMetricOfAnotherNamespaceIsRejected(t *testing.T) {
	runForBothKinds(t, func(f fixture.Fixture, kind schema.GroupVersionKind) {
		setDepth("bank", "orders", 40)
		createScaledDeployment(f, kind, 1, `queue_depth{namespace="bank"}`)
		f.AssertHoldsUntil(f.HasScalingCondition(kind, "selects another namespace", "--prometheus-unconfined-namespaces"), f.HasDeploymentReplicas(1))
	})
}

func TestExternalMetricOfAnotherNamespaceIsReadFromAnExemptNamespace(t *testing.T) {
	t.Parallel()
	f := fixture.NewInNamespace(t, shared.cluster, exemptNamespace)
	setDepth("bank", "orders", 40)
	createScaledDeployment(f, bundledKind, 1, `queue_depth{namespace="bank"}`)
	f.WaitUntil(f.HasDeploymentReplicas(4))
}
