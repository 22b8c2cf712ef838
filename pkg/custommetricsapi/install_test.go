package custommetricsapi

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// fakeSource derives its result from the metric's name, and reports its arguments in the error of the metric "echo".
type fakeSource struct{}

func (fakeSource) getValue(metric string, args ...any) (Value, error) {
	number, isKnown := map[string]float64{"qps": 49.99999, "tiny": 1e-7, "zero": 0, "large": 5e15, "nan": math.NaN()}[metric]
	switch {
	case metric == "echo":
		return Value{}, errors.New(strings.TrimSpace(fmt.Sprintln(args...)))
	case !isKnown:
		return Value{}, fmt.Errorf("%w: no autoscaler uses %s", ErrNotFound, metric)
	}
	return Value{Value: number, Timestamp: time.Unix(0, 0), Window: 4 * time.Second, Labels: map[string]string{"queue": "a"}}, nil
}

func (s fakeSource) ListPodValues(namespace string, pods labels.Selector, metric string, series labels.Selector) (map[string]Value, error) {
	value, err := s.getValue(metric, namespace, pods, series)
	return map[string]Value{"web-0": value, "web-1": value}, err
}

func (s fakeSource) GetPodValue(namespace, name, metric string, series labels.Selector) (Value, error) {
	return s.getValue(metric, namespace, name, series)
}

func (s fakeSource) GetObjectValue(namespace string, kind schema.GroupKind, name, metric string, series labels.Selector) (Value, error) {
	return s.getValue(metric, namespace, kind, name, series)
}

func (s fakeSource) ListExternalValues(namespace, metric string, series labels.Selector) ([]Value, error) {
	value, err := s.getValue(metric, namespace, series)
	return []Value{value, value}, err
}

func newHandler(t *testing.T, servesExternal bool) http.Handler {
	t.Helper()
	config := genericapiserver.NewConfig(scheme.Codecs)
	config.ExternalAddress, config.LoopbackClientConfig = "127.0.0.1:443", &rest.Config{}
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	server, err := config.Complete(nil).New("test", genericapiserver.NewEmptyDelegate())
	if err == nil {
		err = Install(server, fakeSource{}, testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), servesExternal)
	}
	if err != nil {
		t.Fatal(err)
	}
	return server.Handler
}

func TestInstallServesValuesAndErrors(t *testing.T) {
	const (
		custom   = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop"
		external = "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop"
	)
	handler := newHandler(t, true)
	for _, c := range []struct {
		path         string
		expectedCode int
		expectedText string
	}{
		{custom + "/pods/*/qps", 200, `"name":"web-1","apiVersion":"v1"},"metric":{"name":"qps","selector":null},"timestamp":"1970-01-01T00:00:00Z","windowSeconds":4,"value":"50"`},
		{"/apis/custom.metrics.k8s.io/v1beta1/namespaces/shop/pods/*/qps", 200, `"metricName":"qps"`},
		{custom + "/pods/*/qps?metricLabelSelector=code%3D200", 200, `"matchLabels":{"code":"200"}`},
		{custom + "/pods/*/echo?labelSelector=app%3Dweb&metricLabelSelector=code!%3D500", 503, "shop app=web code!=500"},
		{custom + "/pods/web-1/qps", 200, `"items":[{"describedObject":{"kind":"Pod","namespace":"shop","name":"web-1"`},
		{custom + "/pods/web-2/echo?metricLabelSelector=code%3D200", 503, "shop web-2 code=200"},
		{custom + "/pods/*/other", 404, "no autoscaler uses other"},
		{custom + "/pods/*/nan", 503, "NaN"},
		{custom + "/pods/*/large", 503, "use a larger unit"},
		{custom + "/pods/*/qps?metricLabelSelector=%3D%3D", 400, "invalid metricLabelSelector"},
		{custom + "/services/queue/tiny", 200, `"value":"1m"`},
		{custom + "/services/queue/zero", 200, `"value":"0"`},
		{custom + "/services/queue/large", 200, `"value":"5P"`},
		{custom + "/services/*/qps", 400, "by name"},
		{custom + "/statefulsets.apps/db/echo?metricLabelSelector=a%3Db", 503, "shop StatefulSet.apps db a=b"},
		{custom + "/metrics/echo", 503, "shop Namespace shop"},
		{custom + "/widgets/a/qps", 404, "no resource"},
		{custom + "/pods/a/b/c", 404, `"kind":"Status"`},
		{"/apis/custom.metrics.k8s.io/v1beta2/nodes/a/qps", 404, "cluster-scoped"},
		{"/apis/custom.metrics.k8s.io", 200, `"preferredVersion":{"groupVersion":"custom.metrics.k8s.io/v1beta2"`},
		{external + "/qps", 200, `"metricName":"qps","metricLabels":{"queue":"a"}`},
		{external + "/echo?labelSelector=queue%3Da", 503, "shop queue=a"},
		{external + "/large", 503, "use a larger unit"},
		{external + "/other", 404, "no autoscaler uses other"},
		{external + "/qps?watch=true", 405, `"kind":"Status"`},
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, c.path, nil))
		if response.Code != c.expectedCode || !strings.Contains(response.Body.String(), c.expectedText) {
			t.Errorf("%s: actual %d %s, expected %d with %s", c.path, response.Code, response.Body, c.expectedCode, c.expectedText)
		}
	}
}

func TestInstallListsOnlyPlaceholdersInBothDiscoveryFormats(t *testing.T) {
	for _, servesExternal := range []bool{false, true} {
		expected := []string{"custom.metrics.k8s.io/v1beta1 pods/*", "custom.metrics.k8s.io/v1beta2 pods/*"}
		if servesExternal {
			expected = append(expected, "external.metrics.k8s.io/v1beta1 externalmetrics")
		}
		server := httptest.NewServer(newHandler(t, servesExternal))
		t.Cleanup(server.Close)
		for _, isLegacy := range []bool{false, true} {
			client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL})
			client.UseLegacyDiscovery = isLegacy
			groups, lists, err := client.ServerGroupsAndResources()
			if err != nil {
				t.Fatal(err)
			}
			var actual []string
			for _, list := range lists {
				for _, resource := range list.APIResources {
					actual = append(actual, list.GroupVersion+" "+resource.Name)
				}
			}
			if slices.Sort(actual); !slices.Equal(actual, expected) {
				t.Errorf("isLegacy=%v: actual %v, expected %v", isLegacy, actual, expected)
			}
			for _, group := range groups {
				if group.Name == "custom.metrics.k8s.io" && group.PreferredVersion.Version != "v1beta2" {
					t.Errorf("isLegacy=%v: the preferred version is %s", isLegacy, group.PreferredVersion.Version)
				}
			}
		}
	}
}
