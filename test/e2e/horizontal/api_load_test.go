package horizontal

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// listAuditEvents returns the server's requests in the namespace "audited" after since, by "verb resource/subresource".
func listAuditEvents(since time.Time) map[string][]auditv1.Event {
	requests := map[string][]auditv1.Event{}
	for line := range strings.Lines(shared.cluster.APIServer().ReadLog()) {
		var event auditv1.Event
		if json.Unmarshal([]byte(line), &event) == nil && event.ObjectRef != nil && event.RequestReceivedTimestamp.After(since) {
			key := fmt.Sprintf("%s %s/%s", event.Verb, event.ObjectRef.Resource, event.ObjectRef.Subresource)
			requests[key] = append(requests[key], event)
		}
	}
	return requests
}

func TestControllerLimitsAPIRequests(t *testing.T) {
	f := newParallelFixture(t)
	f.Namespace = "audited"
	f.RunKubectl("create", "namespace", f.Namespace)
	f.createDeployment(1, "180m").createAutoscaler("maxReplicas: 2").waitForState(hasReplicas(2), hasTargets("cpu: 45%/50%"))
	widget := f.withName("widget")
	widget.createWidget(2, "app=web")
	widget.createAutoscaler("mode: Observe").waitForState(hasTargets("cpu: 45%/50%"))

	// Usage changes with every sample, within the tolerance.
	start := time.Now()
	for i := range 10 {
		f.setCPUDemand(fmt.Sprintf("%dm", 184+3*i))
		f.WaitUntil(f.HasScraped(f.server, len(f.Cluster.Fleet.Nodes())))
	}
	f.WaitUntil(f.HasReconciled(f.server, reconcileAgeGauge))
	requests, periodCount := listAuditEvents(start), int(time.Since(start)/syncPeriod)+1
	for request, maxCount := range map[string]int{
		"get deployments/scale": 0, "update deployments/scale": 0, "get widgets/scale": periodCount, "patch horizontalautoscalers/status": 2 * periodCount,
	} {
		if actual := len(requests[request]); actual > maxCount || actual == 0 && maxCount > 0 {
			t.Errorf("%q was requested %d times in %d sync periods", request, actual, periodCount)
		}
		delete(requests, request)
	}
	delete(requests, "create events/") // The last event of the setup may arrive late.
	if len(requests) > 0 {
		t.Errorf("unexpected requests: %v", sets.KeySet(requests))
	}

	allRequests := listAuditEvents(time.Time{})
	writes := allRequests["update deployments/scale"]
	f.RequireNoError(fixture.CheckEqual("reads of /scale, one for each write", len(allRequests["get deployments/scale"]), len(writes)))
	var written autoscalingv1.Scale
	f.RequireNoError(json.Unmarshal(writes[0].RequestObject.Raw, &written))
	if written.ResourceVersion == "" {
		t.Errorf("a write of /scale has no resourceVersion: %+v", written)
	}
}

// listPermissions returns the RBAC permissions that config's user has in namespace.
func listPermissions(t *testing.T, config *rest.Config, namespace string) sets.Set[string] {
	t.Helper()
	review, err := kubernetes.NewForConfigOrDie(config).AuthorizationV1().SelfSubjectRulesReviews().Create(t.Context(),
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}, metav1.CreateOptions{})
	sandboxtest.RequireNoError(t, err)
	permissions := sets.New[string]()
	for _, rule := range review.Status.ResourceRules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				permissions.Insert(verb + " " + resource)
			}
		}
	}
	for _, rule := range review.Status.NonResourceRules {
		permissions.Insert(rule.NonResourceURLs...)
	}
	return permissions
}

func TestKubeletTokenOnlyGrantsNodeMetrics(t *testing.T) {
	f := newParallelFixture(t)
	f.RunKubectl("create", "serviceaccount", "unprivileged")
	unprivileged, err := f.Cluster.NewServiceAccountConfig(t.Context(), f.Namespace, "unprivileged")
	f.RequireNoError(err)
	kubeletConfig := f.Cluster.NewAnonymousConfig()
	kubeletConfig.BearerToken = f.Cluster.Fleet.Node(sandbox.FormatNodeName(0)).LastToken()
	for _, namespace := range []string{f.Namespace, sandbox.ServerNamespace} {
		extra := listPermissions(t, kubeletConfig, namespace).Difference(listPermissions(t, unprivileged, namespace))
		f.RequireNoError(fixture.CheckEqual("the token's permissions beyond those of any ServiceAccount in "+namespace, fmt.Sprint(sets.List(extra)), "[get nodes/metrics]"))
	}
}

func TestControllerExportsSelfMetrics(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "180m").createAutoscaler("")
	f.waitForState(hasReplicas(2), hasCondition("NotScaledToZero", ""))
	metrics, err := shared.server.FetchMetrics(t.Context())
	f.RequireNoError(err)
	for family, labels := range map[string][]string{
		"running": nil, "autoscalers": {"state=active"}, "decisions_total": nil, "rescales_total": {"direction=up"},
		"status_writes_total": nil, "decision_gap_seconds": nil,
	} {
		if metrics.Sum("plimsoll_horizontal_"+family, labels...) < 1 {
			t.Errorf("%s%v is 0, expected at least 1", family, labels)
		}
	}
}
