package server

import (
	"errors"
	"net/http"
	"time"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"

	"github.com/plimsoll-k8s/plimsoll/pkg/availability"
)

// requestHeaderCATimeout is how long readiness waits for the CA of kube-apiserver's client certificate.
const requestHeaderCATimeout = 30 * time.Second

// addHealthChecks adds the checks under the names that kubernetes-sigs/metrics-server gives them,
// since probes may exclude them by name.
func addHealthChecks(config *genericapiserver.Config, c *components) {
	newCheck := func(name string, run func() error) healthz.HealthChecker {
		return healthz.NamedCheck(name, func(*http.Request) error { return run() })
	}
	startTime := time.Now()
	checkSynced := func() error {
		if !c.inventory.HasSynced() {
			return errors.New("nodes and pods have not been listed yet")
		}
		return nil
	}
	checkReadiness := func() error {
		if c.readySince.Load() == nil {
			return errors.New("too few nodes and pods have usage, or another replica reaches more kubelets; see the log for details")
		}
		return nil
	}
	// The CA is read from a ConfigMap once serving has begun. Until then, kube-apiserver's requests are anonymous.
	checkRequestHeaderCA := func() error {
		proxy := config.Authentication.RequestHeaderConfig
		if proxy != nil && len(proxy.CAContentProvider.CurrentCABundleContent()) == 0 && time.Since(startTime) < requestHeaderCATimeout {
			return errors.New("the CA of kube-apiserver's client certificate has not been loaded yet")
		}
		return nil
	}
	config.AddReadyzChecks(newCheck("request-header-ca", checkRequestHeaderCA))
	config.AddHealthChecks(newCheck("metadata-informer-sync", checkSynced))
	config.AddLivezChecks(newCheck("metric-collection-timely", c.scraper.CheckLiveness))
	config.AddReadyzChecks(newCheck("metric-informer-sync", checkSynced), newCheck("metric-storage-ready", checkReadiness))
	config.AddReadyzChecks(c.readinessChecks...)
}

// addAvailabilityMonitor adds the task that keeps readySince current, whether or not anything calls /readyz.
func (c *components) addAvailabilityMonitor(lease ObjectName) error {
	prober, err := availability.NewProber(c.restConfig)
	if err != nil {
		return err
	}
	c.availability = availability.NewMonitor(availability.Config{
		Store: c.store, HasSynced: c.inventory.HasSynced, Prober: prober, Lease: lease.String(),
		OnReadinessChange: func(isReady bool) {
			if isReady {
				c.readySince.Store(new(time.Now()))
			} else {
				c.readySince.Store(nil)
			}
		},
	})
	c.tasks = append(c.tasks, c.availability.Run)
	return nil
}
