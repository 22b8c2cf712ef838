//go:build node

package node

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// testCombinedScaling requires the chart's verticalAutoscaling=apply.
func testCombinedScaling(t *testing.T) {
	defer applyManifest(t, "testdata/combined.yaml")()
	sandboxtest.WaitUntil(t, func() error {
		const expected = "64m,0 64m,0"
		actual := runKubectl(t, "get", "pods", "--selector=app=combined",
			`--output=jsonpath={range .items[*].status.containerStatuses[0]}{.resources.requests.cpu},{.restartCount}{" "}{end}`)
		if strings.TrimSpace(actual) != expected {
			return fmt.Errorf("the kubelet reports the requests and restarts %q, expected %q", actual, expected)
		}
		return nil
	})
	runKubectl(t, "wait", "vpa/combined", "--for=condition=SizedByDemand", timeoutFlag)
	events := runKubectl(t, "events", "--for=vpa/combined")
	if !strings.Contains(events, "ResizedPod") {
		t.Errorf("no pod was resized in place:\n%s", events)
	}
	t.Logf("\n%s\n%s", events, runKubectl(t, "events", "--for=horizontalautoscaler/combined"))
}
