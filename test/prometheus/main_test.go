//go:build prometheus

// Package prometheus tests External metrics against the prometheus program on PATH and a real control plane.
package prometheus

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// exemptNamespace is in --prometheus-unconfined-namespaces.
const exemptNamespace = "default"

// shared is the cluster of all tests. The bundled loop reconciles its HorizontalAutoscalers, and
// kube-controller-manager its HorizontalPodAutoscalers.
var shared struct {
	cluster    *sandbox.Cluster
	prometheus *sandbox.Prometheus
	// depths is the gauge queue_depth, with the labels namespace and queue, which Prometheus scrapes each second.
	depths *prometheus.GaugeVec
}

func TestMain(m *testing.M) {
	shared.depths = prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "queue_depth", Help: "Waiting messages."}, []string{"namespace", "queue"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(shared.depths)
	exporter := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer exporter.Close()

	sandboxtest.Main(m, sandbox.Options{
		Nodes:                  sandbox.NewNodeSpecs(1),
		Controllers:            sandbox.ListWorkloadControllers("horizontalpodautoscaling"),
		ControllerManagerFlags: listIntervalFlags(),
	}, func(ctx context.Context, cluster *sandbox.Cluster) (err error) {
		shared.cluster = cluster
		shared.prometheus, err = cluster.StartPrometheus(ctx, fmt.Sprintf(
			`scrape_configs: [{job_name: queues, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]`, exporter.Listener.Addr()))
		if err != nil {
			return err
		}
		_, err = cluster.StartServer(ctx, sandbox.ServerOptions{Flags: append(listIntervalFlags(),
			"--horizontal-autoscaling=own", "--custom-metrics=api", "--external-metrics-api", sandbox.KubeletAccountFlag,
			"--prometheus-url="+shared.prometheus.URL, "--prometheus-unconfined-namespaces="+exemptNamespace)})
		if err != nil {
			return err
		}
		return cluster.RegisterCustomMetricsAPIs(ctx, true)
	})
}

// listIntervalFlags returns the flags that make either controller scale in within seconds.
func listIntervalFlags() []string {
	return []string{"--horizontal-pod-autoscaler-sync-period=1s", "--horizontal-pod-autoscaler-downscale-stabilization=1s"}
}
