// Command sandbox implements `make demo` and `make sandbox`.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

const usage = `usage:
  sandbox demo [SERVER FLAG...]   show kubectl top and autoscaling, then exit
  sandbox up [SERVER FLAG...]     keep the same cluster running until Ctrl-C
  sandbox programs                build the control plane's programs and print their paths`

//go:embed workloads.yaml
var workloadManifests []byte

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runCommand(ctx, os.Args[1:])
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runCommand(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	r := &runner{startTime: time.Now()}
	switch args[0] {
	case "demo":
		return r.runWithCluster(ctx, args[1:], r.runDemo)
	case "up":
		return r.runWithCluster(ctx, args[1:], r.waitForInterrupt)
	case "programs":
		return r.buildPrograms(ctx)
	default:
		return errors.New(usage)
	}
}

// runner holds the state of one invocation.
type runner struct {
	startTime time.Time
	cluster   *sandbox.Cluster
	server    *sandbox.Server
}

// printProgress prints line with the time elapsed since startTime.
func (r *runner) printProgress(line string) {
	elapsedSeconds := int(time.Since(r.startTime).Seconds())
	fmt.Printf("[%d:%02d] %s\n", elapsedSeconds/60, elapsedSeconds%60, line)
}

func (r *runner) buildPrograms(ctx context.Context) error {
	for _, program := range []programs.Program{programs.Etcd, programs.APIServer, programs.ControllerManager, programs.Kubectl} {
		path, err := program.ResolvePath(ctx, r.printProgress)
		if err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}

// runWithCluster starts a cluster and a server that is configured like the default manifests, and calls action.
func (r *runner) runWithCluster(ctx context.Context, serverFlags []string, action func(context.Context) error) (err error) {
	r.cluster, err = sandbox.Start(ctx, sandbox.Options{
		Nodes:          sandbox.NewNodeSpecs(3),
		Kubelets:       fleet.Options{HousekeepingInterval: fleet.DefaultHousekeepingInterval(), ReadyAfter: 2 * time.Second},
		Controllers:    sandbox.ListWorkloadControllers(sandbox.HPAController),
		ReportProgress: r.printProgress,
	})
	if err != nil {
		return err
	}
	defer r.cluster.Close()
	if err := r.cluster.Apply(ctx, workloadManifests); err != nil {
		return err
	}
	r.server, err = r.cluster.StartServer(ctx, sandbox.ServerOptions{Flags: append([]string{
		"--horizontal-autoscaling=own",
		"--custom-metrics=internal",
		sandbox.KubeletAccountFlag,
	}, serverFlags...)})
	if err != nil {
		return err
	}
	return action(ctx)
}

func (r *runner) waitForInterrupt(ctx context.Context) error {
	fmt.Printf(`
The sandbox is running. In another terminal:

  export KUBECONFIG='%s' PATH='%s':"$PATH"
  kubectl top pods
  kubectl annotate --overwrite deployment/php-apache %s=1500m
  kubectl annotate --overwrite deployment/httpserver %s=400
  kubectl get horizontalautoscalers --watch

The server's log is %s. Ctrl-C stops the cluster and removes its files.
`, r.cluster.Kubeconfig, filepath.Dir(r.cluster.KubectlPath), fleet.CPUDemand, fleet.RequestRate, r.server.LogPath)
	select {
	case <-ctx.Done():
		return nil
	case <-r.server.Done():
		return fmt.Errorf("the server exited; log tail:\n%s", r.server.ReadLogTail())
	}
}
