package sandbox

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const readinessProbePeriod = time.Second

// serviceProxy replaces kube-proxy: it forwards connections from one fixed port to the ready replicas, round-robin.
type serviceProxy struct {
	listener net.Listener

	mu         sync.Mutex
	endpoints  []string
	startIndex int
}

func (c *Cluster) startService(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.addCleanup(func() { _ = listener.Close() })
	c.service = &serviceProxy{listener: listener}
	go c.service.acceptConnections()

	_, err = c.Client.CoreV1().Services(ServerNamespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: ServerName},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "127.0.0.1"},
	}, metav1.CreateOptions{})
	return err
}

// ServicePort returns the port of the ExternalName Service kube-system/metrics-server. APIServices and webhooks must
// use it instead of 443.
func (c *Cluster) ServicePort() int { return c.service.listener.Addr().(*net.TCPAddr).Port }

// addEndpoint adds address until done is closed. If isReady is not nil, it is called every readinessProbePeriod, and
// the endpoint gets no new connection while it returns false.
func (s *serviceProxy) addEndpoint(address string, done <-chan struct{}, isReady func() bool) {
	s.setEndpoint(address, true)
	go func() {
		defer s.setEndpoint(address, false)
		if isReady == nil {
			<-done
			return
		}
		wait.Until(func() { s.setEndpoint(address, isReady()) }, readinessProbePeriod, done)
	}()
}

func (s *serviceProxy) setEndpoint(address string, isPresent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !isPresent {
		s.endpoints = slices.DeleteFunc(s.endpoints, func(other string) bool { return other == address })
	} else if !slices.Contains(s.endpoints, address) {
		s.endpoints = append(s.endpoints, address)
	}
}

func (s *serviceProxy) acceptConnections() {
	for {
		client, err := s.listener.Accept()
		if err != nil {
			return
		}
		go s.forwardConnection(client)
	}
}

func (s *serviceProxy) forwardConnection(client net.Conn) {
	defer client.Close()
	for _, address := range s.rotateEndpoints() {
		if replica, err := net.Dial("tcp", address); err == nil {
			go copyAndClose(replica, client)
			copyAndClose(client, replica)
			return
		}
	}
}

// rotateEndpoints advances startIndex and returns all endpoints, starting at that index.
func (s *serviceProxy) rotateEndpoints() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startIndex = (s.startIndex + 1) % max(1, len(s.endpoints))
	return slices.Concat(s.endpoints[s.startIndex:], s.endpoints[:s.startIndex])
}

func copyAndClose(destination, source net.Conn) {
	_, _ = io.Copy(destination, source) // any error means that the connection is closed
	_ = destination.Close()
}
