package compat

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// checkContainsAll returns an error that lists the names in the file at goldenPath that actual lacks.
func checkContainsAll(t *testing.T, actual sets.Set[string], goldenPath string) error {
	t.Helper()
	expected := sets.New(strings.Fields(string(readFile(t, goldenPath)))...)
	if missing := expected.Difference(actual); missing.Len() > 0 {
		return fmt.Errorf("these names of %s are missing: %v", goldenPath, sets.List(missing))
	}
	return nil
}

// findSubmatches returns the text of every group of pattern in text.
func findSubmatches(pattern, text string) sets.Set[string] {
	names := sets.New[string]()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names.Insert(match[1:]...)
	}
	return names
}

func TestServerKeepsReleasedFlags(t *testing.T) {
	binary, err := programs.ResolveServer(t.Context())
	sandboxtest.RequireNoError(t, err)
	help, err := exec.CommandContext(t.Context(), binary, "--help").Output()
	sandboxtest.RequireNoError(t, err)
	sandboxtest.RequireNoError(t, checkContainsAll(t, findSubmatches(`(?m)^ +(?:(-\w), )?(--[\w-]+)`, string(help)), "testdata/flags.txt"))
}

type jsonSchema struct {
	Properties map[string]jsonSchema `json:"properties"`
}

// collectPaths adds the dotted path of each property, after prefix, to paths.
func (s jsonSchema) collectPaths(prefix string, paths sets.Set[string]) {
	for name, property := range s.Properties {
		paths.Insert(prefix + name)
		property.collectPaths(prefix+name+".", paths)
	}
}

// Helm rejects a value that the schema lacks.
func TestChartKeepsReleasedValues(t *testing.T) {
	var schema jsonSchema
	sandboxtest.RequireNoError(t, json.Unmarshal(readFile(t, "../../charts/metrics-server/values.schema.json"), &schema))
	paths := sets.New[string]()
	schema.collectPaths("", paths)
	sandboxtest.RequireNoError(t, checkContainsAll(t, paths, "testdata/chart-values.txt"))
}

// Some series appear only with their first event, so the test causes each event.
func TestServerKeepsReleasedMetrics(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{
		Nodes:       sandbox.NewNodeSpecs(1),
		Controllers: sandbox.ListWorkloadControllers(),
		RBAC: sandbox.RBACFromManifests("base/crds.yaml", "components.yaml", "features/vertical-recommend/crds.yaml",
			"features/vertical-recommend/rbac-vertical.yaml", "features/vertical-apply/rbac-vertical-apply.yaml"),
	})
	sandboxtest.RequireNoError(t, cluster.ApplyFiles(t.Context(), "testdata/workload.yaml"))
	server := sandboxtest.StartServer(t, cluster, sandbox.ServerOptions{HasOwnCertificate: true, IsStandalone: true, Flags: []string{
		sandbox.KubeletAccountFlag, "--metric-resolution=1s",
		"--horizontal-autoscaling=own", "--horizontal-pod-autoscaler-sync-period=1s",
		"--vertical-autoscaling=apply", "--vertical-autoscaling-interval=1s",
		"--serving-certificate-secret=kube-system/metrics-server-serving-certificate", "--serving-certificate-hosts=localhost",
	}})
	sandboxtest.RunKubectl(t, cluster, "wait", "deployment/web", "--for=jsonpath={.spec.replicas}=4", "--timeout="+sandboxtest.WaitTimeout.String())
	// Without this binding, the next status write fails.
	sandboxtest.RunKubectl(t, cluster, "delete", "clusterrolebinding", "system:metrics-server:horizontal")

	maxReplicas := 4
	sandboxtest.WaitUntil(t, func() error {
		maxReplicas++
		sandboxtest.RunKubectl(t, cluster, "patch", "horizontalautoscaler/web", "--type=merge", fmt.Sprintf(`--patch={"spec": {"maxReplicas": %d}}`, maxReplicas))
		if _, err := server.Get(t.Context(), "/apis/metrics.k8s.io/v1beta1/pods"); err != nil {
			return err
		}
		metrics, err := server.Get(t.Context(), "/metrics")
		if err != nil {
			return err
		}
		return checkContainsAll(t, findSubmatches(`(?m)^# TYPE (\w+)`, metrics), "testdata/metrics.txt")
	})
}
