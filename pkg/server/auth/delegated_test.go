package auth

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

func TestDelegatedAuthorizerMatchesTheLibraryAuthorizer(t *testing.T) {
	var reviewCount atomic.Int64
	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reviewCount.Add(1)
		var review authorizationv1.SubjectAccessReview
		body, err := io.ReadAll(r.Body)
		if err == nil {
			_, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, &review)
		}
		if err != nil || review.Spec.User == "failing" {
			http.Error(w, "the review failed", http.StatusBadRequest)
			return
		}
		review.Status = authorizationv1.SubjectAccessReviewStatus{Allowed: review.Spec.User == "allowed", Denied: review.Spec.User == "denied"}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	defer apiServer.Close()
	o := options.NewDelegatingAuthorizationOptions().WithAlwaysAllowPaths("/webhook/*")
	o.RemoteKubeConfigFile = filepath.Join(t.TempDir(), "kubeconfig")
	kubeconfig := `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "` + apiServer.URL + `"}}]}`
	if err := os.WriteFile(o.RemoteKubeConfigFile, []byte("---\n"+kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	var library server.AuthorizationInfo
	if err := o.ApplyTo(&library); err != nil {
		t.Fatal(err)
	}
	delegated := requireValue[authorizer.Authorizer](t)(NewDelegatedAuthorizer(o, &rest.Config{Host: apiServer.URL}))

	type outcome struct {
		decision    authorizer.Decision
		hasFailed   bool
		reviewCount int64
	}
	// The second call shows whether the decision is cached.
	authorizeTwice := func(a authorizer.UnconditionalAuthorizer, attributes authorizer.Attributes) outcome {
		_, _, _ = a.Authorize(t.Context(), attributes)
		decision, _, err := a.Authorize(t.Context(), attributes)
		return outcome{decision, err != nil, reviewCount.Swap(0)}
	}
	for _, test := range []struct {
		user, group, path string
		expected          outcome
	}{
		{"allowed", "team", "/metrics", outcome{authorizer.DecisionAllow, false, 1}},
		{"denied", "team", "/metrics", outcome{authorizer.DecisionDeny, false, 1}},
		{"unknown", "team", "/metrics", outcome{authorizer.DecisionNoOpinion, false, 1}},
		{"failing", "team", "/metrics", outcome{authorizer.DecisionNoOpinion, true, 2}},
		{"denied", user.SystemPrivilegedGroup, "/metrics", outcome{authorizer.DecisionAllow, false, 0}},
		{"denied", "team", "/readyz", outcome{authorizer.DecisionAllow, false, 0}},
		{"denied", "team", "/webhook/pods", outcome{authorizer.DecisionAllow, false, 0}},
	} {
		attributes := authorizer.AttributesRecord{User: &user.DefaultInfo{Name: test.user, Groups: []string{test.group}}, Verb: "get", Path: test.path}
		for name, a := range map[string]authorizer.UnconditionalAuthorizer{"NewDelegatedAuthorizer": delegated, "ApplyTo": library.Authorizer} {
			if actual := authorizeTwice(a, attributes); actual != test.expected {
				t.Errorf("%s, user %s in group %s, path %s: actual %+v, expected %+v", name, test.user, test.group, test.path, actual, test.expected)
			}
		}
	}
}
