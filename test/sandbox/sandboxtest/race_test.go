package sandboxtest

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

// racyBinaryVariable makes the test binary call Main with a shared server that runs the binary at this path.
const racyBinaryVariable = "SANDBOXTEST_RACY_BINARY"

func TestMain(m *testing.M) {
	binary := os.Getenv(racyBinaryVariable)
	if binary == "" {
		m.Run()
		return
	}
	Main(m, sandbox.Options{RBAC: sandbox.UpstreamRBAC}, func(ctx context.Context, cluster *sandbox.Cluster) error {
		_, err := launchRacyServer(ctx, cluster, binary)
		return err
	})
}

func buildRacyBinary(t *testing.T) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "racy")
	if output, err := exec.Command("go", "build", "-race", "-buildvcs=false", "-o", binary, "./testdata/racy").CombinedOutput(); err != nil {
		t.Fatalf("building testdata/racy: %v\n%s", err, output)
	}
	return binary
}

// launchRacyServer launches binary as a server and waits until its data race has occurred.
func launchRacyServer(ctx context.Context, cluster *sandbox.Cluster, binary string) (*sandbox.Server, error) {
	server, err := cluster.LaunchServer(ctx, sandbox.ServerOptions{Binary: binary})
	if err != nil {
		return nil, err
	}
	return server, server.WaitUntil(ctx, func(context.Context) error {
		if !strings.Contains(server.ReadLog(), "raced") {
			return errors.New(`the log does not contain "raced"`)
		}
		return nil
	})
}

func assertContainsRaceReport(t *testing.T, output string) {
	t.Helper()
	for _, expected := range []string{"data race in metrics-server-1", "WARNING: DATA RACE", "main.incrementCounter"} {
		if !strings.Contains(output, expected) {
			t.Errorf("expected %q in the output:\n%s", expected, output)
		}
	}
}

// errorRecorder records calls of Error instead of failing the test.
type errorRecorder struct {
	testing.TB

	output string
}

func (r *errorRecorder) Error(args ...any) { r.output += fmt.Sprintln(args...) }

func TestStartFailsTestOnRaceInKilledServer(t *testing.T) {
	t.Parallel()
	recorder := &errorRecorder{TB: t}
	// Registered before the cleanup of Start, so it runs after it.
	t.Cleanup(func() { assertContainsRaceReport(t, recorder.output) })
	cluster := Start(recorder, sandbox.Options{RBAC: sandbox.UpstreamRBAC})
	server, err := launchRacyServer(t.Context(), cluster, buildRacyBinary(t))
	RequireNoError(t, err)
	server.Kill()
}

func TestMainFailsPackageOnRaceInSharedServer(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$")
	cmd.Env = append(os.Environ(), racyBinaryVariable+"="+buildRacyBinary(t))
	output, err := cmd.CombinedOutput()
	if err == nil {
		t.Error("the exit status is 0, expected a failure")
	}
	assertContainsRaceReport(t, string(output))
}

func TestServerBinaryHasRaceDetector(t *testing.T) {
	t.Parallel()
	binary, err := programs.ResolveServer(t.Context())
	RequireNoError(t, err)
	info, err := buildinfo.ReadFile(binary)
	RequireNoError(t, err)
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Errorf("%s was built without -race, so the end-to-end tests cannot detect data races", binary)
	}
}
