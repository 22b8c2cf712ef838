// Package plugin tests kubectl plimsoll, run through kubectl, against a real control plane.
//
// The doctor command checks the whole cluster, so the tests run sequentially and restore it in cleanup functions.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

var (
	cluster    *sandbox.Cluster
	server     *sandbox.Server
	pluginPath string
)

func TestMain(m *testing.M) {
	sandboxtest.Main(m, sandbox.Options{
		Nodes:                  sandbox.NewNodeSpecs(2),
		Controllers:            sandbox.ListWorkloadControllers(sandbox.HPAController, "daemonset"),
		ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"},
		RBAC:                   sandbox.RBACFromManifests("base/crds.yaml", "components.yaml", "features/vertical-recommend/crds.yaml", "features/vertical-recommend/rbac-vertical.yaml"),
	}, func(ctx context.Context, started *sandbox.Cluster) (err error) {
		cluster = started
		if pluginPath, err = programs.BuildCommand(ctx, "kubectl-plimsoll"); err != nil {
			return err
		}
		if err := os.Setenv("PATH", filepath.Dir(pluginPath)+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
			return err
		}
		if err := cluster.ApplyFiles(ctx, "testdata/workloads.yaml"); err != nil {
			return err
		}
		return startServer(ctx)
	})
}

func startServer(ctx context.Context) (err error) {
	server, err = cluster.StartServer(ctx, sandbox.ServerOptions{Flags: []string{
		sandbox.KubeletAccountFlag, "--metric-resolution=1s", "--horizontal-autoscaling=own", "--horizontal-pod-autoscaler-sync-period=1s",
		"--vertical-autoscaling=recommend", "--vertical-autoscaling-interval=1s",
	}})
	return err
}

// pluginFixture runs the plugin against the whole shared cluster.
type pluginFixture struct{ fixture.Fixture }

func newFixture(t *testing.T) pluginFixture {
	return pluginFixture{fixture.NewInNamespace(t, cluster, "")}
}

// runPlugin returns stdout and stderr, with consecutive whitespace collapsed, and the exit code.
func (f pluginFixture) runPlugin(args ...string) (output string, exitCode int) {
	f.Helper()
	raw, err := cluster.NewKubectlCommand(f.Context(), append([]string{"plimsoll"}, args...)...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		exitCode = exit.ExitCode()
	} else {
		f.RequireNoError(err)
	}
	for line := range strings.Lines(string(raw)) {
		output += strings.Join(strings.Fields(line), " ") + "\n"
	}
	if strings.Contains(output, "\x1b") {
		f.Errorf("piped output has an escape sequence: %q", output)
	}
	return output, exitCode
}

// waitForOutput runs command until it exits with exitCode and prints all substrings.
func (f pluginFixture) waitForOutput(command string, exitCode int, substrings ...string) {
	f.Helper()
	f.WaitUntil(func() error {
		output, actualCode := f.runPlugin(strings.Fields(command)...)
		for _, substring := range substrings {
			if actualCode != exitCode || !strings.Contains(output, substring) {
				return fmt.Errorf("%s: expected code %d and %q, actual %d and:\n%s", command, exitCode, substring, actualCode, output)
			}
		}
		return nil
	})
}
