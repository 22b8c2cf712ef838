package auth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

func requireValue[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func TestCachingProxyAuthenticatorTrustsOnlyVerifiedProxy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requireAuthority := requireValue[*pki.Authority](t)
		trustedCA, otherCA := requireAuthority(pki.NewAuthority("proxy")), requireAuthority(pki.NewAuthority("proxy"))
		issueCert := func(issuer *pki.Authority, name string) *x509.Certificate {
			return requireValue[tls.Certificate](t)(requireValue[pki.KeyPair](t)(issuer.IssueClientCert(name)).TLS()).Leaf
		}
		newCAProvider := func(ca *pki.Authority) dynamiccertificates.CAContentProvider {
			return requireValue[dynamiccertificates.CAContentProvider](t)(dynamiccertificates.NewStaticCAContent("roots", ca.Cert))
		}
		current := &struct {
			dynamiccertificates.CAContentProvider
		}{newCAProvider(trustedCA)}
		noHeaders := headerrequest.StaticStringSlice{}
		rejectAll := authenticator.RequestFunc(func(*http.Request) (*authenticator.Response, bool, error) { return nil, false, nil })
		auth := NewCachingProxyAuthenticator(rejectAll, &authenticatorfactory.RequestHeaderConfig{
			CAContentProvider: current, AllowedClientNames: headerrequest.StaticStringSlice{"aggregator"},
			UsernameHeaders: headerrequest.StaticStringSlice{"X-Remote-User"}, UIDHeaders: noHeaders, GroupHeaders: noHeaders, ExtraHeaderPrefixes: noHeaders,
		}, 10*time.Second)
		isAuthenticated := func(name string, chain ...*x509.Certificate) bool {
			response, ok, _ := auth.AuthenticateRequest(&http.Request{
				Header: http.Header{"X-Remote-User": {name}}, TLS: &tls.ConnectionState{PeerCertificates: chain},
			})
			return ok && response.User.GetName() == name && slices.Contains(response.User.GetGroups(), "system:authenticated")
		}

		proxy, untrustedCert, wrongNameCert := issueCert(trustedCA, "aggregator"), issueCert(otherCA, "aggregator"), issueCert(trustedCA, "other-client")
		for _, name := range []string{"first", "second"} {
			if !isAuthenticated(name, proxy) {
				t.Errorf("the %s user from the proxy is not authenticated", name)
			}
			if isAuthenticated(name) || isAuthenticated(name, untrustedCert) || isAuthenticated(name, wrongNameCert) || isAuthenticated(name, untrustedCert, proxy) {
				t.Errorf("the %s user from a client other than the proxy is authenticated", name)
			}
		}
		current.CAContentProvider = newCAProvider(otherCA)
		time.Sleep(11 * time.Second)
		if isAuthenticated("late", proxy) {
			t.Error("the proxy is trusted after its CA was removed")
		}
	})
}

func TestSelectorFallbackAuthorizerUsesSelectorOnlyAfterDenial(t *testing.T) {
	for name, test := range map[string]struct {
		allowedSelectors  []string
		expectedSelectors []string
		expected          authorizer.Decision
	}{
		"permission without a selector":   {[]string{""}, []string{""}, authorizer.DecisionAllow},
		"permission for the selector":     {[]string{"app=web"}, []string{"", "app=web"}, authorizer.DecisionAllow},
		"permission for another selector": {[]string{"app=db"}, []string{"", "app=web"}, authorizer.DecisionNoOpinion},
	} {
		var actualSelectors []string
		delegate := authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
			requirements, _ := a.GetLabelSelector()
			if actualSelectors = append(actualSelectors, requirements.String()); slices.Contains(test.allowedSelectors, requirements.String()) {
				return authorizer.DecisionAllow, "", nil
			}
			return authorizer.DecisionNoOpinion, "", nil
		})
		web, _ := labels.ParseToRequirements("app=web")
		actual, _, _ := NewSelectorFallbackAuthorizer(delegate)(t.Context(), authorizer.AttributesRecord{LabelSelectorRequirements: web})
		if actual != test.expected || !slices.Equal(actualSelectors, test.expectedSelectors) {
			t.Errorf("%s: decision %v after selectors %q, expected %v after %q", name, actual, actualSelectors, test.expected, test.expectedSelectors)
		}
	}
}
