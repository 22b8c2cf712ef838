package metricsapi

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const minListCapacity = 16

// restStorage implements get, list and watch for NodeMetrics or PodMetrics.
type restStorage struct {
	kind      kind
	inventory *inventory.Inventory
	store     *store.Store
	eventLog  *eventLog
	freshness prometheus.Observer
}

var _ interface {
	rest.Storage
	rest.KindProvider
	rest.Scoper
	rest.SingularNameProvider
	rest.Getter
	rest.Lister
	rest.Watcher
} = (*restStorage)(nil)

func (r *restStorage) New() runtime.Object     { return r.kind.newObject(metav1.ObjectMeta{}) }
func (r *restStorage) NewList() runtime.Object { return (&list{kind: r.kind}).toAPIObject() }
func (r *restStorage) Kind() string            { return string(r.kind) }
func (r *restStorage) NamespaceScoped() bool   { return r.kind == podKind }
func (r *restStorage) Destroy()                {}

// GetSingularName is empty, so that kubectl derives it from the kind and "pod" still resolves to the core resource.
func (r *restStorage) GetSingularName() string { return "" }

// checkSynced returns a 503 until the inventory has synced, so that a starting replica returns no false 404 or empty
// list.
func (r *restStorage) checkSynced() error {
	if !r.inventory.HasSynced() {
		return apierrors.NewServiceUnavailable("the metrics server is still listing nodes and pods")
	}
	return nil
}

func (r *restStorage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	if err := r.checkSynced(); err != nil {
		return nil, err
	}
	usage, diagnosis := r.findUsage(request.NamespaceValue(ctx), name)
	if usage == nil {
		err := apierrors.NewNotFound(r.kind.groupResource(), name)
		err.ErrStatus.Message = fmt.Sprintf("%s: %s", err.ErrStatus.Message, diagnosis.Message)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: reason.CauseType, Message: string(diagnosis.Code)}}
		return nil, err
	}
	r.observeFreshness(item{usage})
	return item{usage}, nil
}

// findUsage returns an object's usage, or nil and the reason.
func (r *restStorage) findUsage(namespace, name string) (*store.Usage, store.Diagnosis) {
	if r.kind == nodeKind {
		node := r.inventory.Node(name)
		if node == nil {
			return nil, store.Diagnosis{Code: reason.NodeNotScraped, Message: "there is no such node, or it does not match --node-selector"}
		}
		if usage := r.store.Node(node); usage != nil {
			return usage, store.Diagnosis{}
		}
		return nil, r.store.DiagnoseNode(node)
	}
	pod := r.inventory.Pod(namespace, name)
	if pod == nil {
		return nil, store.Diagnosis{Code: reason.NotRunning, Message: fmt.Sprintf("there is no such pod in namespace %q", namespace)}
	}
	if usage := r.store.Pod(pod); usage != nil {
		return usage, store.Diagnosis{}
	}
	return nil, r.store.DiagnosePod(pod)
}

func (r *restStorage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	s := newSelection(ctx, options)
	var err error
	if s.query.After, err = r.kind.parseContinueToken(options.Continue); err != nil {
		return nil, err
	}
	if _, err := parseVersion(options.ResourceVersion); err != nil {
		return nil, err
	}
	if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact {
		return nil, apierrors.NewResourceExpired("only the latest usage is kept, so resourceVersionMatch=Exact cannot be served")
	}
	if err := r.checkSynced(); err != nil {
		return nil, err
	}
	// The version is read before the items, so that a watch from it includes every change that the list lacks.
	page := &list{kind: r.kind, table: getTableRequest(ctx), ListMeta: metav1.ListMeta{ResourceVersion: formatVersion(r.store.Version())}}
	for usage := range r.selectUsages(&s) {
		if options.Limit > 0 && int64(len(page.Items)) == options.Limit {
			page.Continue = encodeContinueToken(page.Items[len(page.Items)-1].usage.Object.Key)
			break
		}
		page.Items = appendWithDoubling(page.Items, item{usage})
	}
	r.observeFreshness(page.Items...)
	return page, nil
}

// appendWithDoubling doubles the capacity of a full slice. append grows a long one by only a quarter, which allocates
// five times its final size. BenchmarkAppendWithDoubling measures the difference.
func appendWithDoubling(items []item, next item) []item {
	if len(items) == cap(items) {
		items = append(make([]item, 0, max(2*len(items), minListCapacity)), items...)
	}
	return append(items, next)
}

// selectUsages yields the usages that match s in key order. It holds the inventory's lock during the iteration.
func (r *restStorage) selectUsages(s *selection) iter.Seq[*store.Usage] {
	return func(yield func(*store.Usage) bool) {
		yieldIfSelected := func(u *store.Usage) bool {
			return u == nil || len(s.fields) > 0 && !s.matchesFields(u.Object) || yield(u)
		}
		if r.kind == nodeKind {
			lookUpInBatches(r.inventory.Nodes(s.query), r.store.Node, yieldIfSelected)
		} else {
			lookUpInBatches(r.inventory.Pods(s.query), r.store.Pod, yieldIfSelected)
		}
	}
}

// lookUpInBatches looks up the usages of several records in one tight loop, so that their cache misses overlap.
func lookUpInBatches[R any](records iter.Seq[R], getUsage func(R) *store.Usage, yield func(*store.Usage) bool) {
	batch := make([]R, 0, prefetchBatchSize)
	flushBatch := func() bool {
		var usages [prefetchBatchSize]*store.Usage
		for i, record := range batch {
			usages[i] = getUsage(record)
		}
		found := usages[:len(batch)]
		batch = batch[:0]
		return !slices.ContainsFunc(found, func(u *store.Usage) bool { return !yield(u) })
	}
	for record := range records {
		if batch = append(batch, record); len(batch) == prefetchBatchSize && !flushBatch() {
			return
		}
	}
	flushBatch()
}

func (r *restStorage) observeFreshness(items ...item) {
	now := inventory.NewTime(time.Now())
	for batch := range slices.Chunk(items, prefetchBatchSize) {
		var ages [prefetchBatchSize]time.Duration
		for n, i := range batch {
			ages[n] = now.Sub(i.usage.Timestamp)
		}
		for _, age := range ages[:len(batch)] {
			r.freshness.Observe(age.Seconds())
		}
	}
}
