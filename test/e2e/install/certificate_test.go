package install

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/servingcert"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
	"github.com/plimsoll-k8s/plimsoll/test/traffic"
)

const (
	secretName        = "metrics-server-serving-certificate"
	v1beta1APIService = "apiservice/v1beta1.metrics.k8s.io"
)

// getCABundle returns the caBundle of an APIService, or of the last webhook in a webhook configuration.
func (f helmFixture) getCABundle(object string) string {
	f.Helper()
	path := "{.webhooks[-1].clientConfig.caBundle}"
	if strings.HasPrefix(object, "apiservice/") {
		path = "{.spec.caBundle}"
	}
	bundle, err := base64.StdEncoding.DecodeString(f.RunKubectl("get", object, "--output=jsonpath="+path))
	f.RequireNoError(err)
	return string(bundle)
}

// getSecretBundle returns the CAs in the Secret.
func (f *chartFixture) getSecretBundle() string {
	f.Helper()
	secret, err := f.Cluster.Client.CoreV1().Secrets("kube-system").Get(f.Context(), secretName, metav1.GetOptions{})
	f.RequireNoError(err)
	return string(secret.Data["ca.crt"])
}

// checkCertificateConsistency checks that every injection target has the Secret's CA bundle, and that all replicas
// serve the same certificate, which that bundle verifies.
func (f *chartFixture) checkCertificateConsistency() error {
	f.Helper()
	bundle := f.getSecretBundle()
	for _, target := range []string{v1beta1APIService, "apiservice/v1.metrics.k8s.io", "mutatingwebhookconfiguration/metrics-server-vertical"} {
		if f.getCABundle(target) != bundle {
			return fmt.Errorf("%s does not have the Secret's bundle", target)
		}
	}
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "metrics-server.kube-system.svc"}}
	dialer.Config.RootCAs.AppendCertsFromPEM([]byte(bundle))
	serials := map[string]bool{}
	for _, replica := range f.replicas {
		connection, err := dialer.DialContext(f.Context(), "tcp", strings.TrimPrefix(replica.URL, "https://"))
		if err != nil {
			return err
		}
		serials[connection.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.String()] = true
		_ = connection.Close()
	}
	if len(serials) != 1 {
		return fmt.Errorf("the replicas serve the certificates %v", serials)
	}
	return nil
}

// waitForRenewal waits until the current CA has been removed from the bundle.
func (f *chartFixture) waitForRenewal() {
	f.Helper()
	oldBundle := f.getSecretBundle()
	currentCA, _, _ := strings.Cut(oldBundle, "-----END")
	f.WaitUntil(func() error {
		if strings.Contains(f.getSecretBundle(), currentCA) {
			return errors.New("the old CA is still trusted")
		}
		return f.checkCertificateConsistency()
	})
}

func TestManagedCertificateIsInjectedAndRenewed(t *testing.T) {
	t.Parallel()
	// A renewal starts after 40 s, and its steps are 5 s apart.
	f := newChartFixture(t, "--set=verticalAutoscaling=apply,tls.managed.lifetime=60s")
	f.RunKubectl("patch", v1beta1APIService, "--type=merge", `--patch={"spec": {"insecureSkipTLSVerify": true}}`)

	t.Log("a replica that never becomes ready does not enable TLS verification")
	unready := sandboxtest.LaunchServer(t, f.Cluster, sandbox.ServerOptions{
		Flags: append([]string{"--kubelet-preferred-address-types=ExternalDNS"}, slices.DeleteFunc(slices.Clone(f.flags), func(flag string) bool {
			return strings.HasPrefix(flag, "--kubelet-preferred-address-types")
		})...), HasOwnCertificate: true, IsStandalone: true,
	})
	f.WaitUntil(func() error { _, err := unready.Get(t.Context(), "/livez"); return err })
	if f.getCABundle(v1beta1APIService) != "" {
		t.Error("an unready replica enabled TLS verification")
	}
	unready.Kill()

	f.startReplicas(3)
	f.WaitUntil(f.checkCertificateConsistency)
	if f.RunKubectl("get", v1beta1APIService, "--output=jsonpath={.spec.insecureSkipTLSVerify}") != "" {
		t.Error("the API server still skips verification")
	}
	stopTraffic := traffic.Start(t, f.listPods)

	t.Log("client-side and server-side apply do not change the certificate or the webhook's token")
	webhookPath, err := f.replicas[0].WaitForWebhookPath(t.Context(), admission.PodsPath)
	f.RequireNoError(err)
	f.applyManifests()
	f.applyManifests("--server-side")
	f.WaitUntil(f.checkCertificateConsistency)
	for _, replica := range f.replicas {
		if actual, err := replica.WaitForWebhookPath(t.Context(), admission.PodsPath); actual != webhookPath || err != nil {
			t.Errorf("a replica accepts the path %q (error %v), expected %q", actual, err, webhookPath)
		}
	}

	t.Log("deleted Secret data is restored")
	f.RunKubectl("patch", "secret", secretName, "--namespace=kube-system", "--type=merge", `--patch={"data": null}`)
	f.WaitUntil(f.checkCertificateConsistency)

	t.Log("the certificate is renewed before it expires")
	f.waitForRenewal()
	stopTraffic()

	t.Log("a deleted caBundle is restored")
	f.RunKubectl("patch", v1beta1APIService, "--type=merge", `--patch={"spec": {"caBundle": null}}`)
	f.WaitUntil(f.checkCertificateConsistency)

	t.Log("an APIService without the inject annotation is not modified")
	f.RunKubectl("patch", v1beta1APIService, "--type=merge", fmt.Sprintf(
		`--patch={"metadata": {"annotations": {%q: null}}, "spec": {"caBundle": null, "insecureSkipTLSVerify": true}}`, servingcert.InjectAnnotation))
	before := f.getSecretBundle()
	f.RunKubectl("annotate", "secret", secretName, "--namespace=kube-system", servingcert.RenewAnnotation+"=now")
	f.WaitUntil(func() error {
		if published := f.getCABundle("apiservice/v1.metrics.k8s.io"); published == before {
			return errors.New("no new CA was published after the renew annotation was set")
		}
		return nil
	})
	if f.getCABundle(v1beta1APIService) != "" {
		t.Error("the server set caBundle on an APIService without the inject annotation")
	}
}
