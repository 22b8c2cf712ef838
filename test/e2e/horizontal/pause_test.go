package horizontal

import (
	"fmt"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

func TestPinShowsInKubectlGetAndEventsNamePlimsoll(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "10m").createAutoscaler("")
	f.RunKubectl("annotate", "ha", f.Name, fmt.Sprintf(`%s={"until": %q, "replicas": 3}`, v1alpha1.PauseAnnotation, time.Now().Add(time.Hour).Format(time.RFC3339)))
	f.waitForState(hasReplicas(3), hasRule(v1alpha1.RulePinned))
	f.AssertContains(f.RunKubectl("get", "ha"), "STATE", "Pinned")
	f.WaitUntil(func() error {
		sources := f.RunKubectl("get", "events", "--field-selector=reason=SuccessfulRescale", "--output=jsonpath={.items[*].source.component}")
		return fixture.CheckContains("event sources", sources, "plimsoll-horizontal-autoscaler")
	})
}
