package horizontal

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

const (
	deploymentCount                   = 40
	initialReplicas, expectedReplicas = 4, 8

	// maxLoadDelay bounds the random delay of each load increase. It is a multiple of the scrape and sync periods.
	maxLoadDelay = 2 * harness.Resolution
	// overshootWatchPeriod is how long replicas are watched after all have reached expectedReplicas.
	overshootWatchPeriod = 2 * harness.Resolution
	reactionTimeout      = 10 * time.Minute
)

// reactionScenario doubles the load on 40 Deployments at random times, and measures the time until they are scaled.
type reactionScenario struct {
	name     string
	variants []report.Variant

	startCluster  func(context.Context, harness.Config, report.Variant) (*sandbox.Cluster, error)
	newDeployment func(index int) *appsv1.Deployment
	startServers  func(context.Context, harness.Config, *sandbox.Cluster, report.Variant) error
	newHPA        func(report.Variant, types.NamespacedName) *autoscalingv2.HorizontalPodAutoscaler
	// Setting the Deployment annotation loadAnnotation to doubledLoad requires expectedReplicas.
	loadAnnotation, doubledLoad string
	// warmUpPeriod precedes the creation of the autoscalers, and steadyPeriod follows it.
	warmUpPeriod, steadyPeriod time.Duration

	// Of these metrics, only Target, Limit and IsHeadline are set.
	firstChangeGoal, expectedTimeGoal, overshootGoal report.Metric
	recordScrapes                                    func(*reactionRun, *report.Result)
}

// measure gives each variant its own sandbox. They run concurrently, because they are mostly idle.
func (s reactionScenario) measure(ctx context.Context, config harness.Config) ([]*report.Result, error) {
	runs := make([]*reactionRun, len(s.variants))
	group, ctx := errgroup.WithContext(ctx)
	for i, variant := range s.variants {
		runs[i] = &reactionRun{scenario: s, config: config, variant: variant, timelines: map[string]*scalingTimeline{}}
		group.Go(func() error { return runs[i].run(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	result := &report.Result{Name: s.name, Title: fmt.Sprintf("%d Deployments on %d nodes", deploymentCount, scalingNodeCount)}
	for _, r := range runs {
		r.recordResults(result)
	}
	return []*report.Result{result}, nil
}

// reactionRun is the benchmark run of one variant.
type reactionRun struct {
	scenario reactionScenario
	config   harness.Config
	variant  report.Variant
	cluster  *sandbox.Cluster
	// Requests per kubelet and resolution, before the load increases and until all Deployments reach expectedReplicas.
	steadyRequestRate, scalingRequestRate float64

	mu        sync.Mutex
	timelines map[string]*scalingTimeline
	// spuriousChangeCount counts the changes before a load increase, and those to fewer than initialReplicas.
	spuriousChangeCount int
}

// scalingTimeline records when one Deployment's load and replicas changed.
type scalingTimeline struct {
	loadDoubledAt, firstScaledAt, expectedReachedAt time.Time
	maxReplicas                                     int32
}

func (r *reactionRun) run(ctx context.Context) (err error) {
	if r.cluster, err = r.scenario.startCluster(ctx, r.config, r.variant); err != nil {
		return err
	}
	defer r.cluster.Close()

	ctx, cancel := context.WithTimeout(ctx, reactionTimeout)
	defer cancel()
	if err := watchReplicasDuring(ctx, r.cluster, r.recordChange, func(ctx context.Context) error {
		if err := r.setUpWorkloads(ctx); err != nil {
			return err
		}
		return r.doubleAllLoads(ctx)
	}); err != nil {
		return fmt.Errorf("%s, reacting to load: %w", r.variant.Label(), err)
	}
	return nil
}

func (r *reactionRun) setUpWorkloads(ctx context.Context) error {
	var hpas []*autoscalingv2.HorizontalPodAutoscaler
	for i := range deploymentCount {
		deployment := r.scenario.newDeployment(i)
		if err := createDeployment(ctx, r.cluster, deployment); err != nil {
			return err
		}
		hpas = append(hpas, r.scenario.newHPA(r.variant, types.NamespacedName{Namespace: deployment.Namespace, Name: deployment.Name}))
	}
	warmUpEnd := time.Now().Add(r.scenario.warmUpPeriod)
	if err := r.scenario.startServers(ctx, r.config, r.cluster, r.variant); err != nil {
		return err
	}
	if err := procstats.Sleep(ctx, time.Until(warmUpEnd)); err != nil {
		return err
	}
	if err := createAutoscalers(ctx, r.cluster, r.variant, hpas); err != nil {
		return err
	}
	requestCounter := harness.NewKubeletRequestCounter(r.cluster)
	if err := procstats.Sleep(ctx, r.scenario.steadyPeriod); err != nil {
		return err
	}
	r.steadyRequestRate = requestCounter.RequestsPerResolution()
	inactiveCount, err := countInactiveAutoscalers(ctx, r.cluster, r.variant)
	if inactiveCount > 0 {
		return fmt.Errorf("%d autoscalers are not active before the load increases", inactiveCount)
	}
	return err
}

// doubleAllLoads doubles each Deployment's load, with the same delays for both variants, and waits for
// expectedReplicas.
func (r *reactionRun) doubleAllLoads(ctx context.Context) error {
	r.config.ReportProgress(fmt.Sprintf("%s: doubling the load", r.variant.Label()))
	requestCounter := harness.NewKubeletRequestCounter(r.cluster)
	random := rand.New(rand.NewPCG(1, 1))
	var group errgroup.Group
	for i := range deploymentCount {
		delay := time.Duration(random.Int64N(int64(maxLoadDelay)))
		group.Go(func() error { return r.doubleLoad(ctx, formatDeploymentName(i), delay) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for r.countUnderscaled() > 0 {
		if err := procstats.Sleep(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("%d Deployments have not reached %d pods: %w", r.countUnderscaled(), expectedReplicas, err)
		}
	}
	r.scalingRequestRate = requestCounter.RequestsPerResolution()
	return procstats.Sleep(ctx, overshootWatchPeriod)
}

func (r *reactionRun) doubleLoad(ctx context.Context, name string, delay time.Duration) error {
	if err := procstats.Sleep(ctx, delay); err != nil {
		return err
	}
	r.mu.Lock()
	r.timelines[name] = &scalingTimeline{loadDoubledAt: time.Now()}
	r.mu.Unlock()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, r.scenario.loadAnnotation, r.scenario.doubledLoad)
	_, err := r.cluster.Client.AppsV1().Deployments(metav1.NamespaceDefault).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (r *reactionRun) recordChange(change replicaChange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	timeline := r.timelines[change.name]
	if timeline == nil || change.to < initialReplicas {
		r.spuriousChangeCount++
		return
	}
	if timeline.firstScaledAt.IsZero() {
		timeline.firstScaledAt = change.time
	}
	if timeline.expectedReachedAt.IsZero() && change.to >= expectedReplicas {
		timeline.expectedReachedAt = change.time
	}
	timeline.maxReplicas = max(timeline.maxReplicas, change.to)
}

// countUnderscaled returns the number of Deployments with doubled load that have not reached expectedReplicas.
func (r *reactionRun) countUnderscaled() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, timeline := range r.timelines {
		if timeline.expectedReachedAt.IsZero() {
			count++
		}
	}
	return count
}

func (r *reactionRun) recordResults(result *report.Result) {
	var firstScaleSeconds, expectedReachedSeconds []float64
	overshootCount := 0.0
	for _, timeline := range r.timelines {
		firstScaleSeconds, expectedReachedSeconds = append(firstScaleSeconds, timeline.firstScaledAt.Sub(timeline.loadDoubledAt).Seconds()), append(expectedReachedSeconds, timeline.expectedReachedAt.Sub(timeline.loadDoubledAt).Seconds())
		if timeline.maxReplicas > expectedReplicas {
			overshootCount++
		}
	}
	recordValue := func(name string, unit report.Unit, goal report.Metric, value float64) {
		goal.Name, goal.Unit = name, unit
		result.Record(r.variant, goal, value)
	}
	recordValue("Until the first change, median", report.Seconds, r.scenario.firstChangeGoal, report.ComputeMedian(firstScaleSeconds))
	recordValue("Until the right count, median", report.Seconds, r.scenario.expectedTimeGoal, report.ComputeMedian(expectedReachedSeconds))
	recordValue("Until the right count, slowest", report.Seconds, report.Metric{}, slices.Max(expectedReachedSeconds))
	recordValue("Deployments scaled past the right count", report.Count, r.scenario.overshootGoal, overshootCount)
	recordValue("Changes that the load did not require", report.Count, report.Metric{Limit: new(0.0)}, float64(r.spuriousChangeCount))
	r.scenario.recordScrapes(r, result)
}
