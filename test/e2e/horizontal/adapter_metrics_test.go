package horizontal

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

const queueMetricSpec = `metrics: [{type: External, external: {metric: {name: queue, selector: {matchLabels: {team: web}}}, target: {type: AverageValue, averageValue: 10}}}]`

func newQueueSample(value string) sample {
	return sample{value: value, labels: labels.Set{"team": "web"}}
}

func (f *horizontalFixture) setQueueMetric(samples ...sample) {
	shared.adapter.setSamples(f.Namespace, "queue", samples...)
}

func TestExternalMetricScalesToAndFromZero(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "0")
	f.setQueueMetric(newQueueSample("12"), newQueueSample("13"), sample{value: "500", labels: labels.Set{"team": "other"}})
	f.createAutoscaler("minReplicas: 0, " + queueMetricSpec).waitForState(hasReplicas(3))
	f.setQueueMetric(newQueueSample("0"))
	f.waitForState(hasReplicas(0), hasCondition("ScaledToZero", ""))
	f.setQueueMetric(newQueueSample("15"))
	f.waitForState(hasReplicas(2), hasCondition("NotScaledToZero", ""))
	f.setReplicas(0)
	f.waitForState(hasCondition("ScalingDisabled", ""))
	f.assertStable(hasReplicas(0))
}

func TestObjectMetricScalesTarget(t *testing.T) {
	t.Parallel()
	for path, object := range map[string]string{
		"ingresses.networking.k8s.io/front": "{apiVersion: networking.k8s.io/v1, kind: Ingress, name: front}",
		// An autoscaler gets the metrics of its own namespace, regardless of the name in describedObject.
		"/": "{apiVersion: v1, kind: Namespace, name: kube-system}",
	} {
		t.Run(object, func(t *testing.T) {
			f := newParallelFixture(t).createDeployment(1, "0")
			shared.adapter.setSource(f.Namespace, "hits", func(r *http.Request) []sample {
				if r.PathValue("resource")+"/"+r.PathValue("name") != path {
					return nil
				}
				return []sample{{value: "250"}}
			})
			f.createAutoscaler(fmt.Sprintf(`metrics: [{type: Object, object: {describedObject: %s, metric: {name: hits}, target: {type: AverageValue, averageValue: 100}}}]`, object))
			f.waitForState(hasReplicas(3))
		})
	}
}

func TestFailingAdapterBlocksScaleDown(t *testing.T) {
	f := newParallelFixture(t).createDeployment(3, "0")
	f.createAutoscaler(queueMetricSpec).waitForState(hasCondition("FailedGetExternalMetric", "no such metric"), hasTargets("queue: <unknown>/10"))
	f.assertStable(hasReplicas(3))
	f.setQueueMetric(newQueueSample("1"))
	f.waitForState(hasReplicas(1))
}

func TestRateLimitedScaleDownRefetchesAdapterMetrics(t *testing.T) {
	f := newParallelFixture(t).createDeployment(8, "0")
	var requestCount atomic.Int32
	shared.adapter.setSource(f.Namespace, "queue", func(*http.Request) []sample {
		if requestCount.Add(1) <= 2 {
			return []sample{newQueueSample("1")}
		}
		return []sample{newQueueSample("95")}
	})
	f.createAutoscaler(queueMetricSpec + ", behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1, periodSeconds: 2}]}}")
	f.waitForState(hasReplicas(10))
	f.waitForEvent("SuccessfulRescale", "New size: 10")
	if rescales := f.listEvents("SuccessfulRescale"); len(rescales) > 5 {
		t.Errorf("two low samples caused more than 5 rescales: %q", rescales)
	}
}

func TestHungAdapterDoesNotBlockOtherAutoscalers(t *testing.T) {
	f := newParallelFixture(t)
	// The requests block until they are canceled.
	const blockedCount, maxOpenRequestsPerNamespace = 30, 8
	var inFlight atomic.Int32
	shared.adapter.setSource(f.Namespace, "blocked_metric", func(r *http.Request) []sample {
		inFlight.Add(1)
		defer inFlight.Add(-1)
		select {
		case <-t.Context().Done():
		case <-r.Context().Done():
		}
		return nil
	})
	var blocked []*horizontalFixture
	for i := range blockedCount {
		blocked = append(blocked, f.withName(fmt.Sprint("blocked-", i)).createDeployment(0, "0").createAutoscaler(
			"metrics: [{type: External, external: {metric: {name: blocked_metric}, target: {type: Value, value: 1}}}]"))
	}
	f.WaitUntil(func() error { return fixture.CheckEqual("open requests", inFlight.Load(), maxOpenRequestsPerNamespace) })
	other := newFixture(t, f.Cluster)
	other.setQueueMetric(newQueueSample("25"))
	other.createDeployment(1, "0").createAutoscaler(queueMetricSpec).waitForState(hasReplicas(3))
	blocked[0].setReplicas(1)
	blocked[0].waitForState(hasCondition("FailedGetExternalMetric", "blocked_metric"))

	f.RunKubectl("delete", "horizontalautoscalers", "--all")
	f.WaitUntil(func() error { return fixture.CheckEqual("open requests", inFlight.Load(), 0) })
}
