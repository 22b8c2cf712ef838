package plugin

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/recommend"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

// hasStatuses checks the report's status of each workload, by name.
func (f pluginFixture) hasStatuses(expected map[string]recommend.Status) fixture.Check {
	return func() error {
		var report recommend.Report
		output := f.runRecommend("-o", "json")
		f.RequireNoError(json.Unmarshal([]byte(output), &report))
		for _, w := range report.Items {
			if w.Status != expected[w.Name] || w.Containers[0].CPU.Usage == 0 {
				return fmt.Errorf("expected usage and the status %s for %s, actual:\n%s", expected[w.Name], w.Name, output)
			}
		}
		return fixture.CheckEqual("the workload count", len(report.Items), len(expected))
	}
}

// createAutoscalerWithHistory gives the Deployment api a VerticalPodAutoscaler whose checkpoint has 3 days of its
// usage. Live samples yield the first value of demand only after 5 minutes.
func (f pluginFixture) createAutoscalerWithHistory() {
	var history recommender.History
	containerPolicy, now := policy.New(&vpav1.VerticalPodAutoscalerSpec{}).ForContainer("app"), time.Now()
	for timestamp := now.Add(-73 * time.Hour); timestamp.Before(now); timestamp = timestamp.Add(time.Minute) {
		usage := resources.Amounts{100, 64 << 20}
		history.Observe(recommender.NewPodKey("deleted"), recommender.Sample{Timestamp: timestamp, Window: time.Minute, Usage: usage}, containerPolicy)
		history.ObserveDemand(recommender.Sample{Timestamp: timestamp, Window: time.Minute, Usage: usage.Add(usage)})
	}
	checkpoint := vpav1.VerticalPodAutoscalerCheckpoint{
		TypeMeta:   metav1.TypeMeta{APIVersion: vpav1.SchemeGroupVersion.String(), Kind: "VerticalPodAutoscalerCheckpoint"},
		ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "api-app"},
		Spec:       vpav1.VerticalPodAutoscalerCheckpointSpec{VPAObjectName: "api", ContainerName: "app"},
	}
	f.RequireNoError(history.Save(&checkpoint, now))
	encoded, err := json.Marshal(checkpoint)
	f.RequireNoError(err)
	f.Applyf("%s", encoded)
	f.Applyf(`
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {namespace: %s, name: api}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, updatePolicy: {updateMode: "Off"}}`, f.Namespace)
}

func TestRecommendProposesNothingAfterPatchingLabeledNamespace(t *testing.T) {
	manifest, err := os.ReadFile("testdata/oversized.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for name, applyPatches := range map[string]func(pluginFixture){
		"kubectl":   pluginFixture.patchFromDirectory,
		"kustomize": func(f pluginFixture) { f.applyOverlay(string(manifest)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newNamespacedFixture(t)
			waitForRollouts := func() {
				for _, workload := range []string{"deployment/api", "statefulset/db", "daemonset/agent"} {
					f.RunKubectl("rollout", "status", "--timeout=2m", workload)
				}
			}
			f.RunKubectl("apply", "-f", "testdata/oversized.yaml")
			waitForRollouts()
			f.AssertContains(f.runRecommend(), "kubectl label namespace "+f.Namespace+" autoscaling.plimsoll.dev/recommend=true")

			f.createAutoscalerWithHistory()
			f.RunKubectl("label", "namespace", f.Namespace, "autoscaling.plimsoll.dev/recommend=true")
			f.WaitUntil(f.hasStatuses(map[string]recommend.Status{"db": recommend.StatusUnderProvisioned, "api": recommend.StatusOverProvisioned, "agent": recommend.StatusOverProvisioned}))
			f.waitForOutput("recommend -n "+f.Namespace, 0, "statefulset/db: under-provisioned", "daemonset/agent: too little history",
				"deployment/api: over-provisioned", "250m -1500m MinReplicas\n", "hpa/api targets 50% cpu")

			applyPatches(f)
			waitForRollouts()
			f.RequireNoError(fixture.CheckEqual("the second report's patches", f.runRecommend("-o", "patch"), ""))
			f.RequireNoError(f.hasStatuses(map[string]recommend.Status{"db": recommend.StatusRightSized, "api": recommend.StatusRightSized, "agent": recommend.StatusRightSized})())
			f.RequireNoError(fixture.CheckEqual("the replicas under the HPA", f.RunKubectl("get", "deployment/api", "-o", "jsonpath={.spec.replicas}"), "2"))
			f.RequireNoError(fixture.CheckEqual("the QoS classes", f.RunKubectl("get", "pods", "-l", "app=agent", "-o", "jsonpath={.items[*].status.qosClass}"), "Guaranteed Guaranteed"))
		})
	}
}
