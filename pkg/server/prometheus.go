package server

import (
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/pastdemand"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/promhistory"
)

// prometheusProvider holds the administrator's Prometheus. Features share its client, and so its concurrency limits.
type prometheusProvider struct {
	options promquery.Options
	client  *promquery.Client
}

// getOrCreateClient requires options.IsEnabled. Only feature.register calls it, so it needs no lock.
func (p *prometheusProvider) getOrCreateClient() (_ *promquery.Client, err error) {
	if p.client == nil {
		p.client, err = promquery.New(p.options)
	}
	return p.client, err
}

// newHistoryImporter returns nil if Prometheus is not configured, or options disable the import.
func (p *prometheusProvider) newHistoryImporter(options promhistory.Options) (*promhistory.Importer, error) {
	if !p.options.IsEnabled() || !options.IsEnabled() {
		return nil, nil
	}
	client, err := p.getOrCreateClient()
	if err != nil {
		return nil, err
	}
	return promhistory.New(options, client)
}

// newPastDemandSource returns nil if Prometheus is not configured.
func (p *prometheusProvider) newPastDemandSource(series podseries.Options, c *components) (hpa.PastDemandSource, error) {
	if !p.options.IsEnabled() {
		return nil, nil
	}
	client, err := p.getOrCreateClient()
	if err != nil {
		return nil, err
	}
	return pastdemand.New(pastdemand.Config{
		Prometheus: client, NamespaceLabel: p.options.NamespaceLabel, Series: series,
		Inventory: c.inventory, Workloads: c.autoscaling.workloads, Collector: c.metricCollector,
	})
}
