package hpacache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
)

const hpaResource = "horizontalpodautoscalers"

// Client is the API client for both kinds.
type Client struct{ hpas, horizontalAutoscalers rest.Interface }

// NewClient returns a Client that uses autoscalingV2 for HorizontalPodAutoscalers, and config for HorizontalAutoscalers.
func NewClient(config *rest.Config, autoscalingV2 rest.Interface) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{
		ContentType:          runtime.ContentTypeJSON,
		GroupVersion:         &v1alpha1.SchemeGroupVersion,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{hpas: autoscalingV2, horizontalAutoscalers: client}, nil
}

// NewListWatches returns the sources for New.
func (c *Client) NewListWatches() ListWatches {
	return ListWatches{
		HPAs:                  cache.NewListWatchFromClient(c.hpas, hpaResource, metav1.NamespaceAll, fields.Everything()),
		HorizontalAutoscalers: cache.NewListWatchFromClient(c.horizontalAutoscalers, v1alpha1.Resource, metav1.NamespaceAll, fields.Everything()),
	}
}

// PatchStatus replaces an autoscaler's status, provided that its metadata.uid equals uid.
func (c *Client) PatchStatus(ctx context.Context, key Key, uid types.UID, status *v1alpha1.HorizontalAutoscalerStatus) error {
	patch, err := controller.NewStatusPatch(uid, status)
	if err != nil {
		return err
	}
	client, resource := c.horizontalAutoscalers, v1alpha1.Resource
	if key.IsHPA {
		client, resource = c.hpas, hpaResource
	}
	return client.Patch(types.JSONPatchType).Namespace(key.Namespace).Resource(resource).Name(key.Name).SubResource("status").
		Param("fieldManager", controller.FieldManager).Body(patch).Do(ctx).Error()
}
