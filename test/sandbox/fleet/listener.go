package fleet

import (
	"cmp"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

// kubeletListener is an HTTP server on a loopback port.
type kubeletListener struct {
	server *http.Server
	port   int
}

// startListener serves plain HTTP if getCertificate is nil.
func (f *Fleet) startListener(handler http.HandlerFunc, getCertificate func() (*tls.Certificate, error)) (*kubeletListener, error) {
	listener, err := net.Listen("tcp", loopbackIP+":0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       90 * time.Second,           // the kubelet's value
		ErrorLog:          log.New(io.Discard, "", 0), // tests fail handshakes on purpose
	}
	// Serve returns only once the node is stopped.
	if getCertificate == nil {
		go func() { _ = server.Serve(listener) }()
	} else {
		server.TLSConfig = &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return getCertificate() },
			ClientAuth:     tls.VerifyClientCertIfGiven,
			ClientCAs:      f.clientCAs,
		}
		go func() { _ = server.ServeTLS(listener, "", "") }()
	}
	return &kubeletListener{server, listener.Addr().(*net.TCPAddr).Port}, nil
}

func (f *Fleet) startDedicatedListener(n *Node) (*kubeletListener, error) {
	if n.spec.IsPlainHTTP {
		return f.startListener(n.handleRequest, nil)
	}
	return f.startListener(n.handleRequest, sync.OnceValues(func() (*tls.Certificate, error) {
		return issueCertificate(cmp.Or(n.spec.Authority, f.authority), n.Name, hostname, loopbackIP)
	}))
}

// getOrStartSharedListener requires f.mu. The listener routes by path. Each connection gets a certificate of its own,
// because a client holds identical certificates in memory only once.
func (f *Fleet) getOrStartSharedListener() (_ *kubeletListener, err error) {
	if f.sharedListener == nil {
		f.sharedListener, err = f.startListener(func(w http.ResponseWriter, r *http.Request) {
			if n := f.Node(strings.TrimPrefix(r.URL.Path, "/")); n != nil {
				n.handleRequest(w, r)
			} else {
				http.NotFound(w, r)
			}
		}, func() (*tls.Certificate, error) { return issueCertificate(f.authority, hostname, loopbackIP) })
	}
	return f.sharedListener, err
}

func issueCertificate(authority *pki.Authority, hosts ...string) (*tls.Certificate, error) {
	pair, err := authority.IssueServingCert(hosts...)
	if err != nil {
		return nil, err
	}
	parsed, err := pair.TLS()
	return &parsed, err
}
