// Package metricsapi serves metrics.k8s.io, in v1 and v1beta1, from the store.
//
// Invariants:
//   - requests pass through k8s.io/apiserver's standard filters and content negotiation;
//   - JSON and protobuf are encoded directly from the store's values, in chunks,
//     and decode to the same objects as the output of the generated encoders;
//   - continue tokens and resource versions are accepted by every replica;
//   - an event is encoded once for all watchers, and a slow watcher blocks no other.
package metricsapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/metrics/pkg/apis/metrics"
	"k8s.io/metrics/pkg/apis/metrics/install"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// NewScheme returns the types that the API serves, and their codecs.
func NewScheme() (*runtime.Scheme, serializer.CodecFactory) {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	for _, version := range scheme.PrioritizedVersionsForGroup(metrics.GroupName) {
		for _, k := range []kind{nodeKind, podKind} {
			utilruntime.Must(scheme.AddFieldLabelConversionFunc(version.WithKind(string(k)), k.validateField))
		}
	}
	return scheme, serializer.NewCodecFactory(scheme)
}

func (k kind) validateField(field, value string) (string, string, error) {
	supported := []string{fieldName, fieldNamespace}
	if k == podKind {
		supported = append(supported, fieldNode)
	}
	if !slices.Contains(supported, field) {
		return "", "", fmt.Errorf("field selector %q is not supported for %s: use %s", field, k.groupResource(), strings.Join(supported, ", "))
	}
	return field, value, nil
}

// NewGroup returns the API group, ready to be installed in a server.
func NewGroup(inv *inventory.Inventory, st *store.Store, registry prometheus.Registerer) *genericapiserver.APIGroupInfo {
	freshness := promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
		Name:    "metrics_server_api_metric_freshness_seconds",
		Help:    "The age of the samples that get and list requests return.",
		Buckets: prometheus.ExponentialBuckets(1, 1.364, 20),
	})
	storage := map[string]rest.Storage{}
	for _, k := range []kind{nodeKind, podKind} {
		storage[k.groupResource().Resource] = &restStorage{kind: k, inventory: inv, store: st, eventLog: newEventLog(k, st), freshness: freshness}
	}
	scheme, codecs := NewScheme()
	group := genericapiserver.NewDefaultAPIGroupInfo(metrics.GroupName, scheme, metav1.ParameterCodec, codecs)
	group.NegotiatedSerializer = newCodecs(codecs)
	for _, version := range group.PrioritizedVersions {
		group.VersionedResourcesStorageMap[version.Version] = storage
	}
	return &group
}
