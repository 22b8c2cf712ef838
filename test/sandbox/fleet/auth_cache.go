package fleet

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
)

const (
	// allowedTTL is the kubelet's default cache TTL for token reviews.
	allowedTTL = 2 * time.Minute
	// deniedTTL is short, so that a new RBAC binding takes effect quickly in tests.
	deniedTTL = time.Second
)

// authCache checks with the API server whether a client may get nodes/metrics, and caches the result. A fleet shares
// one, so that 5,000 kubelets cause a single review.
type authCache struct {
	client kubernetes.Interface

	mu          sync.Mutex
	statusCodes *cache.Expiring
}

// checkRequest returns 200 if r is authorized, and otherwise the HTTP error status.
func (a *authCache) checkRequest(r *http.Request) int {
	token := extractBearerToken(r)
	key := "token " + token
	var user *authenticationv1.UserInfo
	if len(r.TLS.VerifiedChains) > 0 {
		subject := r.TLS.VerifiedChains[0][0].Subject
		key, user = "certificate "+subject.String(), &authenticationv1.UserInfo{Username: subject.CommonName, Groups: subject.Organization}
	} else if token == "" {
		return http.StatusUnauthorized
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if cached, ok := a.statusCodes.Get(key); ok {
		return cached.(int)
	}
	if user == nil {
		user = a.authenticateToken(r.Context(), token)
	}
	status, ttl := a.authorizeUser(r.Context(), user), deniedTTL
	if status == http.StatusOK {
		ttl = allowedTTL
	}
	if r.Context().Err() == nil { // do not cache the result of a canceled request
		a.statusCodes.Set(key, status, ttl)
	}
	return status
}

// authenticateToken returns nil unless the TokenReview of token succeeds.
func (a *authCache) authenticateToken(ctx context.Context, token string) *authenticationv1.UserInfo {
	review, err := a.client.AuthenticationV1().TokenReviews().Create(ctx,
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil || !review.Status.Authenticated {
		return nil
	}
	return &review.Status.User
}

func (a *authCache) authorizeUser(ctx context.Context, user *authenticationv1.UserInfo) int {
	if user == nil {
		return http.StatusUnauthorized
	}
	review, err := a.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               user.Username,
			Groups:             user.Groups,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Version: "v1", Resource: "nodes", Subresource: "metrics"},
		},
	}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return http.StatusInternalServerError
	case !review.Status.Allowed:
		return http.StatusForbidden
	default:
		return http.StatusOK
	}
}

func extractBearerToken(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}
