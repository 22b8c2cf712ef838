package vpa

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/promhistory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// importWorkerCount is twice the imports that one namespace may run at once.
	importWorkerCount = 4
	maxImportBackoff  = 15 * time.Minute
	// liveWindowMargin separates an import from the timestamp of the first live sample, whose window ends there.
	liveWindowMargin = 2 * time.Minute
)

var errImportOverlap = errors.New("the history gained earlier samples during the import")

// importProgress is the in-memory state of a container's import.
type importProgress struct {
	// isQueued is true while the import is in the queue, is running or is backing off.
	isQueued bool
	// failureMessage is the error of the latest attempt.
	failureMessage string
	mergedAt       time.Time
}

// historyImporter runs the pending imports from Prometheus, apart from the reconciles.
type historyImporter struct {
	importer  *promhistory.Importer
	vpas      *vpacache.Cache
	inventory *inventory.Inventory
	workloads *workload.Resolver
	states    *stateStore
	metrics   *selfMetrics
	queue     *controller.Queue[checkpoint.Key]
	// enqueueReconcile publishes the outcome of an import: the reconcile writes the status, and queues the checkpoint.
	enqueueReconcile func(types.NamespacedName)
}

// newHistoryImporter makes every container of states that has no checkpoint wait for an import.
func newHistoryImporter(ctx context.Context, importer *promhistory.Importer, c *leaderController) *historyImporter {
	c.states.initialImport = checkpoint.ImportPending
	return &historyImporter{
		importer: importer, vpas: c.vpas, inventory: c.config.Inventory, workloads: c.config.Workloads, states: c.states, metrics: c.metrics,
		queue:            controller.NewQueue[checkpoint.Key](ctx, "vertical_history_imports", maxImportBackoff, c.config.Recoverer),
		enqueueReconcile: c.queue.Add,
	}
}

// run imports until ctx is canceled.
func (i *historyImporter) run(ctx context.Context) {
	i.queue.Run(ctx, importWorkerCount, func(key checkpoint.Key) string { return key.Autoscaler.Namespace }, i.importHistory)
}

func (i *historyImporter) importHistory(ctx context.Context, key checkpoint.Key) error {
	a, state := i.vpas.Get(key.Autoscaler), i.states.get(key.Autoscaler)
	if state == nil {
		return nil
	}
	var pods []*inventory.Pod
	if a != nil && a.TargetID() == state.source.TargetID {
		pods = i.vpas.ListPods(a)
	}
	now := time.Now()
	container, end := state.beginImport(key.Container, len(pods) > 0, now)
	if container == nil {
		return nil
	}
	history, err := i.importer.Import(ctx, promhistory.Request{
		Namespace: a.Namespace, Container: key.Container, Pods: podseries.BuildPodPattern(i.describeWorkload(a, pods)),
		Policy: a.Policy.ForContainer(key.Container), Now: now, End: end, PodCount: len(pods),
		HasRunningPod: slices.ContainsFunc(pods, func(pod *inventory.Pod) bool { return isRunningSince(pod, key.Container, end) }),
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err = state.finishImport(container, history, end, err)
	i.metrics.recordImport(err)
	i.enqueueReconcile(key.Autoscaler)
	return err
}

// isRunningSince reports whether pod has the named container, and has been ready since before t.
func isRunningSince(pod *inventory.Pod, container string, t time.Time) bool {
	return pod.Container(container) != nil && pod.IsRunning && pod.Ready() == corev1.ConditionTrue && pod.ReadyTransitionTime.Time().Before(t)
}

func (i *historyImporter) describeWorkload(a *vpacache.Autoscaler, pods []*inventory.Pod) podseries.Workload {
	w := podseries.Workload{Target: a.Target, Exists: func(ref workload.Ref) bool { return i.workloads.GetCached(ref) != nil }}
	ownNames := sets.New[string]()
	for _, pod := range pods {
		ownNames.Insert(pod.Name)
		w.Pods = append(w.Pods, podseries.Pod{Name: pod.Name, Owners: i.workloads.ListOwners(pod)})
	}
	w.ListOtherPodNames = func(prefix string) []string {
		return podseries.ListPodNames(i.inventory, a.Namespace, prefix, func(pod *inventory.Pod) bool {
			return !ownNames.Has(pod.Name) && !slices.Contains(i.workloads.ListOwners(pod), a.Target)
		})
	}
	return w
}

// beginImport returns the named container and the end of its import. If the import is not pending or cannot run, it
// returns nil, and leaves it to a later reconcile to queue it again.
func (s *autoscalerState) beginImport(name string, canRun bool, now time.Time) (container *containerState, end time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if container = s.findContainer(name); container == nil {
		return nil, time.Time{}
	}
	if !canRun || !container.isImportPending() {
		container.importProgress.isQueued = false
		return nil, time.Time{}
	}
	if firstSampleAt := container.History.FirstSampleAt(); !firstSampleAt.IsZero() && firstSampleAt.Before(now) {
		return container, firstSampleAt.Add(-liveWindowMargin)
	}
	return container, now.Add(-liveWindowMargin)
}

func (c *containerState) isImportPending() bool {
	return c.isLoaded && c.Import == checkpoint.ImportPending
}

// finishImport merges history, which ends at end, unless importErr is set. A checkpoint of another leader may have been
// merged since beginImport, so it checks the container again. It returns an error if the import must be retried.
func (s *autoscalerState) finishImport(container *containerState, history *recommender.History, end time.Time, importErr error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if firstSampleAt := container.History.FirstSampleAt(); importErr == nil && !firstSampleAt.IsZero() && firstSampleAt.Before(end) {
		importErr = errImportOverlap
	}
	switch {
	case !container.isImportPending():
		container.importProgress.isQueued = false
	case importErr != nil:
		container.importProgress.failureMessage = importErr.Error()
		return importErr
	default:
		container.History.Merge(history)
		container.Import, container.importProgress = checkpoint.ImportComplete, importProgress{mergedAt: time.Now()}
	}
	return nil
}

// addContainers creates the state of each controlled container of pods. A finished pod has no live samples, but its
// workload has a history in Prometheus.
func (s *autoscalerState) addContainers(pods []*inventory.Pod, vpaPolicy *policy.Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pod := range pods {
		for i := range pod.Containers {
			if c := &pod.Containers[i]; isLongRunning(c) && !vpaPolicy.ForContainer(c.Name()).IsOff() {
				s.getOrCreateContainer(c.Name())
			}
		}
	}
}

// queueImports queues the pending imports, and reports them in the condition FetchingHistory. It does not queue one
// twice, which would cut its backoff short.
func (r *reconciliation) queueImports() {
	if len(r.pods) == 0 {
		return
	}
	var isPending bool
	var failureMessage string
	r.state.mu.Lock()
	for _, container := range r.state.containers {
		if !container.isImportPending() || r.autoscaler.Policy.ForContainer(container.name).IsOff() {
			continue
		}
		progress := &container.importProgress
		if !progress.isQueued {
			r.imports.queue.Add(checkpoint.Key{Autoscaler: r.autoscaler.NamespacedName, Container: container.name})
		}
		isPending, progress.isQueued = true, true
		if failureMessage == "" && progress.failureMessage != "" {
			failureMessage = "The history of container " + container.name + " cannot be imported from Prometheus, and will be retried: " + progress.failureMessage
		}
	}
	r.state.mu.Unlock()
	if failureMessage != "" {
		r.setConditionAndWarn(vpav1.FetchingHistory, "ImportFailed", failureMessage)
	} else if isPending {
		r.setConditionTrue(vpav1.FetchingHistory, "ImportInProgress", "The usage history is being imported from Prometheus")
	}
}
