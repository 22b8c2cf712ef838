package plugin

import (
	"bufio"
	"context"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/top"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestTopPrintsUsageWithRequestsAndLimits(t *testing.T) {
	f := newFixture(t)
	f.waitForOutput("top", 0, "batch 700m - - - - 16Mi - - - -\n", " 100m 200m 400m 50% 25% 64Mi 128Mi 256Mi 50% 25%\n")
	f.waitForOutput("top workloads", 0, "deployment/web 2/2 ", " 400m 800m 50% 25% 128Mi 256Mi 512Mi 50% 25%\n", "pod/batch 1/1")
	f.waitForOutput("top po/batch --containers -A -o wide", 0, "default batch main 700m", " node-1\n")
	f.waitForOutput("top nodes node-1", 0, "CPU-ALLOC", " 64000m ")

	for sortKey, expectedPrefix := range map[string]string{"cpu": "batch", "memory": "web-", "cpu/request": "web-", "name": "batch"} {
		if output, _ := f.runPlugin("top", "--no-headers", "--sort-by="+sortKey); !strings.HasPrefix(output, expectedPrefix) {
			t.Errorf("--sort-by=%s: expected %s first:\n%s", sortKey, expectedPrefix, output)
		}
	}
	for _, format := range []string{"json", "yaml"} {
		var report top.Report
		f.RequireNoError(yaml.UnmarshalStrict([]byte(f.RunKubectl("plimsoll", "top", "-l", "app=web", "-o", format)), &report))
		if items := report.Items; len(items) != 2 || math.Abs(*items[0].CPU.Usage-0.0995) > 0.001 || items[0].Memory.Limit != 256<<20 {
			t.Errorf("-o %s: expected 2 items with 99.5m of CPU usage and a 256Mi memory limit, actual %+v", format, items)
		}
	}
}

func TestTopAcceptsKubectlForms(t *testing.T) {
	f := newFixture(t)
	for command, expected := range map[string]string{
		"top deploy":                  "\nweb 2/2 ",
		"top deployments.apps/web":    " 400m 800m 50% 25% 128Mi 256Mi 512Mi 50% 25%\n",
		"top workloads deploy/web":    "deployment/web 2/2 ",
		"top rs":                      "\nweb-",
		"top deploy web --containers": "NAME CONTAINER PODS",
		"top ns":                      "\ndefault 3/3 ",
		"top -l app=web --sum":        " 400m 800m 50% 25% 128Mi 256Mi 512Mi 50% 25%\n",
		"top pod batch --show-swap":   " 16Mi - - - - 0Mi\n",
		"top nodes --show-swap --sum": " 0Mi 0%\nTOTAL ",
		"top --sort-by=cpu -r":        "MEM%LIM\nweb-",
	} {
		f.waitForOutput(command, 0, expected)
	}
}

func TestVersionPrintsServerVersionForAnyUser(t *testing.T) {
	newFixture(t).waitForOutput("version --as=unknown-user", 0, "Plugin: ", "\nServer: Plimsoll ")
}

func TestTopWatchPrintsUsageChanges(t *testing.T) {
	f := newFixture(t)
	f.waitForOutput("top", 0, "batch 700m")
	ctx, cancel := context.WithTimeout(t.Context(), sandboxtest.WaitTimeout)
	watch := cluster.NewKubectlCommand(ctx, "plimsoll", "top", "pods", "batch", "--watch", "--interval=1s")
	stdout, err := watch.StdoutPipe()
	f.RequireNoError(err)
	f.RequireNoError(watch.Start())
	defer func() { cancel(); _ = watch.Wait() }()

	t.Cleanup(func() { f.RunKubectl("annotate", "--overwrite", "pod/batch", fleet.Memory+"=16Mi") })
	lines := bufio.NewScanner(stdout)
	for _, memory := range []string{"48Mi", "16Mi"} {
		f.RunKubectl("annotate", "--overwrite", "pod/batch", fleet.Memory+"="+memory)
		for isPrinted := false; !isPrinted; isPrinted = strings.Contains(lines.Text(), memory) {
			if !lines.Scan() {
				t.Fatalf("the watch exited without printing %s", memory)
			}
		}
	}
}

func TestPluginReportsInvalidArguments(t *testing.T) {
	f := newFixture(t)
	for command, expected := range map[string]string{
		"top services":             `top cannot show "services"; use one of pods, nodes, namespaces`,
		"top --sort-by=disk":       "--sort-by must be one of name, cpu",
		"top nodes --containers":   "--containers is for pods and workloads, not nodes",
		"top pod nobody":           `no active pod "nobody" in namespace default`,
		"top -l a=(":               "unable to parse requirement",
		"doctor -o wide":           "--output must be one of json, yaml",
		"explain nobody":           "which has ha/front, vpa/resources",
		"explain \x1b[2J":          `\x1b[2J`,
		"top --as=unknown-user":    `User "unknown-user" cannot list`,
		"top --context=not-a-name": "not-a-name",
	} {
		f.waitForOutput(command, 1, expected)
	}
}

func TestKubectlCompletesPluginArguments(t *testing.T) {
	f := newFixture(t)
	dir := t.TempDir()
	f.RequireNoError(os.Symlink(pluginPath, filepath.Join(dir, "kubectl_complete-plimsoll")))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	for input, expected := range map[string]string{
		"ex": "explain", "top pods ba": "batch", "top deploy w": "web", "explain f": "front", "explain vpa/": "vpa/resources", "top -n kube-s": "kube-system",
	} {
		command := cluster.NewKubectlCommand(t.Context(), append([]string{"__complete", "plimsoll"}, strings.Fields(input)...)...)
		if output, err := command.Output(); err != nil || !strings.HasPrefix(string(output), expected) {
			t.Errorf("%q: expected %s, actual %q, %v", input, expected, output, err)
		}
	}
}
