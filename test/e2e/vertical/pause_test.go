package vertical

import (
	"fmt"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

func TestPauseOfHorizontalAutoscalerPreventsEvictions(t *testing.T) {
	f := newParallelFixture(t)
	original, kind := f.createDeployment(2), v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.Kind)
	formatPause := func(remaining time.Duration) string {
		return fmt.Sprintf(`metadata: {annotations: {%s: '{"until": %q}'}}`, v1alpha1.PauseAnnotation, time.Now().Add(remaining).Format(time.RFC3339))
	}
	f.Create(kind, formatPause(time.Hour)+`
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 2,
  metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 1}}}]}`)
	f.createVPA("Recreate", "")
	f.WaitUntil(f.hasCondition("UpdateBlocked", "Paused"), f.hasTargets("app=587m/250Mi"))
	f.assertStable(f.hasRemainingPods(original, 2))

	f.Patch(kind, formatPause(2*time.Second))
	f.WaitUntil(f.hasRemainingPods(original, 0))
}
