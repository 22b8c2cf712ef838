package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"k8s.io/apimachinery/pkg/types"
)

// exitedContainerTTL is how long a container that has exited is still reported, with a CPU counter of 0.
const exitedContainerTTL = time.Second

// desiredContainer is a running container from the pod's status, with its desired usage.
type desiredContainer struct {
	name, id  string
	startedAt time.Time // in whole seconds
	usage     Usage
}

type container struct {
	id        string
	labels    []*dto.LabelPair
	startTime time.Time
	exitTime  time.Time
	sampler   sampler
}

type runningPod struct {
	labels     []*dto.LabelPair
	containers map[string]*container
	sampler    sampler
}

// runtime holds the counters of one node, its pods and their containers.
type runtime struct {
	interval    HousekeepingInterval
	systemUsage Usage

	mu      sync.Mutex
	sampler sampler
	pods    map[types.UID]*runningPod
}

func newRuntime(interval HousekeepingInterval, systemUsage Usage) *runtime {
	now := readClock()
	// A node is sampled at a fixed interval, and started long before its pods.
	fixedInterval := HousekeepingInterval{Min: interval.Min, Max: interval.Min}
	return &runtime{
		interval:    interval,
		systemUsage: systemUsage,
		sampler:     newSampler(fixedInterval, systemUsage, now.Add(-24*time.Hour), now),
		pods:        map[types.UID]*runningPod{},
	}
}

// syncPod sets the running containers of the pod with uid to desiredContainers.
func (r *runtime) syncPod(uid types.UID, name types.NamespacedName, desiredContainers []desiredContainer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := readClock()
	pod, isKnown := r.pods[uid]
	if !isKnown {
		pod = &runningPod{
			labels:     []*dto.LabelPair{newLabelPair("namespace", name.Namespace), newLabelPair("pod", name.Name)},
			containers: map[string]*container{},
		}
		r.pods[uid] = pod
	}
	for name, c := range pod.containers {
		if c.exitTime.IsZero() && !slices.ContainsFunc(desiredContainers, func(desired desiredContainer) bool { return desired.name == name }) {
			c.exitTime = now
		}
	}

	total, start := Usage{}, now
	for _, desired := range desiredContainers {
		if c := r.syncContainer(pod, desired, now); c.startTime.Before(start) {
			start = c.startTime
		}
		total = total.add(desired.usage)
	}
	if isKnown {
		pod.sampler.setUsage(total, now)
	} else {
		pod.sampler = newSampler(r.interval, total, start, now)
	}
	r.sampler.setUsage(r.sumUsage(), now)
}

func (r *runtime) syncContainer(pod *runningPod, desired desiredContainer, now time.Time) *container {
	if c := pod.containers[desired.name]; c != nil && c.id == desired.id && c.exitTime.IsZero() {
		c.sampler.setUsage(desired.usage, now)
		return c
	}
	// The status truncates the start time to seconds. The metric has a fractional time within that second.
	startTime := desired.startedAt.Add(min(now.Sub(desired.startedAt), time.Second-time.Millisecond))
	c := &container{
		id:        desired.id,
		labels:    append([]*dto.LabelPair{newLabelPair("container", desired.name)}, pod.labels...),
		startTime: startTime,
		sampler:   newSampler(r.interval, desired.usage, startTime, now),
	}
	pod.containers[desired.name] = c
	return c
}

func (r *runtime) removePod(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pods, uid)
	r.sampler.setUsage(r.sumUsage(), readClock())
}

func (r *runtime) sumUsage() Usage {
	total := r.systemUsage
	for _, pod := range r.pods {
		total = total.add(pod.sampler.usage)
	}
	return total
}

func (r *runtime) currentUsage() Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sampler.usage
}

// series is a sample with its labels.
type series struct {
	sample
	labels    []*dto.LabelPair
	startTime time.Time
}

// summary holds the series of one kubelet response.
type summary struct {
	node             series
	pods, containers []series
}

func (r *runtime) buildSummary() summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := readClock()
	s := summary{node: series{sample: r.sampler.readSample(now)}}
	for _, pod := range r.pods {
		maps.DeleteFunc(pod.containers, func(_ string, c *container) bool {
			return !c.exitTime.IsZero() && now.Sub(c.exitTime) > exitedContainerTTL
		})
		if len(pod.containers) > 0 {
			s.pods = append(s.pods, series{sample: pod.readSample(now), labels: pod.labels})
		}
		for _, c := range pod.containers {
			s.containers = append(s.containers, series{sample: c.readSample(now), labels: c.labels, startTime: c.startTime})
		}
	}
	slices.SortFunc(s.pods, compareLabels)
	slices.SortFunc(s.containers, compareLabels)
	return s
}

func (c *container) readSample(now time.Time) sample {
	if !c.exitTime.IsZero() {
		return sample{timestamp: now}
	}
	return c.sampler.readSample(now)
}

// readSample reports a CPU counter of 0 before the first scheduled sample: unlike containers, pods are not sampled on
// demand.
func (p *runningPod) readSample(now time.Time) sample {
	latest := p.sampler.readSample(now)
	if p.sampler.interval != (HousekeepingInterval{}) && p.sampler.latest.timestamp.IsZero() {
		latest.cpuSeconds = 0
	}
	return latest
}

func compareLabels(a, b series) int {
	return slices.CompareFunc(a.labels, b.labels, func(x, y *dto.LabelPair) int {
		return cmp.Compare(x.GetValue(), y.GetValue())
	})
}

func newLabelPair(name, value string) *dto.LabelPair {
	return &dto.LabelPair{Name: &name, Value: &value}
}
