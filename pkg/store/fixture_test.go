package store_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

const (
	resolution    = 15 * time.Second
	completeUsage = "app=250m proxy=50m"
	noUsage       = "none"
)

// fixture is a store with nodes a and b. Pod web has run on a for an hour, with app at 250m and proxy at 50m.
type fixture struct {
	*testing.T
	inventory        *inventory.Inventory
	store            *store.Store
	pod              *corev1.Pod
	node, app, proxy *storetest.Process
	// clockOffset is node a's clock minus the local clock.
	clockOffset time.Duration
}

func newFixture(t *testing.T, resolution time.Duration) *fixture {
	f := &fixture{T: t, inventory: inventory.New(inventory.Options{})}
	f.store = store.New(f.inventory, resolution)
	f.inventory.SetNode(inventorytest.NewNode("a"))
	f.inventory.SetNode(inventorytest.NewNode("b"))
	since := time.Now().Add(-time.Hour)
	f.node = &storetest.Process{Start: since, Cores: 2, Memory: 4 << 30}
	f.createPod("a", since)
	return f
}

// runCases runs cases in virtual time, each on a fixture whose pod has usage.
func runCases(t *testing.T, cases map[string]func(*fixture)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			inventorytest.RunInVirtualTime(t, func(t *testing.T) {
				f := newFixture(t, resolution)
				f.scrape()
				f.expectUsage(noUsage)
				f.scrape()
				f.expectUsage(completeUsage)
				run(f)
			})
		})
	}
}

func newProcess(container string, since time.Time, cores float64) *storetest.Process {
	return &storetest.Process{Namespace: "shop", Pod: "web", Container: container, Start: since, Cores: cores, Memory: 64 << 20}
}

// createPod replaces the pod with one that has a new UID.
func (f *fixture) createPod(node string, since time.Time) {
	f.pod = inventorytest.NewPod("shop", "web", node, since, "app", "proxy")
	f.app, f.proxy = newProcess("app", since, 0.25), newProcess("proxy", since, 0.05)
	f.inventory.SetPod(f.pod)
}

// restartProxy starts a new instance now.
func (f *fixture) restartProxy(cores float64) {
	status := &f.pod.Status.ContainerStatuses[1]
	restartCount := status.RestartCount + 1
	*status = inventorytest.NewRunningStatus("proxy", time.Now())
	status.RestartCount = restartCount
	f.proxy = newProcess("proxy", time.Now(), cores)
	f.inventory.SetPod(f.pod)
}

func (f *fixture) advanceClock(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// scrape ingests a result for node a after one resolution.
func (f *fixture) scrape(edits ...func(*store.ScrapeResult)) []store.PendingRate {
	return f.scrapeAfter(resolution, edits...)
}

// scrapeAfter ingests samples of the node, app and proxy, in that order, after d.
func (f *fixture) scrapeAfter(d time.Duration, edits ...func(*store.ScrapeResult)) []store.PendingRate {
	f.advanceClock(d)
	result := storetest.NewScrapeResult(time.Now().Add(f.clockOffset), f.node, f.app, f.proxy)
	for _, change := range edits {
		change(result)
	}
	return f.store.Ingest(f.inventory.Node("a"), result)
}

func (f *fixture) ingestFrom(node string, processes ...*storetest.Process) {
	f.store.Ingest(f.inventory.Node(node), storetest.NewScrapeResult(time.Now(), processes...))
}

func (f *fixture) podRecord() *inventory.Pod { return f.inventory.Pod("shop", "web") }
func (f *fixture) usage() *store.Usage       { return f.store.Pod(f.podRecord()) }

func formatUsage(u *store.Usage) string {
	if u == nil {
		return noUsage
	}
	var formattedContainers []string
	for _, c := range u.Containers {
		formattedContainers = append(formattedContainers, fmt.Sprintf("%s=%.0fm", c.Name, float64(c.CPU)/1e6))
	}
	return strings.Join(formattedContainers, " ")
}

func (f *fixture) expectUsage(expected string) {
	f.Helper()
	if actual := formatUsage(f.usage()); actual != expected {
		f.Fatalf("the pod's usage is %q, expected %q", actual, expected)
	}
}

// expectTimes checks the age of the pod's timestamp, and its window.
func (f *fixture) expectTimes(age, window time.Duration) {
	f.Helper()
	u := f.usage()
	if actual := time.Now().Add(f.clockOffset).Sub(u.Timestamp.Time()); actual != age || u.Window != window {
		f.Fatalf("the usage is %s old with a window of %s, expected %s and %s", actual, u.Window, age, window)
	}
}

func (f *fixture) expectDropped(reason store.DropReason, expected int64) {
	f.Helper()
	if all := maps.Collect(f.store.DroppedSamples()); all[reason] != expected {
		f.Fatalf("dropped samples are %v, expected %d for %s", all, expected, reason)
	}
}

func (f *fixture) expectDiagnosis(code reason.Code, expected string) {
	f.Helper()
	f.expectUsage(noUsage)
	if actual := f.store.DiagnosePod(f.podRecord()); actual.Code != code || !strings.Contains(actual.Message, expected) {
		f.Fatalf("the diagnosis is %q, expected code %s and a message containing %q", actual, code, expected)
	}
}
