package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
)

// Prometheus is a running Prometheus server.
type Prometheus struct {
	*process.Process

	// URL is the base URL, on loopback.
	URL string
}

// StartPrometheus starts the prometheus program on PATH with an empty database, and waits until it is ready. config is
// the content of its configuration file. It runs until it is stopped or the cluster is closed.
func (c *Cluster) StartPrometheus(ctx context.Context, config string) (*Prometheus, error) {
	directory, err := os.MkdirTemp(c.Dir, "prometheus-")
	if err != nil {
		return nil, err
	}
	return c.startPrometheus(ctx, directory, config)
}

// StartBackfilledPrometheus is StartPrometheus for a server that scrapes nothing, and whose database holds the samples
// of openMetrics, a document in the OpenMetrics text format. It needs promtool on PATH.
func (c *Cluster) StartBackfilledPrometheus(ctx context.Context, openMetrics []byte, flags ...string) (*Prometheus, error) {
	directory, err := os.MkdirTemp(c.Dir, "prometheus-")
	if err != nil {
		return nil, err
	}
	inputPath := filepath.Join(directory, "backfill.txt")
	if err := os.WriteFile(inputPath, openMetrics, 0o600); err != nil {
		return nil, err
	}
	// promtool parses the whole input once for each block, and the default block covers 2 hours.
	output, err := exec.CommandContext(ctx, "promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=486h",
		inputPath, filepath.Join(directory, "data")).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("backfilling with promtool: %w: %s", err, output)
	}
	return c.startPrometheus(ctx, directory, "", flags...)
}

func (c *Cluster) startPrometheus(ctx context.Context, directory, config string, flags ...string) (*Prometheus, error) {
	path, err := exec.LookPath("prometheus")
	if err != nil {
		return nil, fmt.Errorf("finding Prometheus (on Debian, install the package prometheus): %w", err)
	}
	port, err := c.reservePort()
	if err != nil {
		return nil, err
	}
	configPath := filepath.Join(directory, "prometheus.yml")
	if err := os.WriteFile(configPath, []byte(config), 0o600); err != nil {
		return nil, err
	}

	c.options.ReportProgress("Starting prometheus")
	child, err := process.Start(exec.Command(path, append([]string{
		"--config.file=" + configPath,
		"--storage.tsdb.path=" + filepath.Join(directory, "data"),
		"--web.listen-address=" + port.Address(),
	}, flags...)...), directory+".log")
	if err != nil {
		return nil, err
	}
	c.addCleanup(child.Kill)
	prometheus := &Prometheus{Process: child, URL: "http://" + port.Address()}
	err = child.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := fetchBody(ctx, http.DefaultClient, prometheus.URL+"/-/ready")
		return err
	})
	if err != nil {
		child.Kill()
		return nil, err
	}
	return prometheus, nil
}
