package server

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/plimsoll-k8s/plimsoll/pkg/availability"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/pastdemand"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/scraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/promhistory"
)

// feature is an optional component that a flag enables. Every feature writes to the cluster.
type feature interface {
	addFlags(*cliflag.NamedFlagSets)
	validate() []error
	// getEnablingFlag returns the flag that enables the feature. If it is empty, the methods below are not called.
	getEnablingFlag() string
	// configureInventory adds the pod and node fields that the feature reads to the inventory's options.
	configureInventory(*inventory.Options)
	// register builds the feature and adds it to the components, before any task has started.
	// The context is canceled when serving stops.
	register(context.Context, *components) error
}

// autoscalerFeature is a feature that uses components.autoscaling.
type autoscalerFeature interface {
	// reconcilePeriod is the maximum age of a cached /scale response that the autoscaler accepts.
	reconcilePeriod() time.Duration
}

// newFeatures returns the features in registration order.
func newFeatures() []feature {
	horizontal := &horizontalFeature{options: hpa.DefaultOptions()}
	customMetrics := &customMetricsFeature{service: ObjectName{Namespace: "kube-system", Name: "metrics-server"}, horizontal: &horizontal.options}
	vertical := &verticalFeature{options: vpa.DefaultOptions(), history: promhistory.DefaultOptions(), prometheus: &customMetrics.prometheus}
	horizontal.prometheus, horizontal.series = &customMetrics.prometheus, &vertical.history.Series
	return []feature{
		&namespacesFeature{verticalFilter: &vertical.options.Namespaces, autoscalers: []feature{customMetrics, horizontal, vertical}},
		customMetrics,
		horizontal,
		vertical,
		&certificateFeature{}, // Last, because it reads apiServices and webhookConfigurations.
	}
}

// components holds the dependencies that features use, and the tasks and handlers that they add.
type components struct {
	restConfig *rest.Config
	client     kubernetes.Interface
	// dynamicClient is nil unless a feature is enabled.
	dynamicClient dynamic.Interface
	// autoscaling is nil unless an autoscaler is enabled.
	autoscaling *autoscalingClients

	inventory *inventory.Inventory
	store     *store.Store
	scraper   *scraper.Scraper
	registry  prometheus.Registerer

	// metricCollector is nil unless custom metrics are enabled.
	metricCollector interface {
		hpa.MetricCollector
		pastdemand.MetricDescriber
	}

	availability *availability.Monitor
	// readySince is when the replica last became ready, or nil while it is not ready.
	readySince atomic.Pointer[time.Time]

	// tasks run on every replica, until serving stops.
	tasks []func(context.Context)
	// leaderTasks run during each leadership, after the inventory has synced. They must return when
	// their context is canceled, because the Lease is released only then.
	leaderTasks []func(context.Context)
	// unauthenticatedHandlers are served by path prefix, without delegated authentication or authorization.
	unauthenticatedHandlers map[string]http.Handler
	// readinessChecks holds additional checks for /readyz.
	readinessChecks []healthz.HealthChecker
	// certificate, if set, replaces the serving certificate set by flags. Serving starts
	// when waitForCertificate returns, which is called after the tasks have started.
	certificate        dynamiccertificates.CertKeyContentProvider
	waitForCertificate func(context.Context) error
	// apiInstallers add API groups beside metrics.k8s.io, and apiServices names their APIServices.
	apiInstallers []func(*genericapiserver.GenericAPIServer) error
	apiServices   []string
	// webhookConfigurations names the MutatingWebhookConfigurations that must trust the certificate.
	webhookConfigurations []string
}
