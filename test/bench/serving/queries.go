package serving

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

const (
	metricsAPIPath = "/apis/metrics.k8s.io/v1beta1"
	allPodsPath    = metricsAPIPath + "/pods"
	allNodesPath   = metricsAPIPath + "/nodes"

	acceptTable = "application/json;as=Table;v=v1;g=meta.k8s.io"
	pageSize    = 500
)

// query is one kind of request.
type query struct {
	name string
	// profileName is the base name of the query's profiles, or empty for none.
	profileName string
	// send sends the nth request of this kind.
	send func(ctx context.Context, n int) error
	// timeTarget and cpuTarget are the targets in a large cluster. A non-zero target makes the metric a headline.
	timeTarget, cpuTarget report.Ratio
}

func (r *serverRun) listQueries(ctx context.Context) ([]query, error) {
	headlines := []query{
		r.newHPAQuery(),
		{name: "List all pods, protobuf", profileName: "pods-protobuf", send: newFixedSender(r.directClient, harness.Request{Path: allPodsPath}), timeTarget: report.NewUnitFraction(10)},
		{name: "List all pods, JSON", profileName: "pods-json", send: newFixedSender(r.directClient, harness.Request{Path: allPodsPath, Accept: runtime.ContentTypeJSON}), timeTarget: report.NewUnitFraction(10)},
		{name: "All pods as a Table", profileName: "table", send: newFixedSender(r.directClient, harness.Request{Path: allPodsPath, Accept: acceptTable}), timeTarget: report.NewUnitFraction(5)},
		{name: "List all nodes", profileName: "nodes", send: newFixedSender(r.directClient, harness.Request{Path: allNodesPath}), timeTarget: report.NewUnitFraction(6)},
	}
	if r.env.benchCase.suite != fullSuite {
		return headlines, nil
	}
	middlePagePath, err := r.findMiddlePagePath(ctx)
	namespacePath := buildNamespacePodsPath(r.env.benchCase.shape.GetAppName(0).Namespace)
	queries := slices.Concat(headlines, []query{
		{name: "Get a pod by name", profileName: "get", send: newIndexedSender(r.directClient, func(n int) string { return r.buildPodPath(n % r.env.benchCase.shape.PodCount()) })},
		{name: "`app in (a,b,c)` in a namespace", send: newFixedSender(r.directClient, newSelectorRequest(namespacePath, "app in (service-0,service-1,service-2)"))},
		{name: "`app in (a,b,c)` in all namespaces", send: newFixedSender(r.directClient, newSelectorRequest(allPodsPath, "app in (service-0,service-1,service-2)"))},
		{name: "`app notin (a,b)` in a namespace", profileName: "negative", send: newFixedSender(r.directClient, newSelectorRequest(namespacePath, "app notin (service-0,service-1)"))},
		{name: "`!app` in all namespaces, matching none", send: newFixedSender(r.directClient, newSelectorRequest(allPodsPath, "!app"))},
		{name: "First page of 500 pods", send: newFixedSender(r.directClient, harness.Request{Path: buildPagePath(pageSize, "")})},
		{name: "Middle page of 500 pods", profileName: "page", send: newFixedSender(r.directClient, harness.Request{Path: middlePagePath})},
		{name: "All pods, JSON with gzip", profileName: "gzip", send: newFixedSender(r.directClient, harness.Request{Path: allPodsPath, Accept: runtime.ContentTypeJSON, AcceptsGzip: true})},
		{name: "Its own `/metrics`", profileName: "metrics", send: newFixedSender(r.directClient, harness.Request{Path: "/metrics", Accept: "text/plain", AcceptsGzip: true})},
	})
	if r.variant == report.Plimsoll {
		queries = append(queries,
			query{name: "An HPA's query through kube-apiserver", send: newIndexedSender(r.aggregatedClient, r.buildAppPath)},
			query{name: "All pods through kube-apiserver", send: newFixedSender(r.aggregatedClient, harness.Request{Path: allPodsPath})})
	}
	return queries, err
}

func (r *serverRun) newHPAQuery() query {
	return query{name: "An HPA's query", profileName: "hpa-query", send: newIndexedSender(r.hpaClient, r.buildAppPath), cpuTarget: report.NewUnitFraction(5)}
}

func newFixedSender(client harness.Client, request harness.Request) func(context.Context, int) error {
	return func(ctx context.Context, _ int) error { return client.Drain(ctx, request) }
}

func newIndexedSender(client harness.Client, buildPath func(n int) string) func(context.Context, int) error {
	return func(ctx context.Context, n int) error { return client.Drain(ctx, harness.Request{Path: buildPath(n)}) }
}

func buildNamespacePodsPath(namespace string) string {
	return metricsAPIPath + "/namespaces/" + namespace + "/pods"
}

func (r *serverRun) buildPodPath(i int) string {
	name := r.env.getPodName(i)
	return buildNamespacePodsPath(name.Namespace) + "/" + name.Name
}

// buildAppPath returns the nth query of a round-robin over all apps, as the upstream HPA controller sends them.
func (r *serverRun) buildAppPath(n int) string {
	app := r.env.benchCase.shape.GetAppName(n % r.env.benchCase.shape.AppCount())
	return newSelectorRequest(buildNamespacePodsPath(app.Namespace), "app="+app.Name).Path
}

func newSelectorRequest(path, selector string) harness.Request {
	return harness.Request{Path: path + "?labelSelector=" + url.QueryEscape(selector)}
}

func buildPagePath(limit int, token string) string {
	return fmt.Sprintf("%s?limit=%d&continue=%s", allPodsPath, limit, url.QueryEscape(token))
}

// findMiddlePagePath returns the path of the page that starts at half of the pods. A server without pagination
// responds to it with all pods.
func (r *serverRun) findMiddlePagePath(ctx context.Context) (string, error) {
	var firstHalf v1beta1.PodMetricsList
	err := r.fetchObject(ctx, harness.Request{Path: buildPagePath(r.env.benchCase.shape.PodCount()/2, "")}, &firstHalf)
	return buildPagePath(pageSize, firstHalf.Continue), err
}
