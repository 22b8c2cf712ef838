package server

import (
	"context"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/server/healthz"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/promhistory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
)

// verticalWebhookConfiguration is the name of the chart's MutatingWebhookConfiguration.
const verticalWebhookConfiguration = "metrics-server-vertical"

// verticalFeature runs vertical autoscalers.
type verticalFeature struct {
	options     vpa.Options
	history     promhistory.Options
	prometheus  *prometheusProvider
	metricsFlag autoscalerMetricsFlag
}

func (v *verticalFeature) addFlags(sections *cliflag.NamedFlagSets) {
	v.options.AddFlags(sections.FlagSet("vertical autoscaling"))
	v.history.AddFlags(sections.FlagSet("vertical autoscaling"))
	v.metricsFlag.addTo(sections)
}

func (v *verticalFeature) validate() []error {
	return append(v.options.Validate(), v.history.Validate()...)
}

func (v *verticalFeature) getEnablingFlag() string {
	if v.options.Mode == vpa.ModeOff {
		return ""
	}
	return "--vertical-autoscaling=" + string(v.options.Mode)
}

func (*verticalFeature) configureInventory(inventoryOptions *inventory.Options) {
	enableVerticalExtensions(inventoryOptions)
}

func (v *verticalFeature) reconcilePeriod() time.Duration { return v.options.Interval }

func (v *verticalFeature) register(ctx context.Context, c *components) error {
	history, err := v.prometheus.newHistoryImporter(v.history)
	if err != nil {
		return err
	}
	evictionLimiter := updater.NewEvictionLimiter(v.options.EvictionRateLimit, v.options.EvictionRateBurst, v.options.Interval)
	autoscaler := vpa.New(vpa.Config{
		Options:       v.options,
		Client:        c.client,
		DynamicClient: c.dynamicClient,
		Updater:       updater.New(c.client.CoreV1().RESTClient()).WithEvictionLimiter(evictionLimiter),
		HPAs:          c.autoscaling.hpas,
		Workloads:     c.autoscaling.workloads,
		Inventory:     c.inventory,
		Usage:         c.store,
		Events:        controller.NewEventRecorder(ctx, c.client.CoreV1(), "plimsoll-vertical-autoscaler"),
		Recoverer:     controller.NewRecoverer("vertical", c.autoscaling.panicCounter),
		Registerer:    c.registry,
		History:       history,
		// The chart sets POD_UID. The hostname cannot identify the pod: with hostNetwork it is the node's.
		PodUID: types.UID(os.Getenv("POD_UID")),
	})
	c.tasks = append(c.tasks, autoscaler.Run)
	c.leaderTasks = append(c.leaderTasks, autoscaler.RunAsLeader, autoscaler.RunAutoVPA)
	if v.options.Mode == vpa.ModeApply {
		authenticator := admission.NewAuthenticator(c.client, verticalWebhookConfiguration, autoscaler.BuildWebhookHandlers())
		c.tasks = append(c.tasks, authenticator.Run)
		c.autoscaling.resizePlanner = autoscaler
		c.unauthenticatedHandlers[admission.PathPrefix] = authenticator
		c.readinessChecks = append(c.readinessChecks, healthz.NamedCheck("vertical-webhook-ready", autoscaler.CheckReadiness))
		c.webhookConfigurations = append(c.webhookConfigurations, verticalWebhookConfiguration)
	}
	return v.metricsFlag.registerIfEnabled(c.registry, autoscaler.NewAutoscalerCollector())
}
