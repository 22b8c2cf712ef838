package recommend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// snapshot holds the objects from which a report is built.
type snapshot struct {
	workloads            []workload
	vertical, horizontal map[workloadKey][]cluster.Autoscaler
	// bases is keyed by the name of the VerticalPodAutoscaler.
	bases       map[types.NamespacedName][]v1alpha1.RecommendationBasis
	limitRanges map[string]sizing.LimitRanges
	// quotaHeadroom is keyed by namespace. buildReport consumes it.
	quotaHeadroom map[string][]quotaHeadroom
	// isHorizontalUnknown is set if a kind of horizontal autoscaler may not be listed.
	isHorizontalUnknown bool
	// isLimitRangeUnknown is set if LimitRanges may not be listed.
	isLimitRangeUnknown bool
	warnings            []string
}

// loader runs the list requests concurrently. mu guards snapshot, except for the maps that one request fills.
type loader struct {
	client  *cluster.Client
	options Options
	mu      sync.Mutex
	snapshot
	forbiddenWorkloadErrors []error
}

func loadSnapshot(ctx context.Context, c *cluster.Client, o Options) (*snapshot, error) {
	l := &loader{client: c, options: o, snapshot: snapshot{
		vertical: map[workloadKey][]cluster.Autoscaler{}, horizontal: map[workloadKey][]cluster.Autoscaler{},
		bases: map[types.NamespacedName][]v1alpha1.RecommendationBasis{}, limitRanges: map[string]sizing.LimitRanges{},
		quotaHeadroom: map[string][]quotaHeadroom{},
	}}
	requests, ctx := errgroup.WithContext(ctx)
	apps, batch := c.Core.AppsV1(), c.Core.BatchV1()
	requests.Go(func() error { return l.loadVertical(ctx) })
	requests.Go(func() error { return l.loadBases(ctx) })
	requests.Go(func() error { return l.loadHorizontal(ctx, cluster.KindHPA) })
	requests.Go(func() error { return l.loadHorizontal(ctx, cluster.KindHorizontalAutoscaler) })
	requests.Go(func() error { return l.loadLimitRanges(ctx) })
	requests.Go(func() error { return l.loadQuotas(ctx) })
	requests.Go(func() error {
		return loadWorkloads(ctx, l, kindDeployment, apps.Deployments(o.Namespace).List, convertDeployment)
	})
	requests.Go(func() error {
		return loadWorkloads(ctx, l, kindStatefulSet, apps.StatefulSets(o.Namespace).List, convertStatefulSet)
	})
	requests.Go(func() error {
		return loadWorkloads(ctx, l, kindDaemonSet, apps.DaemonSets(o.Namespace).List, convertDaemonSet)
	})
	requests.Go(func() error {
		return loadWorkloads(ctx, l, kindCronJob, batch.CronJobs(o.Namespace).List, convertCronJob)
	})
	if err := requests.Wait(); err != nil {
		return nil, err
	}
	if len(l.workloads) == 0 && len(l.forbiddenWorkloadErrors) > 0 {
		return nil, l.forbiddenWorkloadErrors[0]
	}
	slices.Sort(l.warnings)
	return &l.snapshot, nil
}

// tolerateForbidden converts a 403 response to a warning that states its consequence, and returns any other error.
func (l *loader) tolerateForbidden(err error, kind, consequence string) error {
	if apierrors.IsForbidden(err) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.warnings = append(l.warnings, fmt.Sprintf("Listing %ss is forbidden, so %s.", kind, consequence))
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing %ss: %w", kind, err)
	}
	return nil
}

func loadWorkloads[O, L runtime.Object](ctx context.Context, l *loader, kind string, list func(context.Context, metav1.ListOptions) (L, error), convert func(O) workload) error {
	var workloads []workload
	_, err := cluster.ForEachItem(ctx, list, metav1.ListOptions{LabelSelector: l.options.Selector}, func(object O) {
		w := convert(object)
		w.metadata.ManagedFields = nil // They are most of the object's size.
		workloads = append(workloads, w)
	})
	l.mu.Lock()
	l.workloads = append(l.workloads, workloads...)
	if apierrors.IsForbidden(err) {
		l.forbiddenWorkloadErrors = append(l.forbiddenWorkloadErrors, err)
	}
	l.mu.Unlock()
	return l.tolerateForbidden(err, kind, "the report and its totals omit them")
}

func (l *loader) loadVertical(ctx context.Context) error {
	autoscalers, err := l.client.ListAutoscalersOfKind(ctx, cluster.KindVPA, l.options.Namespace)
	if errors.Is(err, cluster.ErrNotInstalled) {
		return errors.New("the cluster has no VerticalPodAutoscaler API, which holds the recommendations: " +
			"install the chart with --set verticalAutoscaling=recommend, or add the kustomize component vertical-recommend")
	}
	indexByTarget(l.vertical, autoscalers)
	return err
}

func (l *loader) loadHorizontal(ctx context.Context, kind cluster.Kind) error {
	autoscalers, err := l.client.ListAutoscalersOfKind(ctx, kind, l.options.Namespace)
	if err != nil && !apierrors.IsForbidden(err) && !errors.Is(err, cluster.ErrNotInstalled) {
		return err
	}
	l.mu.Lock()
	indexByTarget(l.horizontal, autoscalers)
	l.isHorizontalUnknown = l.isHorizontalUnknown || apierrors.IsForbidden(err)
	l.mu.Unlock()
	if errors.Is(err, cluster.ErrNotInstalled) {
		return nil
	}
	return l.tolerateForbidden(err, string(kind), "no request of a Deployment or StatefulSet is lowered or added")
}

func indexByTarget(index map[workloadKey][]cluster.Autoscaler, autoscalers []cluster.Autoscaler) {
	for _, a := range autoscalers {
		key := workloadKey{a.Metadata.Namespace, a.Target.Kind, a.Target.Name}
		index[key] = append(index[key], a)
	}
}

// loadBases lists only the metadata of checkpoints. One without a valid annotation has an unknown history.
func (l *loader) loadBases(ctx context.Context) error {
	checkpoints := l.client.Metadata.Resource(vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalercheckpoints")).Namespace(l.options.Namespace)
	_, err := cluster.ForEachItem(ctx, checkpoints.List, metav1.ListOptions{}, func(checkpoint *metav1.PartialObjectMetadata) {
		var basis v1alpha1.RecommendationBasis
		if json.Unmarshal([]byte(checkpoint.Annotations[v1alpha1.BasisAnnotation]), &basis) == nil {
			key := types.NamespacedName{Namespace: checkpoint.Namespace, Name: basis.Autoscaler}
			l.bases[key] = append(l.bases[key], basis)
		}
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return l.tolerateForbidden(err, "VerticalPodAutoscalerCheckpoint", "usage and history are unknown")
}

func (l *loader) loadLimitRanges(ctx context.Context) error {
	_, err := cluster.ForEachItem(ctx, l.client.Core.CoreV1().LimitRanges(l.options.Namespace).List, metav1.ListOptions{}, func(limitRange *corev1.LimitRange) {
		combined := l.limitRanges[limitRange.Namespace]
		combined.Add(limitRange)
		l.limitRanges[limitRange.Namespace] = combined
	})
	if apierrors.IsForbidden(err) {
		l.isLimitRangeUnknown = true
	}
	return l.tolerateForbidden(err, "LimitRange", "nothing is proposed: the API server might reject the resized pods")
}

func (l *loader) loadQuotas(ctx context.Context) error {
	_, err := cluster.ForEachItem(ctx, l.client.Core.CoreV1().ResourceQuotas(l.options.Namespace).List, metav1.ListOptions{}, func(quota *corev1.ResourceQuota) {
		l.quotaHeadroom[quota.Namespace] = append(l.quotaHeadroom[quota.Namespace], listHeadroom(quota)...)
	})
	return l.tolerateForbidden(err, "ResourceQuota", "raises are not checked against them")
}
