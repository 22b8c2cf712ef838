//go:build prometheus

// Package history tests the import of usage history and past demand from a backfilled Prometheus. It needs prometheus
// and promtool on PATH.
package history

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	day = 24 * time.Hour
	mi  = 1 << 20
	// maxSamples is so low that the first page of the namespace large exceeds it.
	maxSamples = 50_000
)

var (
	cluster    *sandbox.Cluster
	prometheus *sandbox.Prometheus
	// backfillEnd is the time from which the ages of the samples are measured.
	backfillEnd = time.Now().Truncate(time.Minute)
)

func TestMain(m *testing.M) {
	sandboxtest.Main(m, sandbox.Options{
		Nodes: sandbox.NewNodeSpecs(1), Controllers: sandbox.ListWorkloadControllers(),
		RBAC: sandbox.RBACFromManifests("base/crds.yaml", "components.yaml", "features/vertical-recommend/crds.yaml", "features/vertical-recommend/rbac-vertical.yaml"),
	}, func(ctx context.Context, started *sandbox.Cluster) (err error) {
		var document bytes.Buffer
		for _, container := range append(listContainers(), listDemandContainers()...) {
			container.writeSamples(&document)
		}
		for _, series := range listApplicationSeries() {
			series.writeSamples(&document)
		}
		document.WriteString("# EOF\n")
		cluster = started
		prometheus, err = cluster.StartBackfilledPrometheus(ctx, document.Bytes(), fmt.Sprint("--query.max-samples=", maxSamples))
		return err
	})
}

// pastContainer is the pair of cAdvisor series of one container, from startAge to endAge before backfillEnd.
type pastContainer struct {
	namespace, pod, name, extraLabels string
	startAge, endAge, scrapeInterval  time.Duration
	// getUsage returns the cores that were used in the scrape interval that ends at age, and the bytes at age.
	getUsage func(age time.Duration) (cores, memoryBytes float64)
}

func (c pastContainer) writeSamples(document *bytes.Buffer) {
	labels := fmt.Sprintf("{namespace=%q,pod=%q,container=%q%s}", c.namespace, c.pod, c.name, c.extraLabels)
	var cpuSeconds float64
	for age := c.startAge; age >= c.endAge; age -= c.scrapeInterval {
		cores, memoryBytes := c.getUsage(age)
		cpuSeconds += cores * c.scrapeInterval.Seconds()
		timestamp := backfillEnd.Add(-age).Unix()
		fmt.Fprintf(document, "container_cpu_usage_seconds_total%s %f %d\n", labels, cpuSeconds, timestamp)
		fmt.Fprintf(document, "container_memory_working_set_bytes%s %.0f %d\n", labels, memoryBytes, timestamp)
	}
}

func newConstantUsage(cores, memoryBytes float64) func(time.Duration) (float64, float64) {
	return func(time.Duration) (float64, float64) { return cores, memoryBytes }
}

// listContainers returns one scenario in each namespace. Its pods are deleted pods of the Deployment web.
func listContainers() []pastContainer {
	const pod, secondPod, interval = "web-5d4f8b7c69-bbbbb", "web-79c5d8f46-ccccc", 30 * time.Second
	usual, huge := newConstantUsage(0.5, 400*mi), newConstantUsage(30, 30_000*mi)
	containers := []pastContainer{
		{"shop", pod, "app", "", 9 * day, 3 * day, time.Minute, usual},
		{"shop", secondPod, "app", "", 3 * day, 0, time.Minute, usual},

		{"duplicates", pod, "app", `,job="a",id="1"`, 5 * time.Hour, 3 * time.Hour, interval, usual},
		{"duplicates", pod, "app", `,job="a",id="2"`, 3*time.Hour - interval, time.Hour, interval, usual},
		{"duplicates", pod, "app", `,job="b"`, 5*time.Hour - 7*time.Second, time.Hour, interval, usual},
		{"duplicates", pod, "POD", "", 5 * time.Hour, time.Hour, interval, huge},
		{"duplicates", pod, "", "", 5 * time.Hour, time.Hour, interval, huge},
		{"duplicates", pod, "proxy", "", 5 * time.Hour, time.Hour, interval, huge},

		// CPU is high in one quarter of each minute, and memory in a single sample.
		{"bursts", pod, "app", "", 5 * time.Hour, time.Hour, 15 * time.Second, func(age time.Duration) (cores, memoryBytes float64) {
			cores, memoryBytes = 0.01, 50*mi
			if age%time.Minute == 15*time.Second {
				cores = 0.5
			}
			if age == 2*time.Hour+15*time.Second {
				memoryBytes = 400 * mi
			}
			return cores, memoryBytes
		}},

		{"gap", pod, "app", "", 50 * time.Hour, 48 * time.Hour, interval, usual},
		{"gap", pod, "app", "", 3 * time.Hour, time.Hour, interval, usual},

		{"slow-scrapes", pod, "app", "", 5 * time.Hour, time.Hour, 2 * time.Minute, usual},
		{"slow-scrapes", secondPod, "app", "", 5*time.Hour - time.Minute, time.Hour, 2 * time.Minute, usual},
	}
	for _, otherPod := range []string{"web-api-5d4f8b7c69-bbbbb", "web-1-5d4f8b7c69-bbbbb", "web-1", "web-bbbbb", "web-1-bbbbb", "web-29456789-bbbbb"} {
		containers = append(containers, pastContainer{"shop", otherPod, "app", "", 5 * time.Hour, time.Hour, time.Minute, huge})
	}
	const alphabet = "bcdfghjklmnpqrstvwxz"
	for i := range 300 {
		name := fmt.Sprintf("web-5d4f8b7c69-bbb%c%c", alphabet[i/len(alphabet)], alphabet[i%len(alphabet)])
		containers = append(containers, pastContainer{"large", name, "app", "", 5 * time.Hour, time.Hour, time.Minute, usual})
	}
	return containers
}
