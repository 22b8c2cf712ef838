package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// replaceValues returns a fault that sets every series whose name matches pattern to value.
func replaceValues(pattern, value string) fleet.Fault {
	series := regexp.MustCompile(`(?m)^((?:` + pattern + `)\w*\{\S*) \S+`)
	return rewriteResponses(func(response *kubeletResponse) { response.body = series.ReplaceAllString(response.body, "$1 "+value) })
}

func removeContainerSeries() fleet.Fault {
	lines := regexp.MustCompile(`(?m)^container_.*\n`)
	return rewriteResponses(func(response *kubeletResponse) { response.body = lines.ReplaceAllString(response.body, "") })
}

func keepOnlyApp(pod *corev1.Pod) {
	pod.Spec.Containers = pod.Spec.Containers[:1]
	pod.Annotations[fleet.CPU], pod.Annotations[fleet.Memory] = "250m", "64Mi"
}

func TestServerWithholdsPlaceholdersUntilStatisticsReturn(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	node.SetFault(replaceValues("(?:container|pod)_(?:cpu|memory)", "0"))
	f.addPod("web", node)
	f.WaitUntil(f.api.matchesNodeUsage(node))
	f.WaitUntil(f.api.isPodMissing("web", "reports no container statistics"))

	node.SetFault(nil)
	f.WaitUntil(func() error {
		pod, err := f.api.getPod("web")
		if err == nil {
			f.RequireNoError(checkUsage("the first usage of pod web", sumUsage(pod), sandbox.NewResourceList("300m", "96Mi")))
		}
		return err
	})
}

func TestServerUsesPodSeriesForSingleContainer(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fleet.Fault{
		"zero counters":       replaceValues("container_cpu", "0"),
		"zero working sets":   replaceValues("container_memory", "0"),
		"no container series": removeContainerSeries(),
	} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			node := f.AddNode(fleet.NodeSpec{})
			node.SetFault(fault)
			f.addPod("single", node, keepOnlyApp)
			f.addPod("double", node)
			f.WaitUntil(f.api.hasPodUsage("single", "250m", "64Mi"))
			f.assertUsageStable("single", "250m", "64Mi")
			f.WaitUntil(f.api.isPodMissing("double", "cannot be divided among its 2 running containers"))
		})
	}
}

func TestServerIgnoresNegativeStartTime(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	node.SetFault(replaceValues("container_start", "-6.795364578871345e+09"))
	f.addServedPods(node, "web")
}

func TestServerCountsEmptyVirtualNodeAsHealthy(t *testing.T) {
	f := newParallelFixture(t)
	f.AddNode(fleet.NodeSpec{}).SetFault(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, "scrape_error 0\n")
	})
	replica := f.launchReplica()
	f.WaitUntil(func() error {
		metrics, err := replica.Get(f.Context(), "/metrics")
		if err != nil {
			return err
		}
		if !regexp.MustCompile(`kubelet_request_total\{success="true"\} [1-9]`).MatchString(metrics) {
			return fmt.Errorf("no scrape has succeeded:\n%s", replica.ReadLog())
		}
		return fixture.CheckContains("/metrics", metrics, `plimsoll_nodes{state="failing"} 0`, "plimsoll_nodes_without_container_statistics 0")
	})
}
