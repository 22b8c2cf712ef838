package top

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

// maxResizingPods limits the pods that are read one by one. With more, a list is faster.
const maxResizingPods = 100

// newPodCache returns the cache of the active pods that options select. Where it can, it reads the server's summary
// instead of whole pods. A summary has no resource version to watch from, and supports no field selector.
func (v *view) newPodCache(c *cluster.Client, namespace string, options metav1.ListOptions, transform func(*corev1.Pod) podRecord) *resourceCache {
	cache := newResourceCache(&v.state, "pods", c.Core.CoreV1().Pods(namespace), options, transform, &v.pods)
	if v.options.Watch || options.FieldSelector != activePodSelector {
		return cache
	}
	listWholePods := cache.list
	cache.list = func(ctx context.Context) (string, error) {
		records, isAvailable := fetchSummarizedPods(ctx, c, namespace, options.LabelSelector, transform)
		if !isAvailable {
			return listWholePods(ctx)
		}
		v.state.update(func() { v.pods = records })
		return "", nil
	}
	return cache
}

func fetchSummarizedPods(ctx context.Context, c *cluster.Client, namespace, labelSelector string, transform func(*corev1.Pod) podRecord) (map[objectKey]podRecord, bool) {
	groups, isAvailable := c.FetchPodSummary(ctx, namespace, labelSelector)
	if !isAvailable {
		return nil, false
	}
	records := map[objectKey]podRecord{}
	var resizingKeys []objectKey
	for i := range groups {
		template := &groups[i].Template
		if template.Status.Phase == corev1.PodSucceeded || template.Status.Phase == corev1.PodFailed {
			continue
		}
		record := transform(template)
		for _, member := range groups[i].Members {
			key := objectKey{Namespace: template.Namespace, Name: member.Name}
			record.node = member.Node
			records[key] = record
			// A pod that no kubelet has started has only the resources of its spec.
			if member.MayBeResizing && member.Node != "" {
				resizingKeys = append(resizingKeys, key)
			}
		}
	}
	if len(resizingKeys) > maxResizingPods {
		return nil, false
	}
	for _, key := range resizingKeys {
		pod, err := c.Core.CoreV1().Pods(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil {
			return nil, false
		}
		records[key] = transform(pod)
	}
	return records, true
}
