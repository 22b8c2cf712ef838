package explain

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const (
	allOwnPath = "/apis/autoscaling.plimsoll.dev/v1alpha1/horizontalautoscalers"
	allHPAPath = "/apis/autoscaling/v2/horizontalpodautoscalers"
	allVPAPath = "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers"
)

// newAutoscaler returns the JSON of an autoscaler of any kind for StatefulSet/db.
func newAutoscaler(pause, spec, status string) string {
	const target = `{"kind":"StatefulSet","name":"db"}`
	if pause != "" {
		pause = fmt.Sprintf(`"autoscaling.plimsoll.dev/pause":%q`, pause)
	}
	return `{"metadata":{"namespace":"shop","name":"a","annotations":{` + pause + `}},
		"spec":{"scaleTargetRef":` + target + `,"targetRef":` + target + spec + `},"status":{` + status + `}}`
}

func TestRunMarksAbnormalStates(t *testing.T) {
	const (
		pin    = `{"until":"2999-01-01T00:00:00Z","replicas":7}`
		active = `"conditions":[{"type":"ScalingActive","status":"True"}],"desiredReplicas":2`
	)
	newVPA := func(conditionType, reason string) string {
		return newAutoscaler("", "", fmt.Sprintf(`"conditions":[{"type":%q,"status":"True","reason":%q,"message":"text"}]`, conditionType, reason))
	}
	hpa := newAutoscaler("", "", active)
	for _, test := range []struct {
		name, own, hpa, vpa string
		expected            []string
	}{
		{name: "pinned", own: newAutoscaler(pin, "", `"conditions":[{"type":"Paused","status":"True"}]`),
			expected: []string{"[PINNED] shop: ha/a would scale", "pinned at 7 replicas until", "resume -n shop ha/a", "no rescale is recorded"}},
		{name: "ignored pause", hpa: newAutoscaler(pin, "", active), expected: []string{"hpa/a scales", "Problem NOT paused", "only a HorizontalAutoscaler records"}},
		{name: "outdated condition", hpa: newAutoscaler("", "", `"conditions":[{"type":"Paused","status":"True"}]`), expected: []string{"hpa/a scales"}},
		{name: "invalid pause", own: newAutoscaler("yes", "", active), expected: []string{"[INVALIDPAUSE]", "the pause is ignored"}},
		{name: "conflict", own: newAutoscaler("", "", active), hpa: hpa, expected: []string{"[CONFLICT] shop: ha/a", "[CONFLICT] shop: hpa/a"}},
		{name: "Observe", hpa: hpa, own: newAutoscaler("", `,"mode":"Observe"`, active+`,"lastDecision":{"desiredReplicas":5},
			"history":[{"time":"2020-01-01T00:00:00Z","from":2,"to":5,"metric":"cpu","value":"120%","target":"50%","rule":"Metric","observed":true}]`),
			expected: []string{"[OBSERVING]", "hpa/a sets 2 replicas; ha/a would run 3 more", "(2 -> 5) Metric cpu 120% 50%", "was not applied"}},
		{name: "paused VPA", vpa: newVPA("UpdateBlocked", "Paused"), expected: []string{"[PAUSED] shop: vpa/a", "Paused text"}},
		{name: "VPA waits for replicas", vpa: newVPA("UpdateBlocked", "WaitingForReplicas"), expected: []string{"Note text"}},
		{name: "VPA sized by demand", vpa: newVPA("SizedByDemand", "CPU"), expected: []string{"Note text"}},
		{name: "blocked VPA", vpa: newVPA("UpdateBlocked", "DisruptionBudget"), expected: []string{"Problem text"}},
	} {
		for _, query := range []string{"", "sts/db", "statefulsets.apps/db"} {
			t.Run(test.name+" query="+query, func(t *testing.T) {
				client := clustertest.NewClient(t, clustertest.Responses{
					allOwnPath: clustertest.NewList(test.own), allHPAPath: clustertest.NewList(test.hpa), allVPAPath: clustertest.NewList(test.vpa),
				})
				var output strings.Builder
				err := Run(t.Context(), client, Options{Query: query, ShowHistory: true}, terminal.NewOutput(&output, &output, terminal.Text))
				clustertest.AssertError(t, err, "")
				clustertest.AssertContains(t, output.String(), test.expected...)
			})
		}
	}
}

func TestRunWatchPrintsOnlyChangesAndSurvivesErrors(t *testing.T) {
	newList := func(replicas int) string {
		return clustertest.NewList(newAutoscaler("", "", fmt.Sprintf(`"lastDecision":{"currentReplicas":1,"desiredReplicas":%d}`, replicas))).Body
	}
	bodies := []string{newList(2), newList(2), "invalid", "invalid", newList(3), newList(3), clustertest.NewList().Body}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var requestCount atomic.Int32
	client := clustertest.NewClient(t, clustertest.Responses{allOwnPath: clustertest.NewDynamic(func(*http.Request) string {
		if index := int(requestCount.Add(1)) - 1; index < len(bodies) {
			return bodies[index]
		}
		cancel()
		return ""
	})})
	var output strings.Builder
	clustertest.AssertError(t, Run(ctx, client, Options{WatchInterval: time.Millisecond}, terminal.NewOutput(&output, &output, terminal.Text)), "")
	for _, expected := range []string{"to 2 replicas", "Retrying", "to 3 replicas", "ha/a in namespace shop was deleted"} {
		if count := strings.Count(output.String(), expected); count != 1 {
			t.Errorf("expected %q once, actual %d times in:\n%s", expected, count, &output)
		}
	}
}

func TestRunPrintsMetricErrorOnce(t *testing.T) {
	const cause = "missing request for cpu"
	client := clustertest.NewClient(t, clustertest.Responses{allOwnPath: clustertest.NewList(newAutoscaler("", "", fmt.Sprintf(`
		"conditions":[{"type":"ScalingActive","status":"False","message":"cannot use metric cpu: %s"}],
		"lastDecision":{"message":"cannot use metric cpu: %[1]s","metrics":[{"name":"cpu","error":%[1]q}]}`, cause)))})
	var output strings.Builder
	clustertest.AssertError(t, Run(t.Context(), client, Options{}, terminal.NewOutput(&output, &output, terminal.Text)), "")
	if count := strings.Count(output.String(), cause); count != 1 {
		t.Errorf("expected %q once, actual %d times in:\n%s", cause, count, &output)
	}
}
