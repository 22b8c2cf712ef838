package kubelet

import (
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

var (
	respondAsNode      = respondWithBody(appCPU + appMemory)
	respondAsOtherNode = respondWithBody(string(buildCPULines(3)))
)

func respondWithStatus(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func respondWithGzip(body []byte) http.HandlerFunc {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	requireNoError(writer.Write(body))
	requireNoError(0, writer.Close())
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(buffer.Bytes())
	}
}

func respondEndlessly(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.Copy(w, &repeatingReader{text: string(buildCPULines(400))})
}

// respondIfAuthorized responds to requests that satisfy isAuthorized, and returns 401 to the others.
func respondIfAuthorized(isAuthorized func(*http.Request) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if isAuthorized(request) {
			respondAsNode(w, request)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}

func TestScrapeClassifiesErrors(t *testing.T) {
	cases := map[string]func(*fixture){
		"the connection is refused": func(f *fixture) {
			f.startKubelet(respondAsNode).Close()
			f.newSession().expectError(reason.Unreachable)
		},
		"the node has no address": func(f *fixture) {
			f.node.Status.Addresses = nil
			f.newSession().expectError(reason.Unreachable)
		},
		"the kubelet hangs": func(f *fixture) {
			f.config.Timeout = time.Second
			f.startKubelet(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
			f.newSession().expectError(reason.Timeout)
		},
	}
	for name, c := range map[string]struct {
		handler  http.HandlerFunc
		expected reason.Code
	}{
		"401":             {respondWithStatus(http.StatusUnauthorized), reason.Unauthorized},
		"403":             {respondWithStatus(http.StatusForbidden), reason.Forbidden},
		"404":             {respondWithStatus(http.StatusNotFound), reason.NoEndpoint},
		"500":             {respondWithStatus(http.StatusInternalServerError), reason.BadStatus},
		"an endless body": {respondEndlessly, reason.TooLarge},
		"a gzip bomb":     {respondWithGzip(bytes.Repeat([]byte(appCPU), maxBodyBytes/len(appCPU)+1)), reason.TooLarge},
		"an aborted connection": {func(w http.ResponseWriter, request *http.Request) {
			respondAsNode(w, request)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}, reason.Truncated},
		"plain text labeled as gzip": {func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			respondAsNode(w, request)
		}, reason.NotMetrics},
	} {
		cases[name] = func(f *fixture) {
			f.startKubelet(c.handler)
			f.newSession().expectError(c.expected)
		}
	}
	runCases(t, cases)
}

func TestScrapeSendsConfiguredRequests(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"one connection serves many scrapes, and is replaced without a failure": func(f *fixture) {
			server := f.startKubelet(respondWithGzip(buildResponse(1000)))
			s := f.newSession()
			s.expectSuccess()
			s.expectSuccess()
			server.CloseClientConnections()
			s.expectSuccess()
			if actual := f.connectionCount.Load(); actual != 2 {
				f.Errorf("%d connections were made, expected 2", actual)
			}
		},
		"a redirect is not followed": func(f *fixture) {
			var requestCount atomic.Int32
			f.startKubelet(func(w http.ResponseWriter, request *http.Request) {
				requestCount.Add(1)
				http.Redirect(w, request, "/redirected", http.StatusTemporaryRedirect)
			})
			f.newSession().expectError(reason.Redirected)
			if actual := requestCount.Load(); actual != 1 {
				f.Errorf("%d requests were made, expected 1", actual)
			}
		},
		"the annotation replaces the path, and no other part of the URL": func(f *fixture) {
			f.node.Annotations = map[string]string{inventory.MetricsPathAnnotation: "@x/y?z #\r\nA: b"}
			f.startKubelet(respondIfAuthorized(func(request *http.Request) bool { return request.URL.Path == "/@x/y?z #\r\nA: b" }))
			f.newSession().expectSuccess()
		},
		"the port in the node's status is used where it has one": func(f *fixture) {
			f.startKubelet(respondAsNode)
			f.config.UseStatusPort = true
			f.newSession().expectSuccess()
			f.node.Status.DaemonEndpoints.KubeletEndpoint.Port, f.config.Port = int32(f.config.Port), 0
			f.newSession().expectSuccess()
		},
		"plain HTTP carries no credentials": func(f *fixture) {
			f.config.PlainHTTP = true
			f.startKubeletAt("127.0.0.1", nil, respondIfAuthorized(func(request *http.Request) bool { return request.Header.Get("Authorization") == "" }))
			f.newSession().expectSuccess()
		},
		"a proxy is used": func(f *fixture) {
			kubelet := f.startKubelet(respondAsNode)
			var tunnelCount atomic.Int32
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				tunnelCount.Add(1)
				upstream := requireNoError(net.Dial("tcp", kubelet.Listener.Addr().String()))
				defer upstream.Close()
				w.WriteHeader(http.StatusOK)
				downstream, buffered, _ := w.(http.Hijacker).Hijack()
				defer downstream.Close()
				go func() { _, _ = io.Copy(downstream, upstream) }()
				// The server may already hold the start of the client's handshake.
				_, _ = io.Copy(upstream, buffered.Reader)
			}))
			f.Cleanup(proxy.Close)
			f.config.REST.Proxy = http.ProxyURL(requireNoError(url.Parse(proxy.URL)))
			s := f.newSession()
			s.expectSuccess()
			s.expectSuccess()
			if actual := tunnelCount.Load(); actual != 1 {
				f.Errorf("%d tunnels were opened, expected 1", actual)
			}
		},
	})
}

func TestScrapeVerifiesNodeIdentity(t *testing.T) {
	untrusted := new(requireNoError(requireNoError(pki.NewAuthority("other")).IssueServingCert("127.0.0.1", "::1")))
	insecure := rest.TLSClientConfig{Insecure: true}
	runCases(t, map[string]func(*fixture){
		"an untrusted certificate never receives the token": func(f *fixture) {
			f.startKubeletAt("127.0.0.1", untrusted, func(http.ResponseWriter, *http.Request) { f.Error("a request was sent") })
			f.newSession().expectError(reason.Certificate)
		},
		"a certificate may name the host and not the IP": func(f *fixture) {
			f.startKubeletAt("127.0.0.1", new(requireNoError(f.ca.IssueServingCert("a.example"))), respondAsNode)
			f.newSession().expectSuccess()
		},
		"a certificate for another host is rejected": func(f *fixture) {
			f.startKubeletAt("127.0.0.1", new(requireNoError(f.ca.IssueServingCert("b.example"))), respondAsNode)
			f.newSession().expectError(reason.Certificate)
		},
		"the next address is tried, IPv6 too, and remembered": func(f *fixture) {
			f.setAddresses("127.0.0.1", "::1")
			f.startKubeletAt("127.0.0.1", untrusted, respondAsNode)
			f.startKubeletAt("::1", new(requireNoError(f.ca.IssueServingCert("::1"))), respondAsOtherNode)
			s := f.newSession()
			s.expectSuccess()
			s.expectSuccess()
			if actual := f.connectionCount.Load(); actual != 2 {
				f.Errorf("%d connections were made, expected one to each address", actual)
			}
		},
		"without verification, the next address is accepted if it reports a pod of the node": func(f *fixture) {
			f.addAddress(corev1.NodeInternalIP, "::1")
			f.config.REST.TLSClientConfig = insecure
			f.startKubelet(respondAsNode).Close()
			f.startKubeletAt("::1", untrusted, respondAsNode)
			f.newSession().expectSuccess()
		},
		"without verification, the next address is rejected if it reports no pod of the node": func(f *fixture) {
			f.addAddress(corev1.NodeInternalIP, "::1")
			f.config.REST.TLSClientConfig = insecure
			f.startKubelet(respondAsNode).Close()
			f.startKubeletAt("::1", untrusted, respondAsOtherNode)
			s := f.newSession()
			s.expectError(reason.WrongNode)
			s.expectError(reason.WrongNode)
			if s.store.CollectStats().NodesScraped != 0 {
				f.Error("the result was ingested")
			}
		},
	})
}

// waitUntilSuccess retries the scrape, because files are reread at most once a second.
func (s *session) waitUntilSuccess() {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); s.scrape() != nil && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	s.expectSuccess()
}

func TestClientReloadsCredentialFiles(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"the CA": func(f *fixture) {
			file := filepath.Join(f.TempDir(), "ca.crt")
			writeFile(f, file, requireNoError(pki.NewAuthority("old")).Cert)
			f.config.REST.TLSClientConfig = rest.TLSClientConfig{CAFile: file}
			f.startKubelet(respondAsNode)
			s := f.newSession()
			s.expectError(reason.Certificate)
			writeFile(f, file, f.ca.Cert)
			s.waitUntilSuccess()
		},
		"the client certificate": func(f *fixture) {
			base := filepath.Join(f.TempDir(), "client")
			requireNoError(0, requireNoError(f.ca.IssueClientCert("old")).Write(base))
			f.config.REST.CertFile, f.config.REST.KeyFile = base+".crt", base+".key"
			f.startKubelet(respondIfAuthorized(func(request *http.Request) bool { return request.TLS.PeerCertificates[0].Subject.CommonName == "new" }))
			s := f.newSession()
			s.expectError(reason.Unauthorized)
			requireNoError(0, requireNoError(f.ca.IssueClientCert("new")).Write(base))
			s.waitUntilSuccess()
		},
		"the token": func(f *fixture) {
			f.config.REST.BearerTokenFile = filepath.Join(f.TempDir(), "token")
			writeFile(f, f.config.REST.BearerTokenFile, []byte("old\n"))
			f.startKubelet(respondIfAuthorized(func(request *http.Request) bool { return request.Header.Get("Authorization") == "Bearer new" }))
			s := f.newSession()
			s.expectError(reason.Unauthorized)
			writeFile(f, f.config.REST.BearerTokenFile, []byte("new\n"))
			s.waitUntilSuccess()
		},
	})
}

func TestScrapeBoundsMemoryOfLargeResponses(t *testing.T) {
	const kubeletCount = 40
	f := newFixture(t)
	f.config.PlainHTTP = true
	var requestCount atomic.Int32
	f.startKubeletAt("127.0.0.1", nil, func(w http.ResponseWriter, request *http.Request) {
		if requestCount.Add(1) > kubeletCount {
			respondAsNode(w, request)
			return
		}
		// A body that stalls just under the limit uses the most memory.
		_, _ = io.CopyN(w, &repeatingReader{text: string(buildCPULines(400))}, maxBodyBytes-1)
		<-request.Context().Done()
	})
	client, before := requireNoError(NewClient(f.config)), benchmarktest.MeasureLiveHeapBytes()
	var scrapes sync.WaitGroup
	for range kubeletCount {
		s := f.newSessionWithClient(client)
		scrapes.Go(func() { _ = s.scrape() })
		t.Cleanup(scrapes.Wait)
	}
	for last := &client.healthy.bodyMemory[len(client.healthy.bodyMemory)-2]; requestCount.Load() < kubeletCount || len(last.slots) < cap(last.slots); {
		time.Sleep(10 * time.Millisecond)
	}
	f.newSessionWithClient(client).expectSuccess()
	if heapGrowth := int64(benchmarktest.MeasureLiveHeapBytes() - before); heapGrowth > 50<<20 {
		t.Errorf("the responses use %d MiB", heapGrowth>>20)
	}
}

// BenchmarkScrape includes the work of the server, which is small because its response is precompressed.
func BenchmarkScrape(b *testing.B) {
	f := newFixture(b)
	f.startKubelet(respondWithGzip(buildResponse(30)))
	s := f.newSession()
	b.ReportAllocs()
	for b.Loop() {
		if err := s.scrape(); err != nil {
			b.Fatal(err)
		}
	}
}

// headerSettingRoundTripper sets a header as client-go's exec credentials do: in place, and only if it is absent.
type headerSettingRoundTripper struct {
	next  http.RoundTripper
	count *atomic.Int64
}

func (h headerSettingRoundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("X-Credential") == "" {
		h.count.Add(1)
		request.Header.Set("X-Credential", "secret")
	}
	return h.next.RoundTrip(request)
}

func TestScrapeGivesEachRequestItsOwnHeader(t *testing.T) {
	server := httptest.NewServer(respondAsNode)
	defer server.Close()
	client, err := NewClient(Config{
		REST: &rest.Config{UserAgent: "plimsoll"}, PlainHTTP: true, Timeout: time.Minute,
		AddressTypes: []corev1.NodeAddressType{corev1.NodeInternalIP}, Port: server.Listener.Addr().(*net.TCPAddr).Port,
	})
	requireNoError(client, err)
	var count atomic.Int64
	client.transport = headerSettingRoundTripper{client.transport, &count}
	target := client.NewTarget()
	defer target.Close()
	node := &inventory.Node{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}}
	for range 2 {
		result, err := target.Scrape(t.Context(), node, nil)
		if err != nil {
			t.Fatal(err)
		}
		result.Release()
	}
	if count.Load() != 2 {
		t.Errorf("%d of 2 requests got a new credential", count.Load())
	}
}
