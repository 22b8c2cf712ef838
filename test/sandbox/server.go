package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
)

// The namespace and name of the server's ServiceAccount and Service.
const (
	ServerNamespace = "kube-system"
	ServerName      = "metrics-server"
)

// KubeletAccountFlag names the ServiceAccount that DefaultRBAC creates for scraping. The server requires it when an
// autoscaler or the managed certificate is enabled.
const KubeletAccountFlag = "--kubelet-service-account=" + ServerNamespace + "/" + ServerName + "-kubelet"

// ServerOptions configures one replica of a metrics server.
type ServerOptions struct {
	// Binary defaults to this checkout's server. It must accept upstream's flags.
	Binary string
	// Flags are appended to the address, certificate, credential and kubelet flags. --metric-resolution is not set.
	Flags []string
	// Env is added to the environment.
	Env []string
	// ServiceAccount, in kube-system, defaults to metrics-server.
	ServiceAccount string
	// Versions of metrics.k8s.io to register. The default is v1beta1 and v1.
	Versions []string
	// HasOwnCertificate omits --tls-cert-file, so the replica generates its certificate. Clients skip verification.
	HasOwnCertificate bool
	// IsStandalone excludes the replica from the Service and creates no APIService. Connect with Server.Config.
	IsStandalone bool
	// IsUnregistered adds the replica to the Service, but creates no APIService.
	IsUnregistered bool
	// HasReadinessProbe removes the replica from the Service while /readyz fails. Established connections stay open.
	HasReadinessProbe bool
}

// Server is one replica of a metrics server.
type Server struct {
	*process.Process

	// Port and URL address the replica directly, bypassing the Service.
	Port int
	URL  string
	// StartTime is the start time of the process.
	StartTime time.Time
	// Token is the bearer token in the replica's kubeconfig. No other replica has it.
	Token string

	cluster     *Cluster
	options     ServerOptions
	client      *http.Client
	joinService func()
	// leaveService removes the replica from the Service's endpoints.
	leaveService context.CancelFunc
}

// StartServer starts a replica, and waits until it is ready and reachable through the API server.
func (c *Cluster) StartServer(ctx context.Context, options ServerOptions) (*Server, error) {
	server, err := c.LaunchServer(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := server.WaitUntilReady(ctx); err != nil {
		server.Kill()
		return nil, err
	}
	return server, nil
}

// LaunchServer starts a replica without waiting. WaitUntilReady adds it to the Service.
func (c *Cluster) LaunchServer(ctx context.Context, options ServerOptions) (server *Server, err error) {
	if options.Binary == "" {
		if options.Binary, err = c.resolveServerBinary(ctx); err != nil {
			return nil, err
		}
	}
	port, err := c.reservePort()
	if err != nil {
		return nil, err
	}
	name := c.allocateServerName()
	config, err := c.NewServiceAccountConfig(ctx, ServerNamespace, cmp.Or(options.ServiceAccount, ServerName))
	if err != nil {
		return nil, err
	}
	flags, err := c.buildServerFlags(config, name, port, options)
	if err != nil {
		return nil, err
	}
	s := &Server{Port: port.Number, URL: "https://" + port.Address(), Token: config.BearerToken, cluster: c, options: options}
	if s.client, err = rest.HTTPClientFor(s.Config()); err != nil {
		return nil, err
	}
	var isReady func() bool
	if options.HasReadinessProbe {
		isReady = func() bool {
			_, err := s.Get(context.WithoutCancel(ctx), "/readyz")
			return err == nil
		}
	}
	endpointCtx, leaveService := context.WithCancel(context.WithoutCancel(ctx))
	s.leaveService = leaveService
	s.joinService = sync.OnceFunc(func() {
		c.service.addEndpoint(port.Address(), endpointCtx.Done(), isReady)
		go func() {
			<-s.Done()
			leaveService()
		}()
	})

	c.options.ReportProgress("Starting " + name)
	cmd := exec.Command(options.Binary, flags...)
	cmd.Env = slices.Concat(os.Environ(), options.Env, []string{c.formatRaceEnv(name)})
	s.StartTime = time.Now()
	if s.Process, err = process.Start(cmd, c.joinPath(name+".log")); err != nil {
		return nil, err
	}
	c.addCleanup(s.Kill)
	return s, nil
}

// Stop removes the replica from the Service and sends SIGTERM, as deleting a pod does, and waits for the process to exit.
func (s *Server) Stop() error {
	s.leaveService()
	return s.Process.Stop()
}

// resolveServerBinary builds the server at most once for a cluster.
func (c *Cluster) resolveServerBinary(ctx context.Context) (path string, err error) {
	c.buildMu.Lock()
	defer c.buildMu.Unlock()
	if c.serverPath == "" {
		if path, err = programs.ResolveServer(ctx); err != nil {
			return "", err
		}
		c.serverPath = path
	}
	return c.serverPath, nil
}

func (c *Cluster) allocateServerName() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serverCount++
	return fmt.Sprintf("%s-%d", ServerName, c.serverCount)
}

func (c *Cluster) buildServerFlags(config *rest.Config, name string, port *process.Port, options ServerOptions) ([]string, error) {
	kubeconfig, err := c.WriteKubeconfig(config)
	if err != nil {
		return nil, err
	}
	flags := c.buildServingFlags(port)
	if options.HasOwnCertificate {
		flags = append(buildListenFlags(port), "--cert-dir="+c.joinPath(name))
	}
	// Repeated values of this flag are concatenated, so set it only if options.Flags does not.
	const addressTypesPrefix = "--kubelet-preferred-address-types="
	if !slices.ContainsFunc(options.Flags, func(flag string) bool { return strings.HasPrefix(flag, addressTypesPrefix) }) {
		flags = append(flags, addressTypesPrefix+"InternalIP,ExternalIP,Hostname")
	}
	return slices.Concat(flags, []string{
		"--kubeconfig=" + kubeconfig,
		"--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
		"--kubelet-use-node-status-port",
		// A node without a port must not default to 10250, where a real kubelet may listen.
		"--kubelet-port=" + strconv.Itoa(c.closedPort.Number),
	}, options.Flags), nil
}

// WaitUntilReady waits until the replica is ready, adds it to the Service and registers the APIServices.
func (s *Server) WaitUntilReady(ctx context.Context) error {
	err := s.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := s.Get(ctx, "/readyz")
		return err
	})
	if err != nil || s.options.IsStandalone {
		return err
	}
	s.joinService()
	if s.options.IsUnregistered {
		return nil
	}
	return s.registerAPIServices(ctx)
}

// Config returns a client configuration that connects directly to this replica as the front proxy, on behalf of an
// administrator.
func (s *Server) Config() *rest.Config { return s.ConfigAs("admin", user.SystemPrivilegedGroup) }

// ConfigAs is Config on behalf of the given user.
func (s *Server) ConfigAs(name string, groups ...string) *rest.Config {
	config := &rest.Config{Host: s.URL, QPS: -1, TLSClientConfig: rest.TLSClientConfig{
		CertData: s.cluster.frontProxyKeyPair.Cert,
		KeyData:  s.cluster.frontProxyKeyPair.Key,
		Insecure: s.options.HasOwnCertificate,
	}}
	if !s.options.HasOwnCertificate {
		config.CAData = s.cluster.CA.Cert
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport.NewAuthProxyRoundTripper(name, "", groups, nil, next)
	})
	return config
}

// Get requests path from this replica as an administrator. A status other than 200 is an error with the body.
func (s *Server) Get(ctx context.Context, path string) (string, error) {
	return fetchBody(ctx, s.client, s.URL+path)
}

// SelfMetrics holds the metric families of a /metrics endpoint, by name.
type SelfMetrics map[string]*dto.MetricFamily

// FetchMetrics fetches the replica's own /metrics.
func (s *Server) FetchMetrics(ctx context.Context) (SelfMetrics, error) {
	text, err := s.Get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(strings.NewReader(text))
}

// Sum returns the sum of the series of family that match all labels, each in the form name=value. A histogram
// contributes its sample count.
func (m SelfMetrics) Sum(family string, labels ...string) (sum float64) {
	for _, series := range m[family].GetMetric() {
		matchCount := 0
		for _, pair := range series.GetLabel() {
			if slices.Contains(labels, pair.GetName()+"="+pair.GetValue()) {
				matchCount++
			}
		}
		if matchCount == len(labels) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}
