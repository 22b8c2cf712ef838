// Package plugin times the kubectl plugin's commands against kubectl top, with Plimsoll as the server.
package plugin

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/population"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

const (
	roundCount = 3
	// warmUpAfterReady is the time until every pod has usage.
	warmUpAfterReady = 2 * harness.Resolution
)

var commands = []string{"top pods -A", "top workloads -A", "top nodes", "doctor"}

// Run records the median duration of each command, and of the kubectl top that precedes it in each round.
func Run(ctx context.Context, config harness.Config, nodeCount, podsPerNode int) ([]*report.Result, error) {
	pluginPath, err := programs.BuildCommand(ctx, "kubectl-plimsoll")
	if err != nil {
		return nil, err
	}
	shape := population.Shape{NodeCount: nodeCount, PodsPerNode: podsPerNode, HasWorkloads: true}
	cluster, err := config.StartSandbox(ctx, shape.BuildSandboxOptions())
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	if _, err := cluster.StartServer(ctx, config.BuildServerOptions(report.Plimsoll)); err != nil {
		return nil, err
	}
	if err := procstats.Sleep(ctx, warmUpAfterReady); err != nil {
		return nil, err
	}
	result := &report.Result{Name: fmt.Sprintf("plugin-%d", nodeCount), Title: harness.FormatClusterSize(nodeCount, shape.PodCount())}
	for _, command := range commands {
		config.ReportProgress("Timing " + command)
		var baselineSeconds, pluginSeconds [roundCount]float64
		for i := range roundCount {
			if baselineSeconds[i], err = timeCommand(ctx, cluster, cluster.KubectlPath, "top pods -A"); err != nil {
				return nil, err
			}
			if pluginSeconds[i], err = timeCommand(ctx, cluster, pluginPath, command); err != nil {
				return nil, err
			}
		}
		metric := report.Metric{Name: "`kubectl plimsoll " + command + "`", Unit: report.Seconds, Target: report.Ratio{Numerator: 3, Denominator: 2}}
		result.Record(report.KubectlTop, metric, report.ComputeMedian(baselineSeconds[:]))
		result.Record(report.Plimsoll, metric, report.ComputeMedian(pluginSeconds[:]))
	}
	return []*report.Result{result}, nil
}

// timeCommand returns the seconds that the executable at path takes, in kubectl's environment.
func timeCommand(ctx context.Context, cluster *sandbox.Cluster, path, arguments string) (float64, error) {
	var stderr strings.Builder
	command := cluster.NewKubectlCommand(ctx, strings.Fields(arguments)...)
	command.Path, command.Stdout, command.Stderr = path, io.Discard, &stderr
	start := time.Now()
	if err := command.Run(); err != nil {
		return 0, fmt.Errorf("%s %s: %w: %s", path, arguments, err, &stderr)
	}
	return time.Since(start).Seconds(), nil
}
