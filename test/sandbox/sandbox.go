// Package sandbox runs a Kubernetes cluster on loopback, for tests, benchmarks and the demo.
//
// etcd, kube-apiserver, kube-controller-manager and kubectl are the real binaries; package fleet simulates the nodes.
// A sandbox needs no privileges, is isolated from other sandboxes, and leaks no process or file even if its parent is
// killed. All methods except Close are safe for concurrent use.
package sandbox

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

// Options configures a cluster. The zero value is an API server with DefaultRBAC and no nodes or controllers.
type Options struct {
	// Nodes are the initial nodes. Use Cluster.Fleet to add and remove nodes later.
	Nodes []fleet.NodeSpec
	// Kubelets configures all simulated kubelets.
	Kubelets fleet.Options
	// Controllers is the --controllers list of kube-controller-manager, which is not started if it is empty.
	Controllers []string
	// ControllerManagerFlags and APIServerFlags are appended to the default flags, and so override them.
	ControllerManagerFlags, APIServerFlags []string
	// ControlPlaneEnv is added to the environment of etcd and the Kubernetes servers, for instance a GOMEMLIMIT.
	ControlPlaneEnv []string
	// RBAC sets up the permissions of the server's ServiceAccount. It defaults to DefaultRBAC.
	RBAC RBAC
	// Seed yields objects to write directly to etcd without validation, which takes seconds for 150,000. Built-in
	// objects are typed, and custom resources are Unstructured. Their namespaces are created. A pod with spec.nodeName
	// and no status.phase gets the status of a pod that started an hour ago.
	Seed iter.Seq[runtime.Object]
	// ReportProgress is called before each slow step.
	ReportProgress func(step string)
}

// NewNodeSpecs returns count default node specs, named "node-0", "node-1" and so on.
func NewNodeSpecs(count int) []fleet.NodeSpec {
	specs := make([]fleet.NodeSpec, count)
	for i := range specs {
		specs[i].Name = FormatNodeName(i)
	}
	return specs
}

// FormatNodeName returns "node-<index>".
func FormatNodeName(index int) string { return fmt.Sprintf("node-%d", index) }

// Cluster is a running sandbox.
type Cluster struct {
	// Config, Client, Dynamic and the file at Kubeconfig authenticate as an administrator, with no rate limit.
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	Kubeconfig string
	// KubectlPath is the kubectl binary of the cluster's version.
	KubectlPath string
	// Fleet is the simulated nodes.
	Fleet *fleet.Fleet
	// CA signs the certificates of the API server, the kubelets, the server and users.
	CA *pki.Authority
	// Dir holds certificates, data and each program's log, until Close.
	Dir string

	options           Options
	frontProxyKeyPair pki.KeyPair
	etcdURL           string
	apiPort           *process.Port
	closedPort        *process.Port
	service           *serviceProxy

	buildMu    sync.Mutex
	serverPath string

	mu                sync.Mutex
	apiServer         *process.Process
	controllerManager *process.Process
	serverCount       int
	cleanups          []func()
	raceErr           error
}

// Start starts a cluster that runs until Close. ctx applies only to startup.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.ReportProgress == nil {
		options.ReportProgress = func(string) {}
	}
	if options.RBAC == nil {
		options.RBAC = DefaultRBAC
	}
	c := &Cluster{options: options}
	for _, step := range []func(context.Context) error{
		c.findKubectl,
		c.createDir,
		c.createCredentials,
		c.startKubelets,
		c.startEtcd,
		c.seedEtcd,
		c.StartAPIServer,
		c.startFleet,
		c.startService,
		func(ctx context.Context) error { return options.RBAC(ctx, c) },
		func(ctx context.Context) error {
			return c.StartControllerManager(ctx, options.Controllers, options.ControllerManagerFlags...)
		},
	} {
		if err := step(ctx); err != nil {
			c.Close()
			return nil, fmt.Errorf("starting the sandbox: %w", err)
		}
	}
	return c, nil
}

// Close kills all of the cluster's processes and removes Dir.
func (c *Cluster) Close() {
	c.mu.Lock()
	cleanups := c.cleanups
	c.cleanups = nil
	c.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (c *Cluster) addCleanup(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}

func (c *Cluster) findKubectl(ctx context.Context) (err error) {
	c.KubectlPath, err = programs.Kubectl.ResolvePath(ctx, c.options.ReportProgress)
	return err
}

func (c *Cluster) createDir(context.Context) (err error) {
	if c.Dir, err = os.MkdirTemp("", "plimsoll-sandbox-"); err != nil {
		return err
	}
	// If this process is killed, the first rm may race with child processes that are still exiting.
	removalHook, err := process.RegisterExitHook(`rm -rf "$1" || { sleep 2; rm -rf "$1"; }`, c.Dir)
	if err != nil {
		return err
	}
	c.addCleanup(removalHook.Run)
	// Cleanups run in reverse order, so this runs after every server has exited and before Dir is removed.
	c.addCleanup(c.collectRaceReports)
	return nil
}

func (c *Cluster) joinPath(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) reservePort() (*process.Port, error) {
	port, err := process.ReservePort()
	if err == nil {
		c.addCleanup(port.Release)
	}
	return port, err
}

func (c *Cluster) startKubelets(context.Context) (err error) {
	if c.closedPort, err = c.reservePort(); err != nil {
		return err
	}
	if c.Fleet, err = fleet.New(c.Client, c.CA, c.options.Kubelets, c.options.Nodes); err == nil {
		c.addCleanup(c.Fleet.Close)
	}
	return err
}

func (c *Cluster) startFleet(ctx context.Context) error {
	c.options.ReportProgress(fmt.Sprintf("Starting %d simulated nodes", len(c.options.Nodes)))
	// Registering Close again stops the fleet before the API server, which avoids client errors at shutdown.
	c.addCleanup(c.Fleet.Close)
	return c.Fleet.Start(ctx)
}
