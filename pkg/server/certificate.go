package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/servingcert"
)

// certificateFeature issues the serving certificate and publishes its CA to kube-apiserver.
type certificateFeature struct {
	secret   ObjectName
	hosts    []string
	lifetime time.Duration
}

func (f *certificateFeature) addFlags(sections *cliflag.NamedFlagSets) {
	flags := sections.FlagSet("serving certificate")
	flags.Var(&f.secret, servingcert.SecretFlag,
		"Issue and renew the serving certificate in this Secret, which must exist, and publish its CA to the metrics APIServices "+
			"and the vertical webhook whose "+servingcert.InjectAnnotation+" annotation names it.")
	flags.StringSliceVar(&f.hosts, "serving-certificate-hosts", nil, "The DNS names of the managed certificate. The API server expects SERVICE.NAMESPACE.svc.")
	flags.DurationVar(&f.lifetime, "serving-certificate-lifetime", 365*24*time.Hour, "How long the managed certificate is valid. It is renewed when a third of this is left.")
}

func (f *certificateFeature) buildOptions() servingcert.Options {
	return servingcert.Options{Secret: types.NamespacedName(f.secret), Hosts: f.hosts, Lifetime: f.lifetime}
}

func (f *certificateFeature) validate() []error { return f.buildOptions().Validate() }

func (f *certificateFeature) getEnablingFlag() string {
	if !f.buildOptions().IsEnabled() {
		return ""
	}
	return "--serving-certificate-secret"
}

func (*certificateFeature) configureInventory(*inventory.Options) {}

func (f *certificateFeature) register(_ context.Context, c *components) error {
	targets := []servingcert.Target{servingcert.NewAPIServiceTarget("v1beta1.metrics.k8s.io"), servingcert.NewAPIServiceTarget("v1.metrics.k8s.io")}
	for _, name := range c.apiServices {
		targets = append(targets, servingcert.NewAPIServiceTarget(name))
	}
	for _, name := range c.webhookConfigurations {
		targets = append(targets, servingcert.NewWebhookTarget(name))
	}
	getReadyDuration := func() time.Duration {
		if since := c.readySince.Load(); since != nil {
			return time.Since(*since)
		}
		return 0
	}
	rotator := servingcert.New(c.client.CoreV1(), c.dynamicClient, f.buildOptions(), getReadyDuration, targets...)
	c.tasks = append(c.tasks, rotator.Run)
	c.certificate, c.waitForCertificate = rotator, rotator.WaitUntilReady

	registerGauge := func(name, help string, value func() float64) {
		promauto.With(c.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: "plimsoll_serving_certificate_" + name, Help: help}, value)
	}
	registerGauge("expiration_timestamp_seconds", "When the serving certificate expires, in Unix seconds.", func() float64 { return float64(rotator.Expiry().Unix()) })
	registerGauge("lifetime_seconds", "How long a new certificate is valid.", f.lifetime.Seconds)
	return nil
}
