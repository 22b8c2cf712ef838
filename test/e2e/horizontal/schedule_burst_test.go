package horizontal

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

func TestScheduleRaisesMinReplicasAndInvalidScheduleIsReported(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "10m")
	zone, err := time.LoadLocation("Asia/Kathmandu")
	f.RequireNoError(err)
	startTime := time.Now().Add(-10 * time.Minute).In(zone)
	formatSchedule := func(name, duration string, minReplicas int) string {
		return fmt.Sprintf(`{name: %s, cron: "%d %d * * *", timeZone: %s, duration: %s, minReplicas: %d}`, name, startTime.Minute(), startTime.Hour(), zone, duration, minReplicas)
	}
	f.createAutoscaler(fmt.Sprintf(`schedules: [%s, %s, %s, {name: typo, cron: "0 0 30 2 *", duration: 1h, minReplicas: 9}]`,
		formatSchedule("sale", "2h", 3), formatSchedule("daytime", "8h", 2), formatSchedule("expired", "5m", 8)))
	f.waitForState(hasReplicas(3), hasRule("Schedule"), hasCondition("InvalidSchedule", `schedule "typo": cron "0 0 30 2 *"`))
	f.waitForEvent("InvalidSchedule", "typo")
	f.Patch(autoscalerKind, fmt.Sprintf("spec: {schedules: [%s]}", formatSchedule("sale", "5m", 3)))
	f.waitForState(hasReplicas(1), hasCondition("ValidSchedules", ""))
}

func TestBurstReplicasAreRemovedWithinStabilizationWindow(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "370m", func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Resources.Limits = sandbox.NewResourceList("200m", "")
	})
	f.createAutoscaler(`maxReplicas: 8, burst: {},
		behavior: {scaleUp: {policies: [{type: Pods, value: 20, periodSeconds: 1}]}, scaleDown: {stabilizationWindowSeconds: 3600}}`)
	f.waitForEvent("SuccessfulRescale", "New size: 8; reason: ")
	// A sample that spans the start of the new pods may overestimate the demand slightly.
	f.waitForState(func(s *observedState) error {
		return fixture.CheckEqual("replicas is between 4 and 6", s.replicas >= 4 && s.replicas <= 6, true)
	})
}

func TestWarmUpIgnoresStartupCPU(t *testing.T) {
	f := newParallelFixture(t).createDeployment(2, "0", withCPUPerPod("400m")).createAutoscaler("maxReplicas: 3, warmUpSeconds: 3600")
	f.waitForState(hasLeftOutPods(2, "WarmingUp"), hasCondition("ValidMetricFound", ""))
	f.assertStable(hasReplicas(2))
	f.Patch(autoscalerKind, "spec: {warmUpSeconds: 1}")
	f.waitForState(hasReplicas(3))
}
