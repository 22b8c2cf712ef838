package top

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

const activePodSelector = "status.phase!=Succeeded,status.phase!=Failed"

// view holds the cached objects that one top command displays.
type view struct {
	state   cacheState
	options Options
	caches  []*resourceCache
	// usageCache is the element of caches that reads metrics.k8s.io.
	usageCache *resourceCache

	usage map[objectKey]usageSample
	pods  map[objectKey]podRecord
	nodes map[objectKey]nodeRecord
	// replicaSets and jobs map each object to its owner.
	replicaSets, jobs map[objectKey]owner
}

func newView(c *cluster.Client, o Options) *view {
	v := &view{options: o}
	var nameSelector string
	if o.Name != "" && !o.Subject.isPodGroup() {
		nameSelector = fields.OneTermEqualSelector("metadata.name", o.Name).String()
	}
	// o.FieldSelector is not applied to metrics, because metrics servers support few field selectors.
	metricsOptions := metav1.ListOptions{LabelSelector: o.Selector, FieldSelector: nameSelector}
	buildListOptions := func(extraSelector string) metav1.ListOptions {
		terms := slices.DeleteFunc([]string{nameSelector, o.FieldSelector, extraSelector}, func(term string) bool { return term == "" })
		return metav1.ListOptions{LabelSelector: o.Selector, FieldSelector: strings.Join(terms, ",")}
	}

	if o.Subject == Nodes {
		podOptions := metav1.ListOptions{FieldSelector: activePodSelector}
		if o.Name != "" {
			podOptions.FieldSelector += "," + fields.OneTermEqualSelector("spec.nodeName", o.Name).String()
		}
		v.usageCache = newResourceCache(&v.state, "node metrics", c.Metrics.NodeMetricses(), metricsOptions, transformNodeMetrics, &v.usage)
		v.caches = []*resourceCache{
			newResourceCache(&v.state, "nodes", c.Core.CoreV1().Nodes(), buildListOptions(""), transformNode, &v.nodes),
			v.usageCache,
			v.newPodCache(c, "", podOptions, transformScheduledPod).withFallback("requests and limits are omitted"),
		}
		return v
	}

	v.usageCache = newResourceCache(&v.state, "pod metrics", c.Metrics.PodMetricses(o.Namespace), metricsOptions, transformPodMetrics, &v.usage)
	v.caches = []*resourceCache{v.newPodCache(c, o.Namespace, buildListOptions(activePodSelector), transformPod), v.usageCache}
	addOwnerCache := func(parent Subject, resource schema.GroupVersionResource, records *map[objectKey]owner) {
		if o.Subject != Workloads && o.Subject != parent {
			return
		}
		cache := newResourceCache(&v.state, resource.Resource, c.Metadata.Resource(resource).Namespace(o.Namespace), metav1.ListOptions{},
			func(m *metav1.PartialObjectMetadata) owner { return findOwner(m) }, records)
		if o.Subject == Workloads {
			cache.withFallback("they are shown instead of the workloads that own them")
		}
		v.caches = append(v.caches, cache)
	}
	addOwnerCache(deployments, appsv1.SchemeGroupVersion.WithResource("replicasets"), &v.replicaSets)
	addOwnerCache(cronJobs, batchv1.SchemeGroupVersion.WithResource("jobs"), &v.jobs)
	return v
}

// start returns after the initial list of every cache. With options.Watch, the caches stay synced until ctx is
// canceled.
func (v *view) start(ctx context.Context) error {
	errs := make([]error, len(v.caches))
	var listGroup sync.WaitGroup
	for i, cache := range v.caches {
		listGroup.Go(func() {
			resourceVersion, err := cache.list(ctx)
			if err != nil && (cache.fallback == "" || !apierrors.IsForbidden(err)) {
				errs[i] = err
			} else if v.options.Watch {
				go cache.keepSynced(ctx, resourceVersion, err, v.options.Interval)
			}
			if errs[i] != nil && cache == v.usageCache && !apierrors.IsForbidden(err) {
				errs[i] = fmt.Errorf("%w; %s", err, doctorHint)
			}
		})
	}
	listGroup.Wait()
	return cmp.Or(errs...)
}

// snapshot is a point-in-time copy of a view.
type snapshot struct {
	takenAt time.Time
	rows    []*row
	// total is nil without options.ShowTotal, or if there are no rows.
	total *row
	// warnings has one message per distinct cause of a failed list.
	warnings    []string
	changeCount int
}

func (v *view) takeSnapshot() snapshot {
	v.state.mu.Lock()
	defer v.state.mu.Unlock()
	s := snapshot{takenAt: time.Now(), rows: v.buildRows(), changeCount: v.state.changeCount}
	if v.options.ShowTotal && len(s.rows) > 0 {
		s.total = buildTotalRow(v.options.Subject, s.rows)
	}
	reportedCauses := map[string]bool{}
	for _, cache := range v.caches {
		switch {
		case cache.listErr == nil:
		case cache.fallback != "" && apierrors.IsForbidden(cache.listErr):
			s.warnings = append(s.warnings, fmt.Sprintf("You do not have permission to list %s, so %s.", cache.description, cache.fallback))
		case !reportedCauses[formatRootCause(cache.listErr)]:
			reportedCauses[formatRootCause(cache.listErr)] = true
			s.warnings = append(s.warnings, "Retrying after error: "+cache.listErr.Error())
		}
	}
	return s
}

// formatRootCause returns the innermost message of err, which is the same for all requests to an unreachable server.
func formatRootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// appendTotal returns rows followed by s.total, if there is one. It does not modify rows.
func (s snapshot) appendTotal(rows []*row) []*row {
	if s.total == nil {
		return rows
	}
	return append(slices.Clip(rows), s.total)
}

func (v *view) hasChangedSince(s snapshot) bool {
	v.state.mu.Lock()
	defer v.state.mu.Unlock()
	return v.state.changeCount != s.changeCount
}
