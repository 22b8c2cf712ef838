// Package auth reduces the cost of delegated authentication and authorization, without changing their results.
// Its authenticator and authorizer are safe for concurrent use.
package auth

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/plimsoll-k8s/plimsoll/pkg/stack"
)

// NewCachingProxyAuthenticator verifies the front proxy's client certificate once per connection and ttl, as tokens
// are. Verifying its signature for each request costs more CPU than the response. Other requests go to delegate.
func NewCachingProxyAuthenticator(delegate authenticator.Request, proxy *authenticatorfactory.RequestHeaderConfig, ttl time.Duration) authenticator.Request {
	if proxy == nil {
		return delegate
	}
	verifiedCerts := cache.NewExpiring()
	headers := group.NewAuthenticatedGroupAdder(
		headerrequest.NewDynamic(proxy.UsernameHeaders, proxy.UIDHeaders, proxy.GroupHeaders, proxy.ExtraHeaderPrefixes))
	verifier := x509request.NewDynamicCAVerifier(proxy.CAContentProvider.VerifyOptions,
		authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
			verifiedCerts.Set(r.TLS.PeerCertificates[0], nil, ttl)
			return headers.AuthenticateRequest(r)
		}), proxy.AllowedClientNames)
	return authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		// The timeout filter has just started this goroutine, and this is the first code of ours that it runs.
		stack.GrowTo32KiB()
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			proxyAuthenticator := verifier
			if _, isVerified := verifiedCerts.Get(r.TLS.PeerCertificates[0]); isVerified {
				proxyAuthenticator = headers
			}
			if response, ok, _ := proxyAuthenticator.AuthenticateRequest(r); ok {
				return response, true, nil
			}
		}
		return delegate.AuthenticateRequest(r)
	})
}

// NewSelectorFallbackAuthorizer authorizes a request without its selectors, which can only narrow a list, and with
// them only if that is not allowed. Decisions are cached by attributes, so each HPA's selector would otherwise need
// its own SubjectAccessReview.
func NewSelectorFallbackAuthorizer(delegate authorizer.UnconditionalAuthorizer) authorizer.AuthorizerFunc {
	return func(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
		labelRequirements, _ := attributes.GetLabelSelector()
		fieldRequirements, _ := attributes.GetFieldSelector()
		if len(labelRequirements)+len(fieldRequirements) > 0 {
			if decision, reason, err := delegate.Authorize(ctx, attributesWithoutSelectors{attributes}); decision == authorizer.DecisionAllow {
				return decision, reason, err
			}
		}
		return delegate.Authorize(ctx, attributes)
	}
}

type attributesWithoutSelectors struct{ authorizer.Attributes }

func (attributesWithoutSelectors) GetLabelSelector() (labels.Requirements, error) { return nil, nil }
func (attributesWithoutSelectors) GetFieldSelector() (fields.Requirements, error) { return nil, nil }
