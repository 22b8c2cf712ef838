package top

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/podsummary"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

func TestViewReadsSummaryOnlyIfItIsAccurate(t *testing.T) {
	// Each source has another CPU request.
	const summaryRequest, listRequest, statusRequest = 100, 200, 300
	formatSpec := func(millicores int) string {
		return fmt.Sprintf(`"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"%dm"}}}]}`, millicores)
	}
	formatSummary := func(totalCount int, members string) string {
		return fmt.Sprintf(`{"totalCount":%d,"groups":[{"template":{"metadata":{"namespace":"default"},%s},"members":[%s]}]}`, totalCount, formatSpec(summaryRequest), members)
	}
	const member, resizingMember = `{"name":"web","node":"a"}`, `{"name":"web","node":"a","resizing":true}`
	for name, testCase := range map[string]struct {
		podCount int
		summary  string
		options  Options
		expected int64
	}{
		"large cluster":         {2000, formatSummary(2000, member), Options{}, summaryRequest},
		"a few pods behind":     {2000, formatSummary(1980, member), Options{}, summaryRequest},
		"stale server":          {2000, formatSummary(1979, member), Options{}, listRequest},
		"one page":              {1000, formatSummary(1000, member), Options{}, listRequest},
		"another server":        {2000, `{"items":[]}`, Options{}, listRequest},
		"truncated response":    {2000, strings.TrimSuffix(formatSummary(2000, member), "]}"), Options{}, listRequest},
		"field selector":        {2000, formatSummary(2000, member), Options{FieldSelector: "spec.nodeName=a"}, listRequest},
		"resizing pod":          {2000, formatSummary(2000, resizingMember), Options{}, statusRequest},
		"resizing pod was gone": {2000, formatSummary(2000, member+`,{"name":"gone","node":"a","resizing":true}`), Options{}, listRequest},
		"many resizing pods":    {2000, formatSummary(2000, strings.Repeat(resizingMember+",", maxResizingPods)+resizingMember), Options{}, listRequest},
	} {
		client := clustertest.NewClient(t, clustertest.Responses{
			"/api/v1/pods": clustertest.NewObject(fmt.Sprintf(`{"metadata":{"remainingItemCount":%d},"items":[{"metadata":{"namespace":"default","name":"web"},%s}]}`,
				testCase.podCount-1, formatSpec(listRequest))),
			"/api/v1/namespaces/default/pods/web": clustertest.NewObject(fmt.Sprintf(`{%s,"status":{"containerStatuses":[{"name":"app","resources":{"requests":{"cpu":"%dm"}}}]}}`,
				formatSpec(summaryRequest), statusRequest)),
			"/apis/metrics.k8s.io/v1beta1/pods": clustertest.NewDynamic(func(r *http.Request) string {
				if r.Header.Get("Accept") == podsummary.MediaType {
					return testCase.summary
				}
				return `{"items":[]}`
			}),
		})
		testCase.options.Subject = Pods
		v := newView(client, testCase.options)
		if err := v.start(t.Context()); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if actual := v.pods[objectKey{Namespace: "default", Name: "web"}].resources.request[resources.CPU]; actual != testCase.expected {
			t.Errorf("%s: CPU request = %dm, expected %dm", name, actual, testCase.expected)
		}
	}
}
