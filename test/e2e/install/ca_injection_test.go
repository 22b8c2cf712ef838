package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// The server waits 2.5 s with this lifetime before it enables TLS verification.
const minLifetimeFlag = "--set=tls.managed.lifetime=30s"

func TestServerListensWhenWebhookConfigurationIsForbidden(t *testing.T) {
	t.Parallel()
	f := newChartFixture(t, "--set=verticalAutoscaling=apply")
	const binding = "clusterrolebinding/system:metrics-server:vertical-apply"
	const webhook = "mutatingwebhookconfiguration/metrics-server-vertical"
	f.RunKubectl("delete", binding)

	f.startReplicas(1)
	if f.getCABundle(webhook) != "" {
		t.Error("the server was allowed to patch the webhook configuration")
	}
	f.applyManifests()
	f.WaitUntil(f.checkCertificateConsistency)
}

func TestCertificateIsRenewedWhenWebhookConfigurationIsForbidden(t *testing.T) {
	t.Parallel()
	f := newChartFixture(t, "--set=verticalAutoscaling=apply", minLifetimeFlag)
	f.RunKubectl("delete", "clusterrolebinding/system:metrics-server:vertical-apply")
	f.startReplicas(1)
	// Only a renewal before expiry keeps the previous CA.
	f.WaitUntil(func() error {
		if f.RunKubectl("get", "secret", secretName, systemNamespaceFlag, `--output=jsonpath={.data.previous-ca\.crt}`) == "" {
			return errors.New("the certificate has not been renewed")
		}
		return nil
	})
}

func TestVerificationWaitsForUpstreamPodsAndNotForProbes(t *testing.T) {
	t.Parallel()
	f := newChartFixture(t, minLifetimeFlag)
	f.RunKubectl("patch", v1beta1APIService, "--type=merge", `--patch={"spec": {"insecureSkipTLSVerify": true}}`)
	f.RunKubectl("patch", "service/metrics-server", systemNamespaceFlag, "--type=merge", `--patch={"spec": {"selector": {"app": "metrics"}}}`)
	f.RunKubectl("run", "upstream", systemNamespaceFlag, "--image=upstream", "--labels=app=metrics")
	f.RunKubectl(slices.Concat([]string{"run", "plimsoll", systemNamespaceFlag, "--image=plimsoll", "--labels=app=metrics", "--"}, f.flags)...)
	extraCA := string(f.Cluster.CA.Cert)
	f.RunKubectl("annotate", v1APIService, "plimsoll.dev/extra-ca="+extraCA)

	// Nothing in this test runs the server's readiness checks.
	server := sandboxtest.LaunchServer(t, f.Cluster, sandbox.ServerOptions{Flags: f.flags, HasOwnCertificate: true, IsStandalone: true})
	sandboxtest.RequireNoError(t, server.WaitUntil(t.Context(), func(ctx context.Context) error {
		_, err := server.Get(ctx, "/apis/metrics.k8s.io/v1beta1/nodes/"+f.RunKubectl("get", "nodes", "--output=jsonpath={.items[0].metadata.name}"))
		return err
	}))
	if bundle := f.getCABundle(v1APIService); !strings.HasSuffix(bundle, extraCA) || bundle == extraCA {
		t.Errorf("the caBundle is %q, expected the managed CA and then extra-ca", bundle)
	}
	// At a 1 s resolution, 8 scrapes of each node take longer than the 2.5 s delay.
	f.AssertHoldsUntil(f.HasScraped(server, 8*len(f.Cluster.Fleet.Nodes())), func() error {
		if f.getCABundle(v1beta1APIService) != "" {
			return errors.New("TLS verification is enabled while an upstream pod is behind the Service")
		}
		return nil
	})

	f.RunKubectl("delete", "pod/upstream", systemNamespaceFlag, "--wait=false")
	f.WaitUntil(func() error {
		if f.getCABundle(v1beta1APIService) == "" {
			return fmt.Errorf("%s has no caBundle", v1beta1APIService)
		}
		return nil
	})
}
