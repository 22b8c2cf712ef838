package server

import (
	"cmp"
	"fmt"
	"net"
	"net/http"

	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/plimsoll-k8s/plimsoll/pkg/metricsapi"
	"github.com/plimsoll-k8s/plimsoll/pkg/podsummaryapi"
	"github.com/plimsoll-k8s/plimsoll/pkg/server/auth"
	"github.com/plimsoll-k8s/plimsoll/pkg/server/transport"
	"github.com/plimsoll-k8s/plimsoll/pkg/stack"
	"github.com/plimsoll-k8s/plimsoll/pkg/version"
)

func newAPIServer(o *Options, c *components, shutdown <-chan struct{}) (*genericapiserver.GenericAPIServer, error) {
	scheme, codecs := metricsapi.NewScheme()
	config := genericapiserver.NewConfig(codecs)
	if err := o.applyTo(config, c); err != nil {
		return nil, err
	}
	namer := openapi.NewDefinitionNamer(scheme)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(metricsapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(metricsapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIConfig.Info.Version = "Plimsoll", version.String()
	config.OpenAPIV3Config.Info = config.OpenAPIConfig.Info
	addHealthChecks(config, c)
	config.BuildHandlerChainFunc = func(api http.Handler, completed *genericapiserver.Config) http.Handler {
		api = podsummaryapi.Handler{Inventory: c.inventory, Authorizer: completed.Authorization.Authorizer, Codecs: completed.Serializer, Next: metricsapi.WithTableStreaming(api)}
		api = transport.WithWatchWriteTimeout(transport.WithMetricsCompression(api), metricsapi.StallTimeout)
		api = transport.WithConnectionDraining(c.availability.WrapHandler(api, completed.Serializer), shutdown)
		chain := genericapiserver.DefaultBuildHandlerChain(api, completed)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stack.GrowTo16KiB()
			chain.ServeHTTP(w, r)
		})
	}

	api, err := config.Complete(nil).New("metrics-server", genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	for prefix, handler := range c.unauthenticatedHandlers {
		api.Handler.NonGoRestfulMux.UnlistedHandlePrefix(prefix, handler)
	}
	for _, install := range c.apiInstallers {
		if err := install(api); err != nil {
			return nil, err
		}
	}
	return api, api.InstallAPIGroup(metricsapi.NewGroup(c.inventory, c.store, c.registry))
}

func (o *Options) applyTo(config *genericapiserver.Config, c *components) error {
	if err := o.generic.ApplyTo(config); err != nil {
		return err
	}
	if c.certificate != nil {
		o.serving.ServerCert.GeneratedCert = c.certificate
	} else if err := o.serving.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
		return fmt.Errorf("generating a self-signed serving certificate in --cert-dir: %w", err)
	}
	if err := o.serving.ApplyTo(&config.SecureServing, &config.LoopbackClientConfig); err != nil {
		return err
	}
	config.SecureServing.Listener = transport.NewCoalescingListener(transport.NewWriteTimeoutListener(config.SecureServing.Listener, metricsapi.StallTimeout))
	o.authentication.RemoteKubeConfigFile = cmp.Or(o.authentication.RemoteKubeConfigFile, o.Kubeconfig)
	if err := o.authentication.ApplyTo(&config.Authentication, config.SecureServing, nil); err != nil {
		return err
	}
	authorizationConfig, err := loadRESTConfig(cmp.Or(o.authorization.RemoteKubeConfigFile, o.Kubeconfig))
	if err != nil {
		return fmt.Errorf("--authorization-kubeconfig: %w", err)
	}
	for prefix := range c.unauthenticatedHandlers {
		o.authorization.WithAlwaysAllowPaths(prefix + "*")
	}
	authorizer, err := auth.NewDelegatedAuthorizer(o.authorization, authorizationConfig)
	if err != nil {
		return err
	}
	authentication := &config.Authentication
	authentication.Authenticator = auth.NewCachingProxyAuthenticator(authentication.Authenticator, authentication.RequestHeaderConfig, o.authentication.CacheTTL)
	config.Authorization.Authorizer = auth.NewSelectorFallbackAuthorizer(authorizer)
	// o.debugging.ApplyTo would link priority and fairness, which needs RBAC permissions that the server does not have.
	config.EnableProfiling, config.EnableContentionProfiling = o.debugging.EnableProfiling, o.debugging.EnableContentionProfiling
	config.DebugSocketPath = o.debugging.DebugSocketPath
	return o.audit.ApplyTo(config)
}
