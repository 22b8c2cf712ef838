package kubelet

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

// requireNoError panics if err is not nil. It is for setup steps that are not under test.
func requireNoError[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t testing.TB, path string, content []byte) {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

// fixture is node a, to which pod web is bound, and a client's settings that trust one CA.
type fixture struct {
	testing.TB
	ca     *pki.Authority
	config Config
	node   *corev1.Node
	// connectionCount is the number of connections that the servers have accepted.
	connectionCount atomic.Int32
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{TB: t, ca: requireNoError(pki.NewAuthority("cluster")), node: inventorytest.NewNode("a")}
	f.config = Config{
		REST:         &rest.Config{UserAgent: "plimsoll", BearerToken: "secret", TLSClientConfig: rest.TLSClientConfig{CAData: f.ca.Cert}},
		AddressTypes: []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP},
		Timeout:      time.Minute,
	}
	f.setAddresses("127.0.0.1")
	return f
}

// setAddresses sets the node's InternalIP and ExternalIP addresses.
func (f *fixture) setAddresses(internal string, external ...string) {
	f.node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "a.example"}, {Type: corev1.NodeInternalIP, Address: internal}}
	for _, address := range external {
		f.node.Status.Addresses = append(f.node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: address})
	}
}

func respondWithBody(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

// startKubelet starts the node's kubelet, with a valid certificate.
func (f *fixture) startKubelet(handler http.HandlerFunc) *httptest.Server {
	return f.startKubeletAt("127.0.0.1", new(requireNoError(f.ca.IssueServingCert("127.0.0.1"))), handler)
}

// startKubeletAt starts a server on the kubelets' port, which the first call allocates. Without a certificate it serves plain HTTP.
func (f *fixture) startKubeletAt(ip string, certificate *pki.KeyPair, handler http.HandlerFunc) *httptest.Server {
	listener := requireNoError(net.Listen("tcp", net.JoinHostPort(ip, strconv.Itoa(f.config.Port))))
	f.config.Port = listener.Addr().(*net.TCPAddr).Port
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		Handler: handler, ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				f.connectionCount.Add(1)
			}
		},
	}}
	if certificate == nil {
		server.Start()
	} else {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{requireNoError(certificate.TLS())}, ClientAuth: tls.RequestClientCert}
		server.StartTLS()
	}
	f.Cleanup(server.Close)
	return server
}

// session is one Target, with a store that ingests its results.
type session struct {
	*fixture
	target *Target
	record *inventory.Node
	store  *store.Store
}

func (f *fixture) newSession() *session {
	return f.newSessionWithClient(requireNoError(NewClient(f.config)))
}

func (f *fixture) newSessionWithClient(client *Client) *session {
	inv := inventory.New(inventory.Options{})
	s := &session{fixture: f, target: client.NewTarget(), store: store.New(inv, 15*time.Second)}
	inv.SetNode(f.node)
	inv.SetPod(inventorytest.NewPod("shop", "web", "a", time.Now(), "app"))
	s.record = inv.Node("a")
	f.Cleanup(s.target.Close)
	return s
}

func (s *session) scrape() *Error {
	result, err := s.target.Scrape(s.Context(), s.record, s.store.ContainsBoundPod)
	if err == nil {
		s.store.Ingest(s.record, result.ScrapeResult)
		result.Release()
	}
	return err
}

func (s *session) expectSuccess() {
	s.Helper()
	if err := s.scrape(); err != nil {
		s.Fatal(err)
	}
	if s.store.CollectStats().NodesScraped != 1 {
		s.Fatal("the store ingested no result")
	}
}

func (s *session) expectError(expected reason.Code) {
	s.Helper()
	if err := s.scrape(); err == nil || err.Code != expected {
		s.Fatalf("actual %v, expected %s", err, expected)
	}
}

func runCases(t *testing.T, cases map[string]func(*fixture)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(newFixture(t)) })
	}
}
