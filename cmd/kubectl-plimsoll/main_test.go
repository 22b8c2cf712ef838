package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/top"
	"github.com/plimsoll-k8s/plimsoll/pkg/version"
)

// executeWithKubeconfig runs commandLine against serverURL, and returns stdout and stderr together. user is the JSON of
// the kubeconfig's user.
func executeWithKubeconfig(t *testing.T, serverURL, user, commandLine string) (output string, exitCode int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	kubeconfig := fmt.Sprintf(`{"current-context":"test","contexts":[{"name":"test","context":{"cluster":"test","user":"test"}}],
		"clusters":[{"name":"test","cluster":{"server":%q,"insecure-skip-tls-verify":true}}],"users":[{"name":"test","user":%s}]}`, serverURL, user)
	if err := os.WriteFile(path, []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", path)
	var buffer strings.Builder
	root := newRootCommand()
	root.SetArgs(strings.Fields(commandLine))
	root.SetOut(&buffer)
	root.SetErr(&buffer)
	exitCode = executeCommand(t.Context(), root, terminal.NewEscapingWriter(&buffer))
	return buffer.String(), exitCode
}

const tokenUser = `{"token":"test"}`

func startStubServer(t *testing.T, statusCode int, body string) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(statusCode)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server
}

func TestExecuteCommandPrintsEachErrorOnce(t *testing.T) {
	server := startStubServer(t, http.StatusOK, "")
	server.Close()
	expectedByCommand := map[string]string{"tpo": "Did you mean this?\n  top\n", "top a b c": "accepts at most", "top --context=absent": "absent"}
	maps.Copy(expectedByCommand, map[string]string{
		"simulate --pod-capacity 0": "must be greater than 0", "simulate --request 1x": `it has the unsupported unit "x"`,
		"simulate --startup-time 10": "not a duration with units", "simulate --time-zone Mars": "must be an IANA time zone",
		"simulate --date-order ydm": "must be dmy or mdy",
	})
	for _, commandLine := range []string{"top", "top workloads", "top nodes --watch", "recommend", "explain web", "doctor", "version", "simulate web --pod-capacity 1"} {
		expectedByCommand[commandLine] = "connection refused"
	}
	for _, command := range newRootCommand().Commands() {
		expectedByCommand[command.Name()+" --mistyped"] = `unknown flag: --mistyped; see "kubectl plimsoll ` + command.Name() + ` --help"`
	}
	for commandLine, expected := range expectedByCommand {
		output, exitCode := executeWithKubeconfig(t, server.URL, tokenUser, commandLine)
		if exitCode != 1 || strings.Count(output, expected) != 1 || strings.Contains(output, "Usage:") {
			t.Errorf("%s: expected exit code 1 and %q once, actual %d and:\n%s", commandLine, expected, exitCode, output)
		}
	}
}

func TestPreloadCredentialsRunsCredentialPluginOnce(t *testing.T) {
	const credential = `{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"test"}}`
	server := startStubServer(t, http.StatusOK, `{"items":[]}`)
	for script, expected := range map[string]string{"exit 3": "failed with exit code 3", "echo '" + credential + "'": "No active pods"} {
		logPath := filepath.Join(t.TempDir(), "invocations")
		user := fmt.Sprintf(`{"exec":{"apiVersion":"client.authentication.k8s.io/v1","interactiveMode":"Never","command":"sh","args":["-c",%q,%q]}}`,
			`echo invoked >> "$0"; `+script, logPath)
		output, _ := executeWithKubeconfig(t, server.URL, user, "top")
		clustertest.AssertContains(t, output, expected)
		if log, err := os.ReadFile(logPath); string(log) != "invoked\n" {
			t.Errorf("%s: expected 1 invocation, actual %q, %v", script, log, err)
		}
	}
}

func TestVersionPrintsPluginVersionWithOrWithoutServer(t *testing.T) {
	const document = `{"info":{"title":"Plimsoll","version":"v1.2.3"}}`
	for _, test := range []struct {
		commandLine, expected        string
		statusCode, expectedExitCode int
	}{
		{"version", "Server: Plimsoll v1.2.3", http.StatusOK, 0},
		{"version -o yaml", "server: title: Plimsoll version: v1.2.3", http.StatusOK, 0},
		{"version", "error: no metrics server reports a version", http.StatusNotFound, 1},
		{"version --client --context=absent", "Plugin:", http.StatusNotFound, 0},
	} {
		output, exitCode := executeWithKubeconfig(t, startStubServer(t, test.statusCode, document).URL, tokenUser, test.commandLine)
		clustertest.AssertContains(t, output, version.String(), test.expected)
		if exitCode != test.expectedExitCode {
			t.Errorf("%s: expected exit code %d, actual %d", test.commandLine, test.expectedExitCode, exitCode)
		}
	}
}

func TestParseSubjectAcceptsKubectlForms(t *testing.T) {
	type result struct {
		subject top.Subject
		name    string
	}
	for args, expected := range map[string]result{
		"": {top.Pods, ""}, "po/web-0": {top.Pods, "web-0"}, "NS": {top.Namespaces, ""}, "sts db": {"statefulset", "db"}, "ds": {"daemonset", ""},
		"cj": {"cronjob", ""}, "jobs.batch": {"job", ""}, "deployments.v1.apps/web.v2": {"deployment", "web.v2"},
		"deploy deployment.apps/web": {"deployment", "web"}, "workloads rollout/web": {top.Workloads, "rollout/web"},
		"deploy sts/db": {}, "statefulsets.apps.kruise.io": {}, "svc": {},
	} {
		subject, name, err := parseSubject(strings.Fields(args))
		if actual := (result{subject, name}); actual != expected || (err != nil) != (expected == result{}) {
			t.Errorf("%q: expected %v, actual %v, %v", args, expected, actual, err)
		}
	}
}
