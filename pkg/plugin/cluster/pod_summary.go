package cluster

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/podsummary"
)

// FetchPodSummary returns the pods that match labelSelector, as Plimsoll's server holds them. It returns false if the
// caller must list the pods itself, which also reports any error:
//   - the pods fit in one page;
//   - the server is not Plimsoll, or a request fails, as it does while the server's watch is stalled;
//   - the server's pod count differs from kube-apiserver's by over 1%, so its watch may lag.
func (c *Client) FetchPodSummary(ctx context.Context, namespace, labelSelector string) ([]podsummary.Group, bool) {
	firstPod, err := c.Core.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || firstPod.RemainingItemCount == nil || *firstPod.RemainingItemCount < pageSize {
		return nil, false
	}
	body, err := c.Metrics.RESTClient().Get().NamespaceIfScoped(namespace, namespace != "").Resource("pods").
		Param("labelSelector", labelSelector).SetHeader("Accept", podsummary.MediaType).MaxRetries(0).DoRaw(ctx)
	var list podsummary.List
	if err != nil || json.Unmarshal(body, &list) != nil {
		return nil, false
	}
	// A server that ignores the Accept header has a TotalCount of zero.
	expectedCount := len(firstPod.Items) + int(*firstPod.RemainingItemCount)
	return list.Groups, 100*max(list.TotalCount-expectedCount, expectedCount-list.TotalCount) <= expectedCount
}
