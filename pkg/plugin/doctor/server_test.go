package doctor

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
)

const (
	deploymentsPath = "/apis/apps/v1/namespaces/kube-system/deployments"
	serverPodsPath  = "/api/v1/namespaces/kube-system/pods"
	leasesPath      = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/"
	ownPath         = "/apis/autoscaling.plimsoll.dev/v1alpha1/horizontalautoscalers"
	readyStatus     = `"updatedReplicas":1,"readyReplicas":1`
)

func newDeploymentList(args, status string) clustertest.Response {
	return clustertest.NewList(`{"metadata":{"namespace":"kube-system","name":"server"},"status":{` + status + `},
		"spec":{"template":{"metadata":{"labels":{"app":"server"}},"spec":{"containers":[{"args":[` + args + `]}]}}}}`)
}

// newLease returns a Lease whose renewTime is offset from the present, and advances by step with each request.
func newLease(offset, step time.Duration) clustertest.Response {
	var requestCount atomic.Int64
	start := time.Now().Add(offset)
	return clustertest.NewDynamic(func(*http.Request) string {
		renewTime := start.Add(time.Duration(requestCount.Add(1)) * step)
		return fmt.Sprintf(`{"spec":{"holderIdentity":"server-1","renewTime":%q}}`, renewTime.UTC().Format(metav1.RFC3339Micro))
	})
}

func newOwnList(annotation, spec, condition string) clustertest.Response {
	return clustertest.NewList(`{"metadata":{"namespace":"default","name":"web","annotations":{` + annotation + `}},"spec":{` + spec + `},
		"status":{"conditions":[{"type":"ScalingActive","status":"True"}` + condition + `]}}`)
}

func TestRunChecksLease(t *testing.T) {
	forbidden := clustertest.NewError(http.StatusForbidden, "forbidden", "")
	const defaultPath = leasesPath + "metrics-server"
	for _, test := range []struct {
		name                          string
		overrides                     clustertest.Responses
		expectedOutput, expectedError string
	}{
		{"renewed by a slow clock", clustertest.Responses{defaultPath: newLease(-time.Hour, time.Second)}, "is renewed by server-1 ok Autoscalers", ""},
		{"abandoned by a fast clock", clustertest.Responses{defaultPath: newLease(time.Hour, 0)}, "is not being renewed", "broken: Controller"},
		{"absent", clustertest.Responses{}, "Lease kube-system/metrics-server does not exist", "broken: Controller"},
		{"absent beside another metrics server", clustertest.Responses{deploymentsPath: newDeploymentList("", readyStatus)}, "warning Controller", ""},
		{"forbidden", clustertest.Responses{defaultPath: forbidden}, "RBAC permission. skipped Autoscalers statuses may be outdated", ""},
		{"absent with unreadable flags", clustertest.Responses{deploymentsPath: forbidden}, "skipped Controller", ""},
		{"named by a flag", clustertest.Responses{
			deploymentsPath:       newDeploymentList(`"--v","2","--leader-election-lease","$(POD_NAMESPACE)/custom","--horizontal-autoscaling=own"`, readyStatus),
			leasesPath + "custom": newLease(0, time.Second),
		}, "ok Controller Lease kube-system/custom", ""},
		{"held for vertical autoscaling only", clustertest.Responses{
			deploymentsPath: newDeploymentList(`"--vertical-autoscaling=apply"`, readyStatus), defaultPath: newLease(0, time.Second),
		}, "--horizontal-autoscaling=off", "broken: Controller"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.overrides[ownPath] = newOwnList("", "", "")
			output, err := runDoctor(t, test.overrides)
			clustertest.AssertContains(t, output, test.expectedOutput)
			clustertest.AssertError(t, err, test.expectedError)
		})
	}
}

func TestRunNamesStuckRollout(t *testing.T) {
	const stuck = "broken Rollout Deployment kube-system/server is stuck: "
	for _, test := range []struct {
		name, deploymentStatus, podStatus string
		podAge                            time.Duration
		expected                          string
	}{
		{"complete", readyStatus, `"conditions":[{"type":"Ready","status":"True"}]`, time.Hour, "ok Rollout"},
		{"evicted pod", readyStatus, `"phase":"Failed"`, time.Hour, "ok Rollout"},
		{"starting", readyStatus, `"phase":"Running"`, 0, "warning Rollout"},
		{"never ready", readyStatus, `"phase":"Running"`, time.Hour, stuck + "pod new is running but has not been ready for over 3 minutes"},
		{"missing image", readyStatus, `"containerStatuses":[{"image":"server:typo","state":{"waiting":{"reason":"ErrImagePull"}}}]`, 0,
			stuck + "pod new cannot pull the image server:typo (ErrImagePull)"},
		{"unschedulable", readyStatus, `"conditions":[{"type":"PodScheduled","status":"False","message":"no free ports"}]`, time.Hour,
			stuck + "pod new is not scheduled: no free ports"},
		{"rejected pod", `"conditions":[{"type":"ReplicaFailure","status":"True","reason":"FailedCreate","message":"exceeded quota"}]`, `"phase":"Failed"`, 0,
			stuck + "exceeded quota (FailedCreate)"},
	} {
		t.Run(test.name, func(t *testing.T) {
			output, err := runDoctor(t, clustertest.Responses{
				deploymentsPath: newDeploymentList("", test.deploymentStatus),
				serverPodsPath: clustertest.NewList(fmt.Sprintf(`{"metadata":{"name":"new","creationTimestamp":%q},"status":{%s}}`,
					time.Now().Add(-test.podAge).Format(time.RFC3339), test.podStatus)),
			})
			clustertest.AssertContains(t, output, test.expected)
			if (err != nil) != strings.HasPrefix(test.expected, stuck) {
				t.Errorf("expected an error only for a stuck rollout, actual %v", err)
			}
		})
	}
}

func TestRunWarnsOfSuspendedAutoscalers(t *testing.T) {
	const pause = `"autoscaling.plimsoll.dev/pause":"{\"until\":\"2999-01-01T00:00:00Z\"}"`
	for expected, autoscalers := range map[string]clustertest.Response{
		"warning Autoscalers scaling is paused":                 newOwnList(pause, "", `,{"type":"Paused","status":"True"}`),
		"warning Autoscalers a pause is not in effect":          newOwnList(pause, "", ""),
		"warning Autoscalers an invalid pause is ignored":       newOwnList(`"autoscaling.plimsoll.dev/pause":"true"`, "", ""),
		"warning Autoscalers Observe mode applies no decisions": newOwnList("", `"mode":"Observe"`, ""),
		"ok Autoscalers": newOwnList(strings.Replace(pause, "2999", "2000", 1), "", ""),
	} {
		t.Run(expected, func(t *testing.T) {
			output, err := runDoctor(t, clustertest.Responses{ownPath: autoscalers, leasesPath + "metrics-server": newLease(0, time.Second)})
			clustertest.AssertContains(t, output, expected)
			clustertest.AssertError(t, err, "")
		})
	}
}
