package traffic

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// NewPodListRequest returns a request that lists the pod metrics of namespace, and fails if it lists fewer than 99% of
// expectedPodCount. It never retries, because a retry would hide a failure.
func NewPodListRequest(client kubernetes.Interface, namespace string, expectedPodCount int) func(context.Context) error {
	return func(ctx context.Context) error {
		body, err := client.Discovery().RESTClient().Get().MaxRetries(0).
			AbsPath("/apis/metrics.k8s.io/v1beta1/namespaces", namespace, "pods").DoRaw(ctx)
		if err != nil {
			return fmt.Errorf("%w: %s", err, body)
		}
		var list metav1.PartialObjectMetadataList
		if err := json.Unmarshal(body, &list); err != nil {
			return err
		}
		if len(list.Items)*100 < expectedPodCount*99 {
			return fmt.Errorf("only %d of %d pods are listed", len(list.Items), expectedPodCount)
		}
		return nil
	}
}
