package hpacache

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
)

// GetCheckpoint returns the data in the checkpoint of the autoscaler with key, or nil if there is none.
func (c *Client) GetCheckpoint(ctx context.Context, key Key) (*v1alpha1.CheckpointData, error) {
	var checkpoint v1alpha1.HorizontalAutoscalerCheckpoint
	err := c.horizontalAutoscalers.Get().Namespace(key.Namespace).Resource(v1alpha1.CheckpointResource).Name(key.Name).Do(ctx).Into(&checkpoint)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return &checkpoint.Data, err
}

// ApplyCheckpoint creates or replaces the checkpoint of the autoscaler with key and uid, which becomes its owner.
func (c *Client) ApplyCheckpoint(ctx context.Context, key Key, uid types.UID, data *v1alpha1.CheckpointData) error {
	apiVersion := v1alpha1.SchemeGroupVersion.String()
	encoded, err := json.Marshal(v1alpha1.HorizontalAutoscalerCheckpoint{
		TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: v1alpha1.CheckpointKind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: apiVersion, Kind: v1alpha1.Kind, Name: key.Name, UID: uid}},
		},
		Data: *data,
	})
	if err != nil {
		return err
	}
	return c.horizontalAutoscalers.Patch(types.ApplyPatchType).Namespace(key.Namespace).Resource(v1alpha1.CheckpointResource).Name(key.Name).
		Param("fieldManager", controller.FieldManager).Param("force", "true").Body(encoded).Do(ctx).Error()
}
