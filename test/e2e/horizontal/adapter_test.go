package horizontal

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	custom "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	external "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

// sample is one value of a metric. object is the name of the object that a custom metric describes.
type sample struct {
	object, value string
	labels        labels.Set
}

// sampleSource returns the samples for a request. If there are none, the adapter responds with 500.
type sampleSource func(*http.Request) []sample

// fakeAdapter serves custom.metrics.k8s.io and external.metrics.k8s.io behind the API server.
type fakeAdapter struct {
	sources sync.Map // By namespace/metric.
}

func (a *fakeAdapter) setSource(namespace, metric string, source sampleSource) {
	a.sources.Store(namespace+"/"+metric, source)
}

func (a *fakeAdapter) setSamples(namespace, metric string, samples ...sample) {
	a.setSource(namespace, metric, func(*http.Request) []sample { return samples })
}

// serveTLS listens on loopback with a certificate signed by the cluster's CA, until kube-apiserver exits.
func serveTLS(cluster *sandbox.Cluster, handler http.Handler, names ...string) (*httptest.Server, error) {
	pair, err := cluster.CA.IssueServingCert(names...)
	if err != nil {
		return nil, err
	}
	certificate, err := pair.TLS()
	if err != nil {
		return nil, err
	}
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}}, true
	server.StartTLS()
	go func() {
		<-cluster.APIServer().Done()
		server.Close()
	}()
	return server, nil
}

const adapterService = `{apiVersion: v1, kind: Service, metadata: {namespace: default, name: adapter}, spec: {type: ExternalName, externalName: 127.0.0.1}}`

const adapterAPIService = `
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %[2]s.%[1]s}
spec: {group: %[1]s, version: %[2]s, groupPriorityMinimum: 100, versionPriority: 100, caBundle: %[3]s, service: {namespace: default, name: adapter, port: %[4]d}}`

func startAdapter(ctx context.Context, cluster *sandbox.Cluster) (*fakeAdapter, error) {
	a, mux := &fakeAdapter{}, http.NewServeMux()
	server, err := serveTLS(cluster, mux, "adapter.default.svc")
	if err != nil {
		return nil, err
	}
	customPath, externalPath := "/apis/"+custom.SchemeGroupVersion.String(), "/apis/"+external.SchemeGroupVersion.String()
	mux.Handle(customPath+"/namespaces/{namespace}/{resource}/{name}/{metric}", a.newHandler("metricLabelSelector", newCustomMetricList))
	mux.Handle(customPath+"/namespaces/{namespace}/metrics/{metric}", a.newHandler("metricLabelSelector", newCustomMetricList))
	mux.Handle(externalPath+"/namespaces/{namespace}/{metric}", a.newHandler("labelSelector", newExternalMetricList))

	manifests := []byte("---\n" + adapterService)
	for _, version := range []schema.GroupVersion{custom.SchemeGroupVersion, external.SchemeGroupVersion} {
		mux.HandleFunc("/apis/"+version.String(), func(w http.ResponseWriter, _ *http.Request) {
			writeJSON(w, metav1.APIResourceList{GroupVersion: version.String(), APIResources: []metav1.APIResource{
				{Name: "any", Kind: "MetricValueList", Namespaced: true, Verbs: []string{"get"}},
			}})
		})
		manifests = fmt.Appendf(manifests, adapterAPIService, version.Group, version.Version,
			base64.StdEncoding.EncodeToString(cluster.CA.Cert), server.Listener.Addr().(*net.TCPAddr).Port)
	}
	if err := cluster.Apply(ctx, manifests); err != nil {
		return nil, err
	}
	return a, cluster.APIServer().WaitUntil(ctx, func(context.Context) error {
		_, lists, err := cluster.Client.Discovery().ServerGroupsAndResources()
		groupCount := 0
		for _, list := range lists {
			if len(list.APIResources) == 1 && list.APIResources[0].Name == "any" {
				groupCount++
			}
		}
		return fixture.CheckEqual(fmt.Sprintf("the adapter's groups in discovery (%v)", err), groupCount, 2)
	})
}

func (a *fakeAdapter) newHandler(selectorParameter string, list func([]sample) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var samples []sample
		if source, ok := a.sources.Load(r.PathValue("namespace") + "/" + r.PathValue("metric")); ok {
			samples = source.(sampleSource)(r)
		}
		selector, err := labels.Parse(r.URL.Query().Get(selectorParameter))
		if err != nil || len(samples) == 0 {
			http.Error(w, "the adapter has no such metric", http.StatusInternalServerError)
			return
		}
		var selected []sample
		for _, s := range samples {
			if selector.Matches(s.labels) {
				selected = append(selected, s)
			}
		}
		writeJSON(w, list(selected))
	}
}

func newCustomMetricList(samples []sample) any {
	list := custom.MetricValueList{TypeMeta: metav1.TypeMeta{APIVersion: custom.SchemeGroupVersion.String(), Kind: "MetricValueList"}}
	for _, s := range samples {
		list.Items = append(list.Items, custom.MetricValue{
			DescribedObject: corev1.ObjectReference{Name: s.object}, Timestamp: metav1.NewTime(time.Now()), Value: resource.MustParse(s.value),
		})
	}
	return list
}

func newExternalMetricList(samples []sample) any {
	list := external.ExternalMetricValueList{TypeMeta: metav1.TypeMeta{APIVersion: external.SchemeGroupVersion.String(), Kind: "ExternalMetricValueList"}}
	for _, s := range samples {
		list.Items = append(list.Items, external.ExternalMetricValue{MetricLabels: s.labels, Timestamp: metav1.Now(), Value: resource.MustParse(s.value)})
	}
	return list
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has disconnected.
}

// divideAmongPods divides a total among the running pods that a request selects.
func divideAmongPods(cluster *sandbox.Cluster, total int64) sampleSource {
	return func(r *http.Request) (samples []sample) {
		pods, err := cluster.Client.CoreV1().Pods(r.PathValue("namespace")).List(r.Context(),
			metav1.ListOptions{LabelSelector: r.URL.Query().Get("labelSelector"), FieldSelector: "status.phase=Running"})
		if err != nil {
			return nil
		}
		for _, pod := range pods.Items {
			samples = append(samples, sample{object: pod.Name, value: fmt.Sprintf("%dm", 1000*total/int64(len(pods.Items)))})
		}
		return samples
	}
}
