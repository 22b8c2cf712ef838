package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/server/leader"
	"github.com/plimsoll-k8s/plimsoll/pkg/version"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// clientQPS and clientBurst limit components.client and components.dynamicClient, each separately. They
// allow the statuses of 5,000 VerticalPodAutoscalers to be written in 30 s.
const clientQPS, clientBurst = 200, 400

// loadRESTConfig returns the in-cluster configuration if kubeconfig is empty.
func loadRESTConfig(kubeconfig string) (config *rest.Config, err error) {
	if kubeconfig == "" {
		config, err = rest.InClusterConfig()
	} else {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
	}
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("not running in a pod: set --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("loading the API server's address and credentials: %w", err)
	}
	return config, nil
}

// buildClients loads restConfig and builds client, and dynamicClient if hasFeatures is true.
func (c *components) buildClients(kubeconfig string, hasFeatures bool) (err error) {
	if c.restConfig, err = loadRESTConfig(kubeconfig); err != nil {
		return err
	}
	// The API server derives the default field manager from the part before the slash.
	c.restConfig.UserAgent = controller.FieldManager + "/" + version.String()
	if hasFeatures {
		c.restConfig.Wrap(leader.GuardWrites)
	}
	config := rest.CopyConfig(c.restConfig)
	config.QPS, config.Burst = clientQPS, clientBurst
	if c.client, err = newProtobufClient(config); err == nil && hasFeatures {
		c.dynamicClient, err = dynamic.NewForConfig(config)
	}
	return err
}

func newProtobufClient(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	return kubernetes.NewForConfig(config)
}

// autoscalingClients holds the clients and caches that both autoscalers share. No cache starts a watch
// before its first use.
//
// These clients have no rate limit: worker counts bound their concurrency. The horizontal autoscaler uses
// no other API client, so it never queues behind the vertical autoscaler's rate-limited writes, nor delays them.
type autoscalingClients struct {
	client       kubernetes.Interface
	mapper       *restmapper.DeferredDiscoveryRESTMapper
	hpaClient    *hpacache.Client
	hpas         *hpacache.Cache
	workloads    *workload.Resolver
	panicCounter *prometheus.CounterVec
	// resizePlanner is nil unless vertical autoscaling updates pods.
	resizePlanner hpa.ResizePlanner
}

// newAutoscalingClients builds the shared clients and caches. Their watches stop when ctx is canceled.
func newAutoscalingClients(ctx context.Context, config *rest.Config, scaleTTL time.Duration, registerer prometheus.Registerer) (*autoscalingClients, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	client, err := newProtobufClient(config)
	if err != nil {
		return nil, err
	}
	hpaClient, err := hpacache.NewClient(config, client.AutoscalingV2().RESTClient())
	if err != nil {
		return nil, err
	}
	discovery := memory.NewMemCacheClient(client.Discovery())
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(discovery)
	scales, err := scale.NewForConfig(config, mapper, dynamic.LegacyAPIPathResolverFunc, scale.NewDiscoveryScaleKindResolver(discovery))
	if err != nil {
		return nil, err
	}
	panicCounter := controller.NewPanicCounter(registerer)
	recoverer := controller.NewRecoverer("cache", panicCounter)
	return &autoscalingClients{
		client: client, mapper: mapper, hpaClient: hpaClient, panicCounter: panicCounter,
		hpas:      hpacache.New(ctx, hpaClient.NewListWatches(), recoverer),
		workloads: workload.NewResolver(ctx, workload.Config{Client: client, Scales: scales, Mapper: mapper, ScaleTTL: scaleTTL, Recoverer: recoverer}),
	}, nil
}

// newElection returns the election that runs leaderTasks. The Lease has a client of its own, so that
// renewals never queue behind other requests.
func (c *components) newElection(lease ObjectName) (*leader.Election, error) {
	config := rest.CopyConfig(c.restConfig)
	config.Timeout = leader.RequestTimeout
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	lock, err := leader.NewLeaseLock(client, types.NamespacedName(lease), c.availability.RecordLeaseAccess)
	if err != nil {
		return nil, err
	}
	return &leader.Election{Lock: lock, CanLead: c.availability.CanLead, Tasks: c.leaderTasks}, nil
}
