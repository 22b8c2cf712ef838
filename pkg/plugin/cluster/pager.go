package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// pageSize limits a page of typical pods to about 7 MB.
const pageSize = 1000

// ForEachItem calls list with pagination and passes each item to handleItem, so the full list is never in memory. It
// returns the list's resource version.
func ForEachItem[O, L runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error),
	options metav1.ListOptions, handleItem func(O),
) (resourceVersion string, err error) {
	listPager := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if err == nil && options.Continue == "" {
			resourceVersion = any(page).(metav1.ListInterface).GetResourceVersion()
		}
		return page, err
	})
	listPager.PageSize, listPager.PageBufferSize = pageSize, 1
	if err := listPager.EachListItem(ctx, options, func(object runtime.Object) error {
		handleItem(object.(O))
		return nil
	}); err != nil {
		return "", err
	}
	return resourceVersion, nil
}
