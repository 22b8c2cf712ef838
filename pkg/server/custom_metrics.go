package server

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/tools/cache"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetricsapi"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// customMetricsFeature collects the application metrics that horizontal autoscalers name.
type customMetricsFeature struct {
	options    custommetrics.Options
	service    ObjectName
	horizontal *hpa.Options
	prometheus prometheusProvider
}

func (f *customMetricsFeature) addFlags(sections *cliflag.NamedFlagSets) {
	flags := sections.FlagSet("application metrics")
	f.options.AddFlags(flags)
	flags.Var(&f.service, "custom-metrics-service", "This server's Service. A custom or external metrics APIService that points elsewhere is another server's.")
	f.prometheus.options.AddFlags(sections.FlagSet("Prometheus"))
}

func (f *customMetricsFeature) validate() []error {
	return append(f.options.Validate(), f.prometheus.options.Validate()...)
}

func (f *customMetricsFeature) getEnablingFlag() string {
	hasNoReader := f.options.Mode == custommetrics.ModeInternal && f.horizontal.Mode == hpa.ModeOff
	if f.options.Mode == custommetrics.ModeOff || hasNoReader {
		return ""
	}
	return "--custom-metrics=" + string(f.options.Mode)
}

func (*customMetricsFeature) configureInventory(options *inventory.Options) {
	options.HasPodEndpoints = true
}

func (f *customMetricsFeature) reconcilePeriod() time.Duration { return f.horizontal.SyncPeriod }

func (f *customMetricsFeature) register(ctx context.Context, c *components) (err error) {
	shared, scraper, servesAPI := c.autoscaling, podscraper.NewClient(), f.options.Mode == custommetrics.ModeAPI
	recoverer := controller.NewRecoverer("custom_metrics", shared.panicCounter)
	config := custommetrics.Config{
		Autoscalers: shared.hpas, Workloads: shared.workloads, Services: shared.client.CoreV1(), Inventory: c.inventory,
		IncludesHPAs: servesAPI || f.horizontal.Mode == hpa.ModeAll, IncludesHorizontalAutoscalers: f.horizontal.Mode != hpa.ModeOff,
		APIServices: custommetrics.NewAPIServiceWatcher(ctx, c.dynamicClient, types.NamespacedName(f.service), recoverer),
		NewEndpoint: func(namespace, url string) custommetrics.Endpoint { return scraper.NewTarget(namespace, url) },
		Recoverer:   recoverer, Metrics: custommetrics.NewMetrics(c.registry),
	}
	if f.prometheus.options.IsEnabled() {
		if config.Prometheus, err = f.prometheus.getOrCreateClient(); err != nil {
			return err
		}
	}
	collector := custommetrics.New(config)
	if c.metricCollector = collector; !servesAPI {
		c.leaderTasks = append(c.leaderTasks, collector.Run)
		return nil
	}
	c.tasks = append(c.tasks, func(ctx context.Context) {
		if cache.WaitForCacheSync(ctx.Done(), c.inventory.HasSynced) {
			collector.Run(ctx)
		}
	})
	c.apiInstallers = append(c.apiInstallers, func(server *genericapiserver.GenericAPIServer) error {
		return custommetricsapi.Install(server, collector, shared.mapper, f.options.ServesExternalAPI)
	})
	c.apiServices = append(c.apiServices, custommetrics.CustomV1beta1APIService, custommetrics.CustomV1beta2APIService)
	if f.options.ServesExternalAPI {
		c.apiServices = append(c.apiServices, custommetrics.ExternalAPIService)
	}
	return nil
}
