package decision

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func formatScaleDownBehavior(selectPolicy string) string {
	return "behavior: {" + defaultScaleUp + ", scaleDown: {stabilizationWindowSeconds: 0, selectPolicy: " + selectPolicy +
		", policies: [{type: Pods, value: 4, periodSeconds: 60}, {type: Percent, value: 10, periodSeconds: 60}]}}"
}

func TestPoliciesLimitScaleDownRate(t *testing.T) {
	newHPAFixture(t, formatScaleDownBehavior("Min"), 80, newPods(80, 62)).expectDecision(t, 76, "Policy")

	f := newHPAFixture(t, formatScaleDownBehavior("Max"), 80, newPods(80, 62))
	f.expectDecision(t, 72, "Policy")
	f.advanceTime(15*time.Second, newPods(72, 69)).expectDecision(t, 72, "Policy")
	f.advanceTime(45*time.Second, newPods(72, 69)).expectDecision(t, 64, "Policy")
}

func TestScaleDownWindowUsesHighestProposal(t *testing.T) {
	for fields, expectedReplicas := range map[string]int32{"": 9, "behavior: {" + defaultScaleUp + ", " + defaultScaleDown + "}": 5} {
		f := newHPAFixture(t, fields, 9, newPods(9, 500))
		f.expectDecision(t, 9, "Tolerance")
		f.input.Replicas = 5
		f.history.Observe(&f.setPods(newPods(5, 300)).input)
		f.advanceTime(time.Minute, newPods(5, 300)).expectDecision(t, expectedReplicas, "Window")
		f.input.Replicas = 5
		f.advanceTime(4*time.Minute-time.Second, newPods(5, 300)).expectDecision(t, expectedReplicas, "Window")
		f.input.Replicas = 5
		f.advanceTime(time.Second, newPods(5, 300)).expectDecision(t, 3, "Metric")
	}
}

func TestScaleUpWindowUsesLowestProposal(t *testing.T) {
	f := newHPAFixture(t, "behavior: {scaleUp: {stabilizationWindowSeconds: 60, policies: [{type: Pods, value: 9, periodSeconds: 15}]}}", 4, newPods(4, 1000))
	f.expectDecision(t, 4, "Window")
	f.advanceTime(30*time.Second, newPods(4, 750)).expectDecision(t, 4, "Window")
	f.advanceTime(31*time.Second, newPods(4, 1000)).expectDecision(t, 6, "Window")
}

func TestDefaultLimitDoublesOncePerSyncPeriod(t *testing.T) {
	f := newHPAFixture(t, "", 4, newPods(4, 5000))
	f.expectDecision(t, 8, "Policy")
	f.advanceTime(time.Second, newPods(4, 5000), newPods(4, 0, setPending)).expectDecision(t, 8, "Policy")
	f.advanceTime(14*time.Second).expectDecision(t, 16, "Policy")
}

func TestDecideExcludesPodsNewerThanSamples(t *testing.T) {
	f := newHPAFixture(t, unlimitedBehavior, 4, newPods(4, 1000))
	f.expectDecision(t, 8, "Metric")
	oldPods := newPods(4, 1000, withSampleTime(f.advanceTime(10*time.Second).input.Now))
	f.advanceTime(time.Second, oldPods, newPods(4, 0, clearUsage)).expectDecision(t, 8, "UncertainPods")

	// The upstream formula gives 12, because the old samples still include the new pods' half of the load.
	result := f.advanceTime(20*time.Second, oldPods, newPods(4, 500)).expectDecision(t, 8, "UncertainPods")
	if actual := result.Metrics[0].LeftOut[0]; actual.Reason != "AheadOfOthers" || actual.Count != 4 {
		t.Errorf("leftOut = %+v, expected 4 pods with reason AheadOfOthers", actual)
	}
	f.advanceTime(time.Second, newPods(8, 500)).expectDecision(t, 8, "Tolerance")
	f.advanceTime(time.Second, newPods(8, 750)).expectDecision(t, 12, "Metric")
}

func TestDecideAttributesPartialUsageToNewPods(t *testing.T) {
	// Four cores are shared by four pods, and then by six.
	newScaledUpFixture := func() *fixture {
		f := newHPAFixture(t, unlimitedBehavior, 4, newPods(4, 750))
		f.expectDecision(t, 6, "Metric")
		return f.advanceTime(time.Minute, newPods(4, 750), newPods(2, 0, clearUsage))
	}
	t.Run("old samples overlap the new pods by half a window", func(t *testing.T) {
		f := newScaledUpFixture()
		f.expectDecision(t, 6, "UncertainPods")
		// The upstream formula gives 10, and the old pods alone give 7.
		f.advanceTime(sampleWindow/2, newPods(4, 833), newPods(2, 666)).expectDecision(t, 8, "Metric")
	})
	t.Run("delayed samples predate the new pods", func(t *testing.T) {
		f := newScaledUpFixture()
		f.expectDecision(t, 6, "UncertainPods")
		sampleTime := f.input.Now
		delayedPods := newPods(4, 1000, withSampleTime(sampleTime.Add(sampleWindow/2)), func(p *Pod) { p.Usage.Timestamp = sampleTime })
		f.advanceTime(sampleWindow/2, delayedPods, newPods(2, 666)).expectDecision(t, 8, "Metric")
	})
}

func TestDecideDiscountsStaleSamples(t *testing.T) {
	t.Run("pod samples", func(t *testing.T) {
		f := newHPAFixture(t, unlimitedBehavior, 8, newPods(8, 250))
		f.expectDecision(t, 4, "Metric")
		f.advanceTime(time.Second, newPods(4, 250, withSampleTime(getStartTime()))).expectDecision(t, 4, "StaleReadings")
		f.advanceTime(20*time.Second, newPods(4, 250)).expectDecision(t, 2, "Metric")
	})
	t.Run("adapter response", func(t *testing.T) {
		f := newHPAFixture(t, unlimitedBehavior+", metrics: ["+formatExternalMetric("value: 10")+"]", 8, newPods(8, 0)).setSeries(5)
		f.advanceTime(time.Millisecond).expectDecision(t, 4, "Metric")
		f.advanceTime(time.Second, newPods(4, 0)).expectDecision(t, 4, "StaleReadings")
		f.advanceTime(14*time.Second).setSeries(5).expectDecision(t, 4, "UncertainPods")
		f.advanceTime(15*time.Second).setSeries(5).expectDecision(t, 2, "Metric")
	})
	t.Run("an in-flight adapter response can scale up", func(t *testing.T) {
		f := newHPAFixture(t, unlimitedBehavior+", metrics: ["+formatExternalMetric("value: 10")+"]", 8, newPods(8, 0)).setSeries(5)
		f.advanceTime(time.Second).expectDecision(t, 4, "Metric")
		f.advanceTime(time.Second, newPods(4, 0)).setSeries(5).input.AdapterResults[0].RequestedAt = getStartTime()
		f.expectDecision(t, 4, "StaleReadings")
		f.setSeries(20).input.AdapterResults[0].RequestedAt = getStartTime()
		f.expectDecision(t, 8, "Metric")
	})
}

func TestIncrementalScaleUpMatchesSingleStep(t *testing.T) {
	f := newHPAFixture(t, unlimitedBehavior, 20, newPods(18, 1000), newPods(2, 500))
	f.expectDecision(t, 38, "Metric")
	f.advanceTime(3*time.Second, newPods(20, 1000), newPods(18, 0, setPending)).expectDecision(t, 40, "Metric")
}

func TestDecideDebouncesSmallIncrease(t *testing.T) {
	f := newHPAFixture(t, "", 10, newPods(10, 500))
	f.expectDecision(t, 10, "Tolerance")
	f.advanceTime(time.Second, newPods(10, 600)).expectDecision(t, 10, "SlightRise")
	f.advanceTime(5*time.Second, newPods(10, 500)).expectDecision(t, 10, "Tolerance")
	f.advanceTime(5*time.Second, newPods(10, 600)).expectDecision(t, 10, "SlightRise")
	f.advanceTime(5*time.Second, newPods(10, 600)).expectDecision(t, 12, "Metric")

	f = newHPAFixture(t, "", 4, newPods(4, 500))
	f.expectDecision(t, 4, "Tolerance")
	f.advanceTime(time.Second, newPods(3, 500), newPods(1, 900)).expectDecision(t, 5, "Metric")
}

func TestPoliciesApplyAfterRestart(t *testing.T) {
	f := newHPAFixture(t, formatScaleDownBehavior("Max"), 72, newPods(72, 69))
	f.history = NewHistory(RescaleTimes{Down: getStartTime().Add(-20 * time.Second)})
	f.expectDecision(t, 72, "Policy")
	f.advanceTime(40*time.Second).expectDecision(t, 72, "Policy")
	f.advanceTime(time.Second).expectDecision(t, 64, "Policy")

	f = newHPAFixture(t, "", 8, newPods(8, 5000))
	f.history = NewHistory(RescaleTimes{Up: getStartTime().Add(-5 * time.Second)})
	f.expectDecision(t, 8, "Policy")
	f.advanceTime(11*time.Second).expectDecision(t, 16, "Policy")
}

func TestSchedulesRaiseMinReplicas(t *testing.T) {
	const schedules = `, maxReplicas: 30, schedules: [
		{name: lunch, cron: "5 13 * * *", timeZone: Europe/Paris, duration: 1h, minReplicas: 10},
		{name: sale, cron: "30 12 * * *", duration: 10m, minReplicas: 50},
		{name: typo, cron: "0 0 * * *", timeZone: Europe/Pariss, duration: 24h, minReplicas: 25}]`
	f := newFixture(t, unlimitedBehavior+schedules, 2, newPods(2, 500))
	result := f.expectDecision(t, 2, "Tolerance")
	if !slices.Contains(listConditionReasons(result), "InvalidSchedule") || !strings.Contains(result.Warnings[0].Message, `"typo": timeZone "Europe/Pariss"`) {
		t.Errorf("condition reasons = %v, warnings = %v, expected them to name the invalid schedule", listConditionReasons(result), result.Warnings)
	}
	f.advanceTime(5*time.Minute).expectDecision(t, 10, "Schedule")
	f.advanceTime(30*time.Second, newPods(10, 100)).decideAndApply()
	f.advanceTime(30*time.Second, newPods(10, 100)).expectDecision(t, 10, "Schedule")
	f.advanceTime(24*time.Minute).expectDecision(t, 30, "Schedule")
	f.advanceTime(time.Minute, newPods(30, 33)).decideAndApply()
	f.advanceTime(9*time.Minute, newPods(30, 33)).expectDecision(t, 10, "Schedule")

	restartedFixture := newFixture(t, unlimitedBehavior+schedules, 2, newPods(2, 0, clearUsage))
	restartedFixture.advanceTime(50*time.Minute).expectDecision(t, 10, "Schedule")
	restartedFixture.advanceTime(time.Minute, newPods(10, 100)).decideAndApply()
	restartedFixture.advanceTime(14*time.Minute, newPods(10, 100)).expectDecision(t, 2, "Metric")

	zeroReplicaFixture := newFixture(t, "minReplicas: 0, metrics: ["+formatExternalMetric("value: 1")+"]"+schedules, 0).advanceTime(6 * time.Minute).setSeries()
	zeroReplicaFixture.expectDecision(t, 0, "Paused")
	zeroReplicaFixture.input.IsScaledToZero = true
	zeroReplicaFixture.expectDecision(t, 10, "Schedule")
}

func TestBurstAddsAndRemovesReplicas(t *testing.T) {
	// startBurst scales 4 pods at their CPU limit to 32, and makes the new pods ready.
	startBurst := func(t *testing.T, fields string) *fixture {
		f := newFixture(t, fields, 4, newPods(4, 1000, setCPULimit))
		f.expectDecision(t, 32, "Burst")
		f.advanceTime(20*time.Second, newPods(4, 1000, setCPULimit), newPods(28, 0, setCPULimit, clearUsage)).expectDecision(t, 32, "Burst")
		return f
	}
	t.Run("extra replicas are removed without stabilization", func(t *testing.T) {
		f := startBurst(t, "burst: {}")
		f.advanceTime(20*time.Second, newPods(32, 250, setCPULimit)).expectDecision(t, 16, "Burst")
		f.advanceTime(20*time.Second, newPods(16, 500, setCPULimit)).expectDecision(t, 16, "Tolerance")
		f.advanceTime(20*time.Second, newPods(16, 100, setCPULimit)).expectDecision(t, 16, "Window")
	})
	t.Run("pods still at their CPU limit burst again", func(t *testing.T) {
		startBurst(t, "burst: {}, maxReplicas: 100").advanceTime(20*time.Second, newPods(32, 1000, setCPULimit)).expectDecision(t, 100, "Bound")
	})
	t.Run("stale samples do not cause a second scale-down", func(t *testing.T) {
		f := startBurst(t, "burst: {}")
		underutilizedPods := newPods(4, 250, setCPULimit, withSampleTime(f.advanceTime(10*time.Second).input.Now))
		f.setPods(underutilizedPods, newPods(28, 0, setCPULimit, clearUsage)).expectDecision(t, 16, "Burst")
		f.advanceTime(time.Second, underutilizedPods, newPods(12, 0, setCPULimit, clearUsage)).expectDecision(t, 16, "Burst")
	})
	t.Run("a spike is stabilized only if it repeats", func(t *testing.T) {
		f := newFixture(t, "burst: {}", 4, newPods(4, 1000, setCPULimit))
		f.expectDecision(t, 32, "Burst")
		f.advanceTime(10*time.Second, newPods(4, 500, setCPULimit), newPods(28, 0, setPending)).expectDecision(t, 4, "Burst")
		f.advanceTime(time.Minute, newPods(4, 500, setCPULimit)).expectDecision(t, 4, "Burst")
		f.advanceTime(time.Minute, newPods(4, 1000, setCPULimit)).expectDecision(t, 32, "Burst")
		f.advanceTime(10*time.Second, newPods(4, 500, setCPULimit), newPods(28, 0, setPending)).expectDecision(t, 8, "Window")
	})
	t.Run("no scale-down while another metric fails", func(t *testing.T) {
		f := newFixture(t, "burst: {}, metrics: ["+formatCPUMetric(50)+", "+formatExternalMetric("averageValue: 1")+"]", 4, newPods(4, 1000, setCPULimit))
		f.setSeries().expectDecision(t, 32, "Burst")
		f.advanceTime(10*time.Second, newPods(4, 500, setCPULimit), newPods(28, 0, setPending)).setSeries().expectDecision(t, 32, "Burst")
	})
	t.Run("behavior policies limit a burst", func(t *testing.T) {
		newFixture(t, "burst: {}, behavior: {"+defaultScaleUp+"}", 4, newPods(4, 1000, setCPULimit)).expectDecision(t, 8, "Policy")
	})
	t.Run("factor sets the burst size", func(t *testing.T) {
		newFixture(t, "burst: {factor: 2}", 4, newPods(4, 1000, setCPULimit)).expectDecision(t, 16, "Burst")
	})
	t.Run("pods without a CPU limit do not burst", func(t *testing.T) {
		newFixture(t, "burst: {}", 4, newPods(4, 1000)).expectDecision(t, 8, "Metric")
	})
	t.Run("a steep increase starts a burst", func(t *testing.T) {
		f := newFixture(t, "burst: {}", 4, newPods(4, 500))
		f.expectDecision(t, 4, "Tolerance")
		f.advanceTime(30*time.Second, newPods(4, 750)).expectDecision(t, 14, "Burst")
	})
}
