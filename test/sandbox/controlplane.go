package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

// HPAController is the controller that reconciles HorizontalPodAutoscalers.
const HPAController = "horizontalpodautoscaling"

const probeTimeout = 10 * time.Second

// ListWorkloadControllers returns the controllers for workloads, namespaces, quotas, disruption budgets and aggregated
// roles, followed by extra. It omits the node controllers, because simulated nodes send no heartbeats.
func ListWorkloadControllers(extra ...string) []string {
	return append([]string{
		"deployment", "replicaset", "statefulset", "replicationcontroller", "job",
		"garbagecollector", "namespace", "serviceaccount", "resourcequota", "disruption", "clusterrole-aggregation",
	}, extra...)
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	clientPort, err := c.reservePort()
	if err != nil {
		return err
	}
	c.etcdURL = "http://" + clientPort.Address()
	_, err = c.launchProgram(ctx, programs.Etcd, c.etcdURL+"/health", []string{
		"--data-dir=" + c.joinPath("etcd"),
		"--listen-client-urls=" + c.etcdURL,
		"--advertise-client-urls=" + c.etcdURL,
		"--listen-peer-urls=http://127.0.0.1:0",
		"--unsafe-no-fsync",
		"--quota-backend-bytes=" + strconv.FormatInt(8<<30, 10),
		"--watch-progress-notify-interval=5s",
		"--log-level=warn",
	})
	return err
}

// StartAPIServer starts kube-apiserver. After KillAPIServer, it reuses the same address and data.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	child, err := c.launchProgram(ctx, programs.APIServer, c.Config.Host+"/readyz", append(c.buildServingFlags(c.apiPort),
		"--etcd-servers="+c.etcdURL,
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", // Endpoints reject loopback addresses
		"--service-cluster-ip-range=10.96.0.0/16",
		"--client-ca-file="+c.CAFile(),
		"--authorization-mode=RBAC",
		// These plugins need controllers to create the default ServiceAccount and to remove the not-ready taint.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--service-account-issuer="+c.Config.Host,
		"--service-account-key-file="+c.joinPath("tokens.key"),
		"--service-account-signing-key-file="+c.joinPath("tokens.key"),
		"--requestheader-client-ca-file="+c.joinPath("front-proxy-ca.crt"),
		"--requestheader-allowed-names="+frontProxyUser,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file="+c.joinPath("front-proxy.crt"),
		"--proxy-client-key-file="+c.joinPath("front-proxy.key"),
	), c.options.APIServerFlags...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.apiServer = child
	c.mu.Unlock()
	// Aggregated servers need this ConfigMap to start, and kube-apiserver creates it only after it is ready.
	return child.WaitUntil(ctx, func(ctx context.Context) error {
		return c.Client.CoreV1().RESTClient().Get().
			Namespace("kube-system").Resource("configmaps").Name("extension-apiserver-authentication").Do(ctx).Error()
	})
}

// KillAPIServer kills kube-apiserver to simulate an outage.
func (c *Cluster) KillAPIServer() { c.APIServer().Kill() }

// APIServer returns the latest kube-apiserver process.
func (c *Cluster) APIServer() *process.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.apiServer
}

// StartControllerManager kills any running kube-controller-manager and, unless controllers is empty, starts one with
// controllers and flags.
func (c *Cluster) StartControllerManager(ctx context.Context, controllers []string, flags ...string) error {
	if previous := c.ControllerManager(); previous != nil {
		previous.Kill()
	}
	if len(controllers) == 0 {
		return nil
	}
	port, err := c.reservePort()
	if err != nil {
		return err
	}
	child, err := c.launchProgram(ctx, programs.ControllerManager, "https://"+port.Address()+"/healthz", append(c.buildServingFlags(port),
		"--kubeconfig="+c.Kubeconfig,
		"--authentication-kubeconfig="+c.Kubeconfig,
		"--authorization-kubeconfig="+c.Kubeconfig,
		"--controllers="+strings.Join(controllers, ","),
		"--leader-elect=false",
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	), flags...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.controllerManager = child
	return nil
}

// ControllerManager returns the latest kube-controller-manager process, or nil if none was started.
func (c *Cluster) ControllerManager() *process.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.controllerManager
}

func buildListenFlags(port *process.Port) []string {
	return []string{"--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port.Number)}
}

func (c *Cluster) buildServingFlags(port *process.Port) []string {
	return append(buildListenFlags(port), "--tls-cert-file="+c.joinPath("serving.crt"), "--tls-private-key-file="+c.joinPath("serving.key"))
}

// launchProgram starts a control plane program and waits until healthURL returns 200.
func (c *Cluster) launchProgram(ctx context.Context, program programs.Program, healthURL string, flags []string, extraFlags ...string) (*process.Process, error) {
	path, err := program.ResolvePath(ctx, c.options.ReportProgress)
	if err != nil {
		return nil, err
	}
	c.options.ReportProgress("Starting " + string(program))
	cmd := exec.Command(path, append(flags, extraFlags...)...)
	cmd.Env = append(cmd.Environ(), c.options.ControlPlaneEnv...)
	child, err := process.Start(cmd, c.joinPath(string(program)+".log"))
	if err != nil {
		return nil, err
	}
	c.addCleanup(child.Kill)
	client, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return nil, err
	}
	return child, child.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := fetchBody(ctx, client, healthURL)
		return err
	})
}

// fetchBody returns the response body of url. A status other than 200 is an error that includes the body.
func fetchBody(ctx context.Context, client *http.Client, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
