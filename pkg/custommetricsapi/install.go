// Package custommetricsapi serves custom.metrics.k8s.io, in v1beta2 and v1beta1, and external.metrics.k8s.io/v1beta1.
//
// Invariants:
//   - requests pass through the server's standard filters, including authorization;
//   - a request only reads the Source, and a value that a client cannot represent is an error;
//   - discovery is constant: it is never empty, and lists no metric name, because every user may read it.
package custommetricsapi

import (
	"fmt"
	"net/http"
	"path"

	"github.com/emicklei/go-restful/v3"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	genericapiserver "k8s.io/apiserver/pkg/server"
	custominstall "k8s.io/metrics/pkg/apis/custom_metrics/install"
	customv1beta1 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalinstall "k8s.io/metrics/pkg/apis/external_metrics/install"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/apiserver/installer"
	customregistry "sigs.k8s.io/custom-metrics-apiserver/pkg/registry/custom_metrics"
	externalregistry "sigs.k8s.io/custom-metrics-apiserver/pkg/registry/external_metrics"
)

// Install adds the custom metrics API to server, and with servesExternal the external metrics API. mapper resolves
// the resource of a described object to its kind.
func Install(server *genericapiserver.GenericAPIServer, source Source, mapper meta.RESTMapper, servesExternal bool) error {
	scheme := runtime.NewScheme()
	custominstall.Install(scheme)
	externalinstall.Install(scheme)
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	if err := installer.RegisterConversions(scheme); err != nil {
		return err
	}
	provider := &metricsProvider{source: source, mapper: mapper}
	err := installGroup(server, scheme,
		installer.MetricsAPIGroupVersion{DynamicStorage: customStorage{customregistry.NewREST(provider)}, Handlers: &installer.CMHandlers{}},
		metav1.APIResource{Name: "pods/*", Kind: "MetricValueList"},
		customv1beta2.SchemeGroupVersion, customv1beta1.SchemeGroupVersion)
	if err != nil || !servesExternal {
		return err
	}
	return installGroup(server, scheme,
		installer.MetricsAPIGroupVersion{DynamicStorage: externalregistry.NewREST(provider), Handlers: &installer.EMHandlers{}},
		metav1.APIResource{Name: "externalmetrics", Kind: "ExternalMetricValueList"},
		externalv1beta1.SchemeGroupVersion)
}

// installGroup serves api in each of versions, of which the first is preferred. Discovery lists only placeholder.
func installGroup(server *genericapiserver.GenericAPIServer, scheme *runtime.Scheme, api installer.MetricsAPIGroupVersion, placeholder metav1.APIResource, versions ...schema.GroupVersion) error {
	codecs := serializer.NewCodecFactory(scheme)
	container := newContainer(codecs)
	group := metav1.APIGroup{Name: versions[0].Group}
	placeholder.Namespaced, placeholder.Verbs = true, metav1.Verbs{"get"}
	resources := []metav1.APIResource{placeholder}
	aggregatedResources, err := endpoints.ConvertGroupVersionIntoToDiscovery(resources)
	if err != nil {
		return err
	}
	api.ResourceLister = discovery.APIResourceListerFunc(func() []metav1.APIResource { return resources })
	for _, version := range versions {
		api.APIGroupVersion = &endpoints.APIGroupVersion{
			Root:            genericapiserver.APIGroupPrefix,
			GroupVersion:    version,
			ParameterCodec:  runtime.NewParameterCodec(scheme),
			Serializer:      codecs,
			Creater:         scheme, //nolint:misspell // The library names the field.
			Convertor:       scheme,
			UnsafeConvertor: runtime.UnsafeObjectConvertor(scheme),
			Typer:           scheme,
			Namer:           meta.NewAccessor(),
		}
		if err := api.InstallREST(container); err != nil {
			return fmt.Errorf("installing %s: %w", version, err)
		}
		group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: version.String(), Version: version.Version})
		server.AggregatedDiscoveryGroupManager.AddGroupVersion(group.Name, apidiscoveryv2.APIVersionDiscovery{
			Version: version.Version, Resources: aggregatedResources, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent,
		})
	}
	group.PreferredVersion = group.Versions[0]
	server.DiscoveryGroupManager.AddGroup(group)
	container.Add(discovery.NewAPIGroupHandler(codecs, group).WebService())

	root := path.Join(genericapiserver.APIGroupPrefix, group.Name)
	server.Handler.NonGoRestfulMux.Handle(root, http.HandlerFunc(container.Dispatch))
	server.Handler.NonGoRestfulMux.UnlistedHandlePrefix(root+"/", http.HandlerFunc(container.Dispatch))
	return nil
}

// newContainer returns a router apart from the server's own, whose routes all need OpenAPI definitions. These APIs have
// no objects to explain or validate, so the definitions would only enlarge the executable.
func newContainer(codecs runtime.NegotiatedSerializer) *restful.Container {
	container := restful.NewContainer()
	container.ServiceErrorHandler(func(failure restful.ServiceError, request *restful.Request, response *restful.Response) {
		err := apierrors.NewGenericServerResponse(failure.Code, "", schema.GroupResource{}, "", failure.Message, 0, false)
		responsewriters.ErrorNegotiated(err, codecs, schema.GroupVersion{}, response, request.Request)
	})
	return container
}
