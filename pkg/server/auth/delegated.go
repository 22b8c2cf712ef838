package auth

import (
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/authorization/path"
	"k8s.io/apiserver/pkg/authorization/union"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/plugin/pkg/authorizer/webhook"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

// reviewQPS and reviewBurst are k8s.io/apiserver's limits for SubjectAccessReviews.
const reviewQPS, reviewBurst = 200, 400

// NewDelegatedAuthorizer returns the authorizer that o.ApplyTo builds, for the kube-apiserver in config. ApplyTo also
// builds a CEL compiler, for match conditions that no flag can set, which adds to the executable and the heap.
func NewDelegatedAuthorizer(o *options.DelegatingAuthorizationOptions, config *rest.Config) (authorizer.Authorizer, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.Timeout = reviewQPS, reviewBurst, o.ClientTimeout
	client, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	paths, err := path.NewAuthorizer(o.AlwaysAllowPaths)
	if err != nil {
		return nil, err
	}
	reviews, err := webhook.NewFromInterface(client, o.AllowCacheTTL, o.DenyCacheTTL, *o.WebhookRetryBackoff,
		authorizer.DecisionNoOpinion, authorizerfactory.NewDelegatingAuthorizerMetrics(), nil)
	if err != nil {
		return nil, err
	}
	return union.New(
		union.NamedAuthorizer{AuthorizerName: "kubernetes.io/always-allow-groups", Authorizer: authorizerfactory.NewPrivilegedGroups(o.AlwaysAllowGroups...)},
		union.NamedAuthorizer{AuthorizerName: "kubernetes.io/always-allow-paths", Authorizer: paths},
		union.NamedAuthorizer{AuthorizerName: "kubernetes.io/webhook", Authorizer: reviews},
	)
}
