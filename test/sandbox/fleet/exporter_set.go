package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// exporterSet holds the metrics endpoints of all pods whose workload has RequestRate or QueueDepth.
type exporterSet struct {
	mu        sync.Mutex
	isClosed  bool
	exporters map[types.UID]*exporter
	// exportersByName keeps the exporters of deleted pods, for their statistics.
	exportersByName map[types.NamespacedName]*exporter
	// podCounts is the number of exporters ever created for each workload, which gives each its own random stream.
	podCounts map[types.UID]uint64
	fillers   map[int]*filler
}

func newExporterSet() *exporterSet {
	return &exporterSet{
		exporters:       map[types.UID]*exporter{},
		exportersByName: map[types.NamespacedName]*exporter{},
		podCounts:       map[types.UID]uint64{},
		fillers:         map[int]*filler{},
	}
}

// ListScrapeStats returns the statistics of each exporting pod of namespace by pod name, including deleted pods.
func (f *Fleet) ListScrapeStats(namespace string) map[string]ScrapeStats {
	s := f.balancer.exporters
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := map[string]ScrapeStats{}
	for name, e := range s.exportersByName {
		if name.Namespace == namespace {
			e.mu.Lock()
			stats[name.Name] = e.stats
			e.mu.Unlock()
		}
	}
	return stats
}

// findIP returns the address of the exporter of the pod with uid, or "" if it has none.
func (s *exporterSet) findIP(uid types.UID) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.exporters[uid]; e != nil {
		return e.ip
	}
	return ""
}

// syncPod makes the endpoint of pod serve share while the first container is running. It ignores a pod without an IP.
func (s *exporterSet) syncPod(pod *corev1.Pod, share demand) error {
	if share.exporter == nil {
		s.removePod(pod.UID)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed || pod.Status.PodIP == "" {
		return nil
	}
	e := s.getOrCreateExporter(pod, share.exporter)
	container := findContainerStatus(pod.Status.ContainerStatuses, pod.Spec.Containers[0].Name)
	if container == nil || container.State.Running == nil {
		e.closeListener()
		return nil
	}
	fault, faultErr := parseMetricsFault(cmp.Or(pod.Annotations[MetricsFault], share.exporter.fault))
	s.updateExporter(e, container.ContainerID, share, cmp.Or(pod.Annotations["prometheus.io/path"], "/metrics"), fault)
	port, err := findMetricsPort(pod)
	if err != nil || fault == FaultRefuse {
		e.closeListener()
		return errors.Join(faultErr, err)
	}
	return errors.Join(faultErr, e.listen(port))
}

func (s *exporterSet) getOrCreateExporter(pod *corev1.Pod, spec *exporterSpec) *exporter {
	e := s.exporters[pod.UID]
	if e == nil {
		e = &exporter{ordinal: s.podCounts[spec.workloadUID]}
		s.podCounts[spec.workloadUID]++
		s.exporters[pod.UID] = e
		s.exportersByName[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = e
	}
	if e.ip != pod.Status.PodIP {
		e.closeListener()
		e.ip = pod.Status.PodIP
	}
	return e
}

// updateExporter sets what e serves. A new containerID or Poisson seed resets the counter.
func (s *exporterSet) updateExporter(e *exporter, containerID string, share demand, path, fault string) {
	spec := share.exporter
	if s.fillers[spec.fillerSeriesCount] == nil {
		s.fillers[spec.fillerSeriesCount] = newFiller(spec.fillerSeriesCount)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	if e.containerID != containerID || !ptr.Equal(e.poissonSeed, spec.poissonSeed) {
		var random *rand.Rand
		if spec.poissonSeed != nil {
			random = rand.New(rand.NewPCG(*spec.poissonSeed, e.ordinal))
		}
		e.containerID, e.poissonSeed, e.requests = containerID, spec.poissonSeed, newRequestCounter(random, now)
	}
	e.requests.setRate(ptr.Deref(share.requestRate, 0), now)
	e.state = exporterState{path: path, fault: fault, filler: s.fillers[spec.fillerSeriesCount]}
	if spec.hasQueue {
		e.state.queueDepth = new(ptr.Deref(share.queueDepth, 0))
	}
}

func (s *exporterSet) removePod(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.exporters[uid]; e != nil {
		e.closeListener()
		delete(s.exporters, uid)
	}
}

func (s *exporterSet) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isClosed = true
	for _, e := range s.exporters {
		e.closeListener()
	}
}

// findMetricsPort returns the pod's annotated port, else its port called metrics or http-metrics, else its only port.
func findMetricsPort(pod *corev1.Pod) (string, error) {
	if port := pod.Annotations["prometheus.io/port"]; port != "" {
		return port, nil
	}
	var ports []string
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			number := strconv.Itoa(int(port.ContainerPort))
			if port.Name == "metrics" || port.Name == "http-metrics" {
				return number, nil
			}
			ports = append(ports, number)
		}
	}
	if len(ports) != 1 {
		return "", fmt.Errorf("exporting metrics: the pod has %d ports; set prometheus.io/port, or name one port metrics", len(ports))
	}
	return ports[0], nil
}
