package metricsapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	groupPath          = "/apis/metrics.k8s.io/"
	acceptTable        = "application/json;as=Table;v=v1;g=meta.k8s.io"
	acceptTableV1beta1 = "application/json;as=Table;v=v1beta1;g=meta.k8s.io"
	acceptKubectl      = acceptTable + "," + acceptTableV1beta1 + ",application/json"
)

func newGetRequest(target, accept string) *http.Request {
	req := httptest.NewRequest(http.MethodGet, groupPath+target, nil)
	req.Header.Set("Accept", accept)
	return req
}

// writeCounter counts the writes of a response. k8s.io/apiserver writes a Table in one.
type writeCounter struct {
	*httptest.ResponseRecorder
	writeCount int
}

// CloseNotify is required by k8s.io/apiserver to serve a watch.
func (*writeCounter) CloseNotify() <-chan bool { return nil }

func (w *writeCounter) Write(b []byte) (int, error) {
	w.writeCount++
	return w.ResponseRecorder.Write(b)
}

var versionPattern = regexp.MustCompile(`resourceVersion"?: ?"\d+`)

// getMaskedBody returns the body without the first resourceVersion, because each list is issued a new one.
func (w *writeCounter) getMaskedBody() string {
	body := w.Body.String()
	return strings.Replace(body, versionPattern.FindString(body), "VERSION", 1)
}

func recordResponse(handler http.Handler, req *http.Request) *writeCounter {
	response := &writeCounter{ResponseRecorder: httptest.NewRecorder()}
	handler.ServeHTTP(response, req)
	return response
}

// drawUsages replaces the usage of every pod and node. Some have none, and some have a timestamp in the future.
func (r *replica) drawUsages(t *rapid.T) {
	drawOptionalUsage := func(object *inventory.Meta) *store.Usage {
		if rapid.IntRange(0, 4).Draw(t, "usageOrNone") == 4 {
			return nil
		}
		u := drawUsage(t, getKind(object))
		age := time.Duration(rapid.Int64Range(-5000, 1e7).Draw(t, "ageMilliseconds")) * time.Millisecond
		u.Object, u.Timestamp = object, inventory.NewTime(time.Now().Add(-age))
		return u
	}
	for pod := range r.inventory.Pods(inventory.Query{}) {
		pod.Usage.Store(drawOptionalUsage(&pod.Meta))
	}
	for node := range r.inventory.Nodes(inventory.Query{}) {
		node.Usage.Store(drawOptionalUsage(&node.Meta))
	}
}

func TestTableStreamingMatchesGenericTable(t *testing.T) {
	r := newReplica(t)
	r.addNodes(6)
	labelSets := []map[string]string{nil, {"app": "web"}, {"app": "web", "tier": ""}, {"app": "db", "note": "é\"\\\n<"}}
	for i := range 24 {
		pod := inventorytest.NewPod([]string{"shop", "bank"}[i%2], fmt.Sprintf("web-%02d", i), []string{"a", "b", "c"}[i%3], time.Now(), "app")
		pod.Labels = labelSets[i/4%len(labelSets)]
		r.inventory.SetPod(pod)
	}
	generic, streaming := r.newHandlers(t)
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) { // The column Age depends on the clock.
			inventorytest.AdvanceVirtualClock()
			r.drawUsages(t)
			drawChoice := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
			resource := drawChoice("resource", "pods", "nodes", "namespaces/shop/pods", "namespaces/empty/pods")
			fieldSelectors := []string{"", "metadata.name!=web-02", "metadata.name=a"}
			if resource != "nodes" {
				fieldSelectors = append(fieldSelectors, "spec.nodeName=a")
			}
			path, accept := drawChoice("version", "v1", "v1beta1")+"/"+resource, drawChoice("accept", acceptTable, acceptTableV1beta1, acceptKubectl)
			query := url.Values{
				"labelSelector": {drawChoice("labelSelector", "", "app=web", "!tier", "topology.kubernetes.io/zone!=west-1")},
				"fieldSelector": {drawChoice("fieldSelector", fieldSelectors...)},
				"limit":         {drawChoice("limit", "0", "1", "5", "500")},
			}
			for isLastPage := false; !isLastPage; {
				var table metav1.Table
				for _, includeObject := range []string{"", "None", "Metadata", "Object"} {
					query.Set("includeObject", includeObject)
					req := newGetRequest(path+"?"+query.Encode(), accept)
					actual, expected := recordResponse(streaming, req), recordResponse(generic, req)
					if err := json.Unmarshal(expected.Body.Bytes(), &table); err != nil || table.Kind != "Table" {
						t.Fatalf("%s returned %s, expected a Table", req.URL, expected.Body)
					}
					if actual.Code != expected.Code || !reflect.DeepEqual(actual.Header(), expected.Header()) || actual.getMaskedBody() != expected.getMaskedBody() {
						t.Fatalf("%s returned %d %v\n%sexpected %d %v\n%s", req.URL, actual.Code, actual.Header(), actual.Body, expected.Code, expected.Header(), expected.Body)
					}
				}
				query.Set("continue", table.Continue)
				isLastPage = table.Continue == ""
			}
		})
	})
}

func TestTableStreamingStreamsOnlyListsInCompactJSON(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		r := newReplica(t)
		r.addPods(200)
		generic, streaming := r.newHandlers(t)
		for _, test := range []struct {
			target, accept, userAgent string
			isStreamed                bool
		}{
			{target: "v1/pods", accept: acceptKubectl, isStreamed: true},
			{target: "v1beta1/pods?includeObject=Object", accept: acceptTableV1beta1, isStreamed: true},
			{target: "v1/pods", accept: "application/vnd.kubernetes.protobuf;as=Table;v=v1;g=meta.k8s.io," + acceptTable, isStreamed: true},
			{target: "v1/pods?pretty=false", accept: acceptTable, userAgent: "curl/8", isStreamed: true},
			{target: "v1/pods", accept: acceptTable, userAgent: "curl/8"},
			{target: "v1/pods?pretty=true", accept: acceptTable},
			{target: "v1/pods", accept: acceptTable + ";pretty=1"},
			{target: "v1/pods", accept: "application/yaml;as=Table;v=v1;g=meta.k8s.io"},
			{target: "v1/pods", accept: "application/json;as=Table;v=v2;g=meta.k8s.io"},
			{target: "v1/pods?limit=1", accept: acceptTable + ";q=0.5,application/json"},
			{target: "v1/pods?limit=1", accept: "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io," + acceptTable},
			{target: "v1/pods?includeObject=All", accept: acceptTable},
			{target: "v1/pods?continue=x", accept: acceptKubectl},
			{target: "v1/namespaces/shop/pods/web-00000-7d4b9c6f5d-00000", accept: acceptTable},
		} {
			req := newGetRequest(test.target, test.accept)
			req.Header.Set("User-Agent", test.userAgent)
			actual, expected := recordResponse(streaming, req), recordResponse(generic, req)
			if actual.Code != expected.Code || actual.getMaskedBody() != expected.getMaskedBody() {
				t.Errorf("%+v: the response is %d %.300s, expected %d %.300s", test, actual.Code, actual.Body, expected.Code, expected.Body)
			}
			if isStreamed := actual.writeCount > expected.writeCount; isStreamed != test.isStreamed {
				t.Errorf("%+v: the response has %d writes, and %d without WithTableStreaming", test, actual.writeCount, expected.writeCount)
			}
		}
	})
}

func TestTableStreamingLeavesWatchUnchanged(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		r := newReplica(t)
		r.addPods(3)
		_, streaming := r.newHandlers(t)
		body := recordResponse(streaming, newGetRequest("v1/pods?watch=true&timeoutSeconds=1", acceptKubectl)).Body.String()
		if strings.Count(body, `{"type":"ADDED","object":{"kind":"Table"`) != 3 {
			t.Errorf("the watch sent %s, expected a Table for each of 3 pods", body)
		}
	})
}

// BenchmarkServeList measures lists of 30,000 pods and 1,000 nodes in k8s.io/apiserver's handler, without a socket.
func BenchmarkServeList(b *testing.B) {
	r := newReplica(b)
	r.addPods(30_000)
	r.addNodes(1000)
	generic, streaming := r.newHandlers(b)
	for _, resource := range []string{"pods", "nodes"} {
		for _, variant := range []struct {
			name, accept string
			handler      http.Handler
		}{
			{"generic-table", acceptTable, generic},
			{"table", acceptTable, streaming},
			{"json", runtime.ContentTypeJSON, streaming},
			{"protobuf", runtime.ContentTypeProtobuf, streaming},
		} {
			b.Run(resource+"/"+variant.name, func(b *testing.B) {
				req := newGetRequest("v1beta1/"+resource, variant.accept)
				response := recordResponse(variant.handler, req)
				if response.Code != http.StatusOK || response.Body.Len() < 100_000 {
					b.Fatalf("the response is %d %.300s, expected a long list", response.Code, response.Body)
				}
				b.SetBytes(int64(response.Body.Len()))
				b.ReportAllocs()
				for b.Loop() {
					variant.handler.ServeHTTP(&httptest.ResponseRecorder{}, req) // A nil Body discards the response.
				}
			})
		}
	}
}
