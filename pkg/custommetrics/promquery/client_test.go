package promquery

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

func parseOptions(t *testing.T, args ...string) (options Options) {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	assertError(t, flags.Parse(args), "")
	return options
}

func newClient(t *testing.T, args ...string) *Client {
	t.Helper()
	client, err := New(parseOptions(t, args...))
	assertError(t, err, "")
	return client
}

// startServer returns a client of a server that runs handler.
func startServer(t *testing.T, handler http.HandlerFunc, args ...string) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newClient(t, append(args, "--prometheus-url="+server.URL)...)
}

func runQuery(ctx context.Context, client *Client, namespace string) error {
	_, err := client.Query(ctx, namespace, "depth", labels.Everything())
	return err
}

// respondWithText responds with an API error whose message is text, which Query then returns.
func respondWithText(w http.ResponseWriter, text string) {
	fmt.Fprintf(w, `{"status":"error","error":%q}`, "<"+text+">")
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	assertError(t, os.WriteFile(path, []byte(content), 0o600), "")
	return path
}

func TestNewRejectsInvalidOptionsWithoutShowingThePassword(t *testing.T) {
	for args, expected := range map[string]string{
		"url=localhost:9090":                             "must be an http or https URL",
		"url=http://user:hunter2@localhost":              "must not contain credentials",
		"url=http://user:hunter2%@localhost":             "must be an http or https URL",
		"url=http://localhost?token=hunter2":             "must not contain credentials",
		"url=http://localhost ca-file=ca":                "require an https",
		"ca-file=/nonexistent":                           "loading the TLS files",
		"client-key-file=key":                            "must be set together",
		"username=user":                                  "must be set together",
		"bearer-token-file=/nonexistent":                 "reading --prometheus-bearer-token-file",
		"bearer-token-file=" + os.DevNull:                "is empty",
		"tenant=a tenant-header=a:b":                     "HTTP header name",
		"namespace-label=a-b":                            "label name",
		"unconfined-namespaces=team-*":                   "namespace names or *",
		"max-sample-age=0":                               "at least 1s",
		"username=a password-file=b bearer-token-file=c": "mutually exclusive",
	} {
		t.Run(args, func(t *testing.T) {
			flags := []string{"--prometheus-url=https://localhost"}
			for arg := range strings.FieldsSeq(args) {
				flags = append(flags, "--prometheus-"+arg)
			}
			_, err := New(parseOptions(t, flags...))
			assertError(t, err, expected)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error contains the password: %v", err)
			}
		})
	}
}

func TestQueryKeepsThePathPrefixAndSendsItsBounds(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		respondWithText(w, strings.Join([]string{r.URL.Path, r.FormValue("lookback_delta"), r.FormValue("timeout"), r.Header.Get("X-Scope-OrgID")}, " "))
	}))
	defer server.Close()
	for _, path := range []string{"/prefix", "/prefix/\n", "/prefix/api/v1", "/prefix/api/v1/query"} {
		client := newClient(t, "--prometheus-url="+server.URL+path, "--prometheus-tenant=blue")
		assertError(t, runQuery(t.Context(), client, "shop"), "</prefix/api/v1/query 120 10 blue>")
	}
}

func TestQueryIsConfinedUnlessTheNamespaceIsExempt(t *testing.T) {
	for flag, expected := range map[string]string{
		"--prometheus-unconfined-namespaces=bank":        `<depth{namespace="shop"}>`,
		"--prometheus-unconfined-namespaces=bank, shop,": "<depth>",
		"--prometheus-unconfined-namespaces=*":           "<depth>",
		"--prometheus-namespace-label=k8s_namespace":     `<depth{k8s_namespace="shop"}>`,
	} {
		client := startServer(t, func(w http.ResponseWriter, r *http.Request) { respondWithText(w, r.FormValue("query")) }, flag)
		assertError(t, runQuery(t.Context(), client, "shop"), expected)
	}
}

func TestQuerySendsNothingForInvalidInput(t *testing.T) {
	client := startServer(t, func(http.ResponseWriter, *http.Request) { t.Error("unexpected request") })
	assertError(t, runQuery(t.Context(), client, ""), "requires a namespace")
	for query, expected := range map[string]string{strings.Repeat("a", MaxQueryBytes+1): "the limit is 4096", `a{namespace="bank"}`: "another namespace"} {
		_, err := client.Query(t.Context(), "shop", query, labels.Everything())
		assertError(t, err, expected)
	}
}

func TestQueryRereadsCredentialFiles(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "secret"), "first\n")
	bearerClient := startServer(t, func(w http.ResponseWriter, r *http.Request) { respondWithText(w, r.Header.Get("Authorization")) },
		"--prometheus-bearer-token-file="+path)
	basicClient := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		username, password, _ := r.BasicAuth()
		respondWithText(w, username+" "+password)
	}, "--prometheus-username=user", "--prometheus-password-file="+path)
	for _, secret := range []string{"first", "second"} {
		writeFile(t, path, "\ufeff"+secret+"\r\n")
		assertError(t, runQuery(t.Context(), bearerClient, "shop"), "<Bearer "+secret+">")
		assertError(t, runQuery(t.Context(), basicClient, "shop"), "<user "+secret+">")
	}
	assertError(t, os.Remove(path), "")
	assertError(t, runQuery(t.Context(), bearerClient, "shop"), "reading --prometheus-bearer-token-file")
}

func TestQueryFollowsNoRedirectAndOmitsErrorPages(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "token"), "hunter2")
	for _, statusCode := range []int{200, 302, 307, 400, 401, 403, 502} {
		var requestCount atomic.Int32
		client := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			requestCount.Add(1)
			w.Header().Set("Location", "/login?token=hunter2")
			http.Error(w, r.Header.Get("Authorization"), statusCode)
		}, "--prometheus-bearer-token-file="+path)
		err := runQuery(t.Context(), client, "shop")
		assertError(t, err, fmt.Sprint("HTTP status ", statusCode))
		if strings.Contains(err.Error(), "hunter2") || requestCount.Load() != 1 {
			t.Errorf("%d requests, with the error: %v", requestCount.Load(), err)
		}
	}
}

func TestQueryVerifiesTheServerAndPresentsItsCertificate(t *testing.T) {
	authority, err := pki.NewAuthority("test")
	assertError(t, err, "")
	servingPair, servingErr := authority.IssueServingCert("127.0.0.1")
	clientPair, clientErr := authority.IssueClientCert("plimsoll")
	certificate, err := servingPair.TLS()
	assertError(t, errors.Join(servingErr, clientErr, err), "")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		respondWithText(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: authority.Pool()}
	server.StartTLS()
	defer server.Close()

	directory := t.TempDir()
	args := []string{
		"--prometheus-url=" + server.URL,
		"--prometheus-client-cert-file=" + writeFile(t, filepath.Join(directory, "cert"), string(clientPair.Cert)),
		"--prometheus-client-key-file=" + writeFile(t, filepath.Join(directory, "key"), string(clientPair.Key)),
	}
	assertError(t, runQuery(t.Context(), newClient(t, args...), "shop"), "failed to verify certificate")
	args = append(args, "--prometheus-ca-file="+writeFile(t, filepath.Join(directory, "ca"), string(authority.Cert)))
	assertError(t, runQuery(t.Context(), newClient(t, args...), "shop"), "<plimsoll>")
}

func TestQueryBoundsTheDecompressedResponse(t *testing.T) {
	client := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(w)
		defer compressor.Close()
		_, _ = io.WriteString(compressor, strings.Repeat(" ", maxResponseBytes)+formatVector("", oneSeries))
	})
	assertError(t, runQuery(t.Context(), client, "shop"), "exceeds the limit of 1048576 bytes")
}

// hangingTransport blocks each request until it is canceled.
type hangingTransport struct{ openCount atomic.Int32 }

func (h *hangingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	h.openCount.Add(1)
	defer h.openCount.Add(-1)
	<-request.Context().Done()
	return nil, context.Cause(request.Context())
}

func TestQueryBoundsOpenQueriesAndTheirDuration(t *testing.T) {
	client, transport := newClient(t, "--prometheus-url=http://localhost"), &hangingTransport{}
	client.httpClient.Transport = transport
	synctest.Test(t, func(t *testing.T) {
		client.limiter = newLimiter(maxOpenQueries, maxOpenQueriesPerNamespace)
		start := time.Now()
		var group sync.WaitGroup
		for i := range 6 {
			for range 20 {
				group.Go(func() {
					if err := runQuery(t.Context(), client, fmt.Sprint("team-", i)); err == nil || !strings.Contains(err.Error(), errTimeout.Error()) {
						t.Errorf("actual error: %v; expected a timeout", err)
					}
				})
			}
			synctest.Wait()
			if actual, expected := int(transport.openCount.Load()), min((i+1)*maxOpenQueriesPerNamespace, maxOpenQueries); actual != expected {
				t.Errorf("%d namespaces have %d open queries, expected %d", i+1, actual, expected)
			}
		}
		group.Wait()
		if time.Since(start) != Timeout || len(client.limiter.slots) != 0 || len(client.limiter.namespaces) != 0 {
			t.Errorf("after %v, %d slots and %d namespaces remain", time.Since(start), len(client.limiter.slots), len(client.limiter.namespaces))
		}
	})
}
