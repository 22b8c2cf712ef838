// Package simulator runs the horizontal autoscaler's decision function in a closed loop, in virtual time. New pods
// become ready after a delay, ready pods share the demand up to their capacity, and the rest of the demand is lost.
//
// A Loop is not safe for concurrent use. Separate calls of Replay are.
package simulator

import (
	"cmp"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// syncSeconds is the default sync period.
const syncSeconds = 15

// Options describes an autoscaler and its pods. Amounts are in the base unit of the first metric, such as cores.
type Options struct {
	// Spec must have the API server's defaults. Only its first metric is simulated.
	Spec *v1alpha1.HorizontalAutoscalerSpec
	// IsHPA selects the upstream controller's rules and timing.
	IsHPA bool
	// PodRequest is required only for a utilization target.
	PodCapacity, PodRequest float64
	StartupTime             time.Duration
	// IsMetricCapped makes an application metric count only the served demand. A resource metric always does.
	IsMetricCapped bool
	// Excluded is the leading period that Replay simulates and does not score.
	Excluded time.Duration
}

// Config adds the details of a benchmark to Options.
type Config struct {
	Options
	// Replicas is the initial number of ready pods.
	Replicas int32
	// Each new pod uses an extra SlowStartUsage for its first SlowStartTime.
	SlowStartUsage float64
	SlowStartTime  time.Duration
	// Kubelet is nil if every step has exact samples and a decision.
	Kubelet *KubeletModel
}

// Snapshot is the state during the step that ends at Time.
type Snapshot struct {
	Time             time.Time
	Demand, Capacity float64
	// Replicas is the desired count. Pods includes those that are starting.
	Replicas, Pods int32
}

// Loop is one workload with its autoscaler.
type Loop struct {
	config     Config
	metric     autoscalingv2.MetricSpec
	workload   workload
	rules      *decision.Rules
	history    *decision.History
	forecaster *forecast.Forecaster
	// scrapePhase and syncPhase are the offsets in seconds of the upstream scraper and of the controller in their period.
	scrapePhase, syncPhase    int
	now, frequentScrapesUntil time.Time
	input                     decision.Input
	valuesByPod               map[string]int64
}

// NewLoop returns a Loop at time start.
func NewLoop(config Config, start time.Time) *Loop {
	spec := *config.Spec
	spec.Metrics = v1alpha1.GetMetricsOrDefault(&spec.HorizontalPodAutoscalerSpec)[:1]
	l := &Loop{config: config, metric: spec.Metrics[0], history: decision.NewHistory(decision.RescaleTimes{}), now: start, valuesByPod: map[string]int64{}}
	if config.IsHPA {
		l.rules = decision.NewBaselineRules(&spec.HorizontalPodAutoscalerSpec, decision.DefaultSettings())
	} else if l.rules = decision.NewHorizontalAutoscalerRules(&spec, decision.DefaultSettings()); spec.Forecast != nil {
		l.forecaster = &forecast.Forecaster{}
		l.forecaster.Configure(&spec)
	}
	if config.Kubelet != nil {
		l.scrapePhase, l.syncPhase = config.Kubelet.Rand.IntN(syncSeconds), config.Kubelet.Rand.IntN(syncSeconds)
	}
	resourceName, containerName := getResource(&l.metric)
	container := decision.Container{Name: cmp.Or(containerName, "app"), Requests: newResourceList(resourceName, config.PodRequest)}
	if resourceName == corev1.ResourceCPU {
		container.CPULimit = toMilli(config.PodCapacity)
	}
	l.workload = workload{config: &l.config, container: container, replicas: config.Replicas}
	l.workload.reconcile(start.Add(-time.Hour - config.StartupTime))
	return l
}

// getResource returns empty names for a metric that an adapter serves.
func getResource(metric *autoscalingv2.MetricSpec) (name corev1.ResourceName, container string) {
	switch {
	case metric.Resource != nil:
		return metric.Resource.Name, ""
	case metric.ContainerResource != nil:
		return metric.ContainerResource.Name, metric.ContainerResource.Container
	default:
		return "", ""
	}
}

func newResourceList(name corev1.ResourceName, amount float64) resources.List {
	if name == corev1.ResourceMemory {
		return resources.List{Amounts: resources.Amounts{resources.Memory: resources.Truncate(amount)}, Has: resources.Set{resources.Memory: true}}
	}
	return resources.NewCPUList(min(toMilli(amount), resources.Max))
}

// StartRollout replaces every pod.
func (l *Loop) StartRollout() {
	for _, p := range l.workload.pods {
		p.isOutdated = true
	}
}

// Advance simulates the step that ends at now.
func (l *Loop) Advance(now time.Time, demand float64) Snapshot {
	step, w := now.Sub(l.now), &l.workload
	l.now = now
	hasChanged := w.reconcile(now)
	readyCount := w.serveDemand(now, demand)
	snapshot := Snapshot{Time: now, Demand: demand, Capacity: float64(readyCount) * l.config.PodCapacity, Pods: int32(len(w.pods))}
	if l.config.Kubelet == nil {
		l.decideReplicas(l.sampleExactly(step, demand, readyCount))
		w.reconcile(now)
	} else if hasNewSample := l.sampleKubelets(); int(now.Unix()%syncSeconds) == l.syncPhase || !l.config.IsHPA && (hasChanged || hasNewSample) {
		l.decideReplicas(nil)
	}
	snapshot.Replicas = w.replicas
	return snapshot
}

// sampleKubelets reports whether any pod has a new sample.
func (l *Loop) sampleKubelets() (hasNewSample bool) {
	second := int(l.now.Unix() % syncSeconds)
	for _, p := range l.workload.pods {
		p.advanceKubelet(l.now, l.config.Kubelet.Rand)
		if l.config.IsHPA && second == l.scrapePhase {
			p.scrapeKubelet(l.now, 0)
		} else if !l.config.IsHPA && l.isScrapeDue((second+syncSeconds-p.kubelet.scrapePhase)%syncSeconds) {
			hasNewSample = p.scrapeKubelet(l.now, minRateWindow) || hasNewSample
		}
	}
	return hasNewSample
}

// isScrapeDue reports whether Plimsoll scrapes a node at offset seconds after its scheduled scrape.
func (l *Loop) isScrapeDue(offset int) bool {
	if l.now.Before(l.frequentScrapesUntil) {
		return offset%extraScrapeSeconds == 0
	}
	return offset == 0 || offset == syncSeconds/2 && len(l.workload.pods) <= decision.MaxSparsePodCount
}

// sampleExactly sets the ready pods' usage, or returns an adapter's result. A Pods metric, and one with a Value target,
// reports each ready pod's share of the demand.
func (l *Loop) sampleExactly(step time.Duration, demand float64, readyCount int32) []decision.AdapterResult {
	result := decision.AdapterResult{RequestedAt: l.now, FirstUsedAt: l.now}
	resourceName, _ := getResource(&l.metric)
	if l.config.IsMetricCapped {
		demand = min(demand, float64(readyCount)*l.config.PodCapacity)
	}
	switch {
	case resourceName != "":
		for _, p := range l.workload.pods {
			if usage := &p.state.Usage; isReady(p) {
				usage.Timestamp, usage.Window, usage.ReceivedAt = l.now, step, l.now
				usage.Containers = append(usage.Containers[:0], decision.ContainerUsage{Name: l.workload.container.Name, Used: newResourceList(resourceName, p.usage)})
			}
		}
		return nil
	case l.metric.Pods != nil:
		clear(l.valuesByPod)
		for _, p := range l.workload.pods {
			if isReady(p) {
				l.valuesByPod[p.state.Name] = toMilli(demand / float64(readyCount))
			}
		}
		result.ByPod = l.valuesByPod
	case l.rules.ListMeasurements(nil)[0].TargetType == autoscalingv2.ValueMetricType:
		result.Values = []int64{toMilli(demand / float64(max(readyCount, 1)))}
	default:
		result.Values = []int64{toMilli(demand)}
	}
	return []decision.AdapterResult{result}
}

func (l *Loop) decideReplicas(adapterResults []decision.AdapterResult) {
	w := &l.workload
	l.input = decision.Input{
		Now: l.now, Replicas: w.replicas, StatusReplicas: int32(len(w.pods)), IsScaledToZero: w.replicas == 0,
		Pods: l.input.Pods[:0], AdapterResults: adapterResults,
	}
	for _, p := range w.pods {
		l.input.Pods = append(l.input.Pods, p.state)
		if l.config.IsHPA {
			// The upstream controller treats every sample as current.
			l.input.Pods[len(l.input.Pods)-1].Usage.ReceivedAt = l.now.Add(time.Hour)
		}
	}
	l.history.Observe(&l.input)
	decide := decision.Decide
	if l.forecaster != nil {
		decide = l.forecaster.Decide
	}
	result := decide(l.rules, &l.input, l.history)
	l.history.Record(result)
	if result.NeedsFrequentSamples {
		l.frequentScrapesUntil = l.now.Add(frequentScrapePeriod)
	}
	if result.DesiredReplicas != w.replicas {
		l.history.RecordRescale(l.now, result)
		w.replicas = result.DesiredReplicas
	}
}
