package e2e

import (
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/metrics/pkg/client/clientset/versioned"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

func listPodNames(list *metricsv1beta1.PodMetricsList) []string {
	var names []string
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	return names
}

func TestListAppliesSelectors(t *testing.T) {
	f := newParallelFixture(t)
	first, second := f.AddNode(fleet.NodeSpec{}), f.AddNode(fleet.NodeSpec{})
	f.addServedPods(first, "c", "a")
	f.addServedPods(second, "b")
	allNamespaces := versioned.NewForConfigOrDie(f.Cluster.Config).MetricsV1beta1().PodMetricses("")
	inNamespace := "metadata.namespace=" + f.Namespace

	for _, test := range []struct {
		labels, fields string
		expected       []string
	}{
		{"", inNamespace, []string{"a", "b", "c"}},
		{f.labelSelector(), "", []string{"a", "b", "c"}},
		{"app in (c,a)", inNamespace, []string{"a", "c"}},
		{"app!=a", inNamespace, []string{"b", "c"}},
		{"app,!absent", inNamespace, []string{"a", "b", "c"}},
		{"app=absent", inNamespace, nil},
		{f.labelSelector(), "metadata.name=b", []string{"b"}},
		{f.labelSelector(), "metadata.namespace!=" + f.Namespace, nil},
		{"", "spec.nodeName=" + first.Name, []string{"a", "c"}},
		{"", inNamespace + ",spec.nodeName!=" + first.Name, []string{"b"}},
	} {
		list, err := allNamespaces.List(t.Context(), metav1.ListOptions{LabelSelector: test.labels, FieldSelector: test.fields})
		f.RequireNoError(err)
		if actual := listPodNames(list); !slices.Equal(actual, test.expected) {
			t.Errorf("labels %q, fields %q: actual %v, expected %v", test.labels, test.fields, actual, test.expected)
		}
	}

	f.WaitUntil(f.api.matchesNodeUsage(first))
	f.WaitUntil(f.api.matchesNodeUsage(second))
	nodes, err := f.api.nodes.List(t.Context(), metav1.ListOptions{LabelSelector: f.labelSelector(), FieldSelector: "metadata.name!=" + first.Name})
	f.RequireNoError(err)
	if len(nodes.Items) != 1 || nodes.Items[0].Labels[corev1.LabelHostname] != second.Name {
		t.Errorf("actual %v, expected only %s with its labels", nodes.Items, second.Name)
	}
}

func TestInvalidQueryReturns400WithCause(t *testing.T) {
	f := newParallelFixture(t)
	for _, test := range []struct{ resource, parameter, value, message string }{
		{"pods", "fieldSelector", "status.phase=Running", "status.phase"},
		{"nodes", "fieldSelector", "spec.nodeName=a", "spec.nodeName"},
		{"pods", "labelSelector", "app in (", "unable to parse"},
		{"pods", "continue", "garbage", "continue"},
		{"nodes", "continue", "%%%", "continue"},
	} {
		err := f.api.rest.Get().Resource(test.resource).Param(test.parameter, test.value).Do(t.Context()).Error()
		if !apierrors.IsBadRequest(err) {
			t.Errorf("%+v: actual %v, expected a 400", test, err)
			continue
		}
		f.AssertContains(err.Error(), test.message)
	}
}

func TestPaginationContinuesOnAnotherReplica(t *testing.T) {
	f := newParallelFixture(t)
	expected := []string{"a", "b", "c", "d", "e"}
	f.addServedPods(f.AddNode(fleet.NodeSpec{}), expected...)
	replicas := []metricsClient{f.api, f.newMetricsClient(f.startReplica().Config())}
	for _, name := range expected {
		f.WaitUntil(replicas[1].hasPodUsage(name, "300m", ""))
	}

	var pages [][]string
	for options := (metav1.ListOptions{Limit: 2}); len(pages) == 0 || options.Continue != ""; {
		page, err := replicas[len(pages)%2].pods.List(t.Context(), options)
		f.RequireNoError(err)
		pages, options.Continue = append(pages, listPodNames(page)), page.Continue
	}
	if !slices.EqualFunc(pages, slices.Collect(slices.Chunk(expected, 2)), slices.Equal) {
		t.Errorf("actual pages %v, expected %v in pages of 2", pages, expected)
	}
}

func TestListSupportsAllEncodings(t *testing.T) {
	f := newParallelFixture(t)
	f.addServedPods(f.AddNode(fleet.NodeSpec{}), "web")

	for _, mediaType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeYAML, runtime.ContentTypeProtobuf} {
		var list metricsv1beta1.PodMetricsList
		var contentType string
		f.RequireNoError(f.api.rest.Get().Namespace(f.Namespace).Resource("pods").SetHeader("Accept", mediaType).
			Do(t.Context()).ContentType(&contentType).Into(&list))
		if contentType != mediaType || len(list.Items) != 1 {
			t.Fatalf("requested %s, actual %d pods in %s", mediaType, len(list.Items), contentType)
		}
		f.RequireNoError(checkUsage(mediaType, sumUsage(&list.Items[0]), sandbox.NewResourceList("300m", "96Mi")))
	}

	config := rest.CopyConfig(f.Cluster.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	v1, err := versioned.NewForConfigOrDie(config).MetricsV1().PodMetricses(f.Namespace).List(t.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	if len(v1.Items) != 1 || len(v1.Items[0].Containers) != 2 {
		t.Errorf("v1 in protobuf: actual %v", v1.Items)
	}

	partial, err := metadata.NewForConfigOrDie(f.Cluster.Config).Resource(metricsv1beta1.SchemeGroupVersion.WithResource("pods")).
		Namespace(f.Namespace).List(t.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	if len(partial.Items) != 1 || partial.Items[0].Labels["app"] != "web" {
		t.Errorf("metadata only: actual %v", partial.Items)
	}
}

func TestMissingUsageReturns404WithCause(t *testing.T) {
	f := newParallelFixture(t)
	healthy, forbidden, stale := f.AddNode(fleet.NodeSpec{}), f.AddNode(fleet.NodeSpec{MetricsPath: "/custom-path"}), f.AddNode(fleet.NodeSpec{MetricsPath: "/custom-path"})
	forbidden.SetFault(fleet.Fail(http.StatusForbidden))
	stale.SetFault(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = w.Write([]byte("node_cpu_usage_seconds_total 50 1700000000000\nnode_memory_working_set_bytes 1000 1700000000000\n"))
	})
	f.addPod("pending", healthy, withAnnotation(fleet.ManualStatus, "true"))
	f.addPod("unscraped", forbidden)

	f.WaitUntil(f.api.isPodMissing("absent", `"absent" not found`))
	f.WaitUntil(f.api.isPodMissing("pending", "not running"))
	f.WaitUntil(f.api.isPodMissing("unscraped", "cannot be scraped"))
	f.WaitUntil(f.api.isNodeMissing(forbidden, "403"))
	f.WaitUntil(f.api.isNodeMissing(stale, "second sample"))
}
