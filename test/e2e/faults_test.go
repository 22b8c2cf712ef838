package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

func TestUsageOfFailingKubeletIsServedUntilExpiry(t *testing.T) {
	f := newParallelFixture(t)
	faults := map[string]fleet.Fault{
		"error":   fleet.Fail(http.StatusInternalServerError),
		"hang":    fleet.Hang,
		"aborted": func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		"scrape-error": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			_, _ = io.WriteString(w, "resource_scrape_error 1\n")
		},
		"truncated": rewriteResponses(func(response *kubeletResponse) { response.body, _, _ = strings.Cut(response.body, "proxy") }),
		"html":      rewriteResponses(func(response *kubeletResponse) { response.body = "<html>Please sign in</html>\n" }),
	}
	nodes := map[string]*fleet.Node{}
	for name := range faults {
		nodes[name] = f.AddNode(fleet.NodeSpec{})
		f.addPod(name, nodes[name])
		// With most nodes failing, the replica would reject requests so that clients use the shared server.
		f.AddNode(fleet.NodeSpec{})
	}
	replica := f.startReplica("--kubelet-request-timeout=900ms")
	api := f.newMetricsClient(replica.Config())
	for name, fault := range faults {
		f.WaitUntil(api.hasPodUsage(name, "300m", "96Mi"))
		nodes[name].SetFault(fault)
	}
	f.WaitUntil(f.HasMetric(replica, float64(len(faults)), "plimsoll_nodes", "state=failing"))
	failureTime := time.Now()

	for name := range faults {
		f.RequireNoError(api.hasPodUsage(name, "300m", "96Mi")())
		pod, err := api.getPod(name)
		f.RequireNoError(err)
		if pod.Timestamp.After(failureTime) {
			t.Errorf("%s: the timestamp %s is from after the failure", name, pod.Timestamp)
		}
	}
	for name, node := range nodes {
		f.WaitUntil(api.isPodMissing(name, "cannot be scraped"))
		f.WaitUntil(api.isNodeMissing(node, "cannot be scraped"))
	}
	f.RequireNoError(f.IsEndpointOK(replica, "/readyz")())
	for _, node := range nodes {
		node.SetFault(nil)
	}
	for name := range nodes {
		f.WaitUntil(api.hasPodUsage(name, "300m", "96Mi"))
	}
}

func TestHungKubeletsDoNotBlockOtherScrapes(t *testing.T) {
	f := newParallelFixture(t)
	const nodesPerGroup = 20
	var healthy []*fleet.Node
	for range nodesPerGroup {
		f.AddNode(fleet.NodeSpec{}).SetFault(fleet.Hang)
		healthy = append(healthy, f.AddNode(fleet.NodeSpec{}))
	}
	// The timeout exceeds the test's duration, so a scrape queued behind a hung one would never run.
	api := f.newMetricsClient(f.startReplica("--kubelet-request-timeout=10m").Config())
	f.addPod("web", healthy[0])
	f.WaitUntil(api.hasPodUsage("web", "300m", "96Mi"))
	for _, node := range healthy {
		f.WaitUntil(api.matchesNodeUsage(node))
	}
}

func TestFailingNodeIsLoggedOnceWithRemedy(t *testing.T) {
	f := newParallelFixture(t)
	selfSigned, err := pki.NewAuthority("self-signed")
	f.RequireNoError(err)
	untrusted, forbidden := f.AddNode(fleet.NodeSpec{Authority: selfSigned}), f.AddNode(fleet.NodeSpec{})
	forbidden.SetFault(fleet.Fail(http.StatusForbidden))
	replica := f.launchReplica()
	findLogLines := func(node *fleet.Node) (lines []string) {
		for line := range strings.Lines(replica.ReadLog()) {
			if strings.Contains(line, node.Name) {
				lines = append(lines, line)
			}
		}
		return lines
	}
	checkLogLines := func(node *fleet.Node, count int, remedy string) error {
		if lines := findLogLines(node); len(lines) != count {
			return fmt.Errorf("expected %d lines about %s, actual %q", count, node.Name, lines)
		}
		return fixture.CheckContains("log", findLogLines(node)[0], remedy)
	}

	isLoggedOnce := func() error {
		return errors.Join(checkLogLines(untrusted, 1, "--kubelet-certificate-authority"), checkLogLines(forbidden, 1, "nodes/metrics"))
	}
	f.WaitUntil(isLoggedOnce)
	f.AssertHoldsUntil(f.HasScraped(replica, 8), isLoggedOnce)
	if untrusted.RequestCount() > 0 {
		t.Error("a kubelet that could not be verified was sent a request")
	}

	forbidden.SetFault(nil)
	f.WaitUntil(func() error { return checkLogLines(forbidden, 2, "") })
}

func TestFailedScrapeIsRetriedBeforeScheduledScrape(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	node.SetFault(fleet.Fail(http.StatusInternalServerError))
	replica := f.launchReplica("--metric-resolution=1000h")
	f.WaitUntil(f.HasMetric(replica, 3, "plimsoll_extra_scrapes_total", "cause=retry"))
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{MetricsPath: "/moved"})
	var hasFollowed atomic.Bool
	node.SetFault(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		hasFollowed.CompareAndSwap(false, r.URL.Path == "/moved")
		http.Redirect(w, r, "/moved", http.StatusFound)
	})
	f.WaitUntil(f.api.isNodeMissing(node, "redirect"))
	if hasFollowed.Load() {
		t.Error("the redirect was followed")
	}
}

func TestUnboundedResponseUsesBoundedMemory(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	replica := f.startReplica("--kubelet-request-timeout=1m")
	// This counts all memory ever obtained from the OS, so it reflects the peak.
	const systemBytes = "go_memstats_sys_bytes"
	before := f.GetMetric(replica, systemBytes)

	lines := strings.Repeat("node_cpu_usage_seconds_total 1\n", 1000)
	node.SetFault(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for {
			if _, err := io.WriteString(w, lines); err != nil {
				return
			}
		}
	})
	f.WaitUntil(f.HasMetricAtLeast(replica, 3, "plimsoll_scrape_failures_total", "kind=too_large"))
	if growthMiB := (f.GetMetric(replica, systemBytes) - before) / (1 << 20); before == 0 || growthMiB > 100 {
		t.Errorf("go_memstats_sys_bytes increased by %.0f MiB from %.0f bytes, expected at most 100 MiB", growthMiB, before)
	}
}
