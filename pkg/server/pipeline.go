package server

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/kubelet"
	"github.com/plimsoll-k8s/plimsoll/pkg/scraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
)

// buildScrapePipeline builds the inventory, the store and the scraper.
func (c *components) buildScrapePipeline(ctx context.Context, o *Options, inventoryOptions inventory.Options, writeFlag string) error {
	kubeletClient, err := c.newKubeletClient(ctx, &o.Kubelet, writeFlag)
	if err != nil {
		return err
	}
	c.inventory = inventory.New(inventoryOptions)
	watchClient, err := c.inventory.NewClient(c.restConfig)
	if err != nil {
		return err
	}
	c.store = store.New(c.inventory, o.Resolution)
	scraperConfig := scraper.Config{Resolution: o.Resolution, ExtraScrapes: o.Kubelet.ExtraScrapes, HasSynced: c.inventory.HasSynced}
	c.scraper = scraper.New(scraperConfig, c.inventory, c.store, func() scraper.Target { return kubeletClient.NewTarget() }, c.registry)
	c.tasks = append(c.tasks, c.scraper.Run, func(ctx context.Context) { c.inventory.Run(ctx, watchClient) })
	return nil
}

// enableVerticalExtensions makes the inventory cache the fields that vertical autoscaling reads.
func enableVerticalExtensions(options *inventory.Options) {
	options.NewPodExtension, options.NewNodeExtension = podinfo.NewPod, podinfo.NewNode
	options.PodExtensionFields = podinfo.PodFields
}

func (c *components) newKubeletClient(ctx context.Context, o *KubeletOptions, writeFlag string) (*kubelet.Client, error) {
	config, err := o.buildClientConfig(c.restConfig, writeFlag)
	if err != nil {
		return nil, err
	}
	if config.PlainHTTP || config.REST.Insecure {
		klog.FromContext(ctx).Info("Kubelet certificate verification is disabled by a flag or the kubeconfig: anyone on the network can impersonate a kubelet")
	}
	if o.Account.Name != "" && !config.PlainHTTP {
		token := kubelet.NewServiceAccountToken(c.client.CoreV1().ServiceAccounts(o.Account.Namespace), o.Account.Name)
		config.Token, c.tasks = token, append(c.tasks, token.Run)
	}
	return kubelet.NewClient(config)
}
