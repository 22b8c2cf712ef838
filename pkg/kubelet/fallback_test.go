package kubelet

import (
	"net"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
)

func (f *fixture) addAddress(addressType corev1.NodeAddressType, address string) {
	f.node.Status.Addresses = append(f.node.Status.Addresses, corev1.NodeAddress{Type: addressType, Address: address})
}

func hangUntilCanceled(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }

// runUnverified runs a test in each unverified mode. The node has only the InternalIP 127.0.0.1.
// certificate is what the test's servers present, and is nil for plain HTTP.
func runUnverified(t *testing.T, name string, test func(f *fixture, certificate *pki.KeyPair)) {
	for mode, isPlainHTTP := range map[string]bool{"insecure TLS": false, "plain HTTP": true} {
		t.Run(name+"/"+mode, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.node.Status.Addresses = nil
			f.addAddress(corev1.NodeInternalIP, "127.0.0.1")
			var certificate *pki.KeyPair
			if f.config.PlainHTTP = isPlainHTTP; !isPlainHTTP {
				f.config.REST.TLSClientConfig = rest.TLSClientConfig{Insecure: true}
				certificate = new(requireNoError(f.ca.IssueServingCert("127.0.0.1")))
			}
			test(f, certificate)
		})
	}
}

func (f *fixture) failOnRequest(http.ResponseWriter, *http.Request) {
	f.Error("the fallback address received a request")
}

func TestUnverifiedScrapeFallsBackOnlyToAnInternalIP(t *testing.T) {
	for _, other := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeExternalDNS, corev1.NodeInternalDNS, corev1.NodeHostName} {
		runUnverified(t, "not to "+string(other), func(f *fixture, certificate *pki.KeyPair) {
			f.config.AddressTypes = []corev1.NodeAddressType{corev1.NodeInternalIP, other}
			f.addAddress(other, "::1")
			f.startKubeletAt("127.0.0.1", certificate, respondAsNode).Close()
			f.startKubeletAt("::1", certificate, f.failOnRequest)
			s := f.newSession()
			s.expectError(reason.Unreachable)
			s.expectError(reason.Unreachable)
		})
		runUnverified(t, "from "+string(other), func(f *fixture, certificate *pki.KeyPair) {
			f.config.AddressTypes = []corev1.NodeAddressType{other, corev1.NodeInternalIP}
			f.addAddress(other, "::1")
			f.startKubeletAt("127.0.0.1", certificate, respondAsNode)
			preferred := f.startKubeletAt("::1", certificate, respondAsOtherNode)
			s := f.newSession()
			s.expectSuccess()
			preferred.Close()
			s.expectSuccess()
		})
	}
}

func TestUnverifiedScrapeDoesNotFallBackAfterATimeout(t *testing.T) {
	for name, startKubelet := range map[string]func(*fixture, *pki.KeyPair){
		"before the handshake": func(f *fixture, _ *pki.KeyPair) {
			listener := requireNoError(net.Listen("tcp", "127.0.0.1:0"))
			f.Cleanup(func() { _ = listener.Close() })
			f.config.Port = listener.Addr().(*net.TCPAddr).Port
		},
		"before the headers": func(f *fixture, certificate *pki.KeyPair) {
			f.startKubeletAt("127.0.0.1", certificate, hangUntilCanceled)
		},
		"within the body": func(f *fixture, certificate *pki.KeyPair) {
			f.startKubeletAt("127.0.0.1", certificate, func(w http.ResponseWriter, request *http.Request) {
				w.(http.Flusher).Flush()
				hangUntilCanceled(w, request)
			})
		},
	} {
		runUnverified(t, name, func(f *fixture, certificate *pki.KeyPair) {
			f.config.Timeout = 2 * time.Second
			f.addAddress(corev1.NodeInternalIP, "::1")
			startKubelet(f, certificate)
			f.startKubeletAt("::1", certificate, f.failOnRequest)
			s := f.newSession()
			s.expectError(reason.Timeout)
			s.expectError(reason.Timeout)
		})
	}
}

func TestUnverifiedScrapeReturnsToThePreferredAddressIfTheFallbackHangs(t *testing.T) {
	runUnverified(t, "InternalIP", func(f *fixture, certificate *pki.KeyPair) {
		f.config.Timeout = 2 * time.Second
		f.addAddress(corev1.NodeInternalIP, "::1")
		f.startKubeletAt("127.0.0.1", certificate, respondAsNode).Close()
		f.startKubeletAt("::1", certificate, hangUntilCanceled)
		s := f.newSession()
		s.expectError(reason.Timeout)
		f.startKubeletAt("127.0.0.1", certificate, respondAsNode)
		s.expectSuccess()
	})
}
