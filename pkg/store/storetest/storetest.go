// Package storetest builds scrape results for tests that populate a store directly.
package storetest

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// Process is an instance of a container, or a node, whose usage is constant.
type Process struct {
	Namespace, Pod, Container string
	Start                     time.Time
	Cores                     float64
	Memory                    int64
	// Offset is added to the CPU counter.
	Offset float64
}

// TakeSample returns the sample that a kubelet would report for p at the given time.
func (p *Process) TakeSample(at time.Time) store.ContainerSample {
	at = at.Truncate(time.Millisecond)
	sample := store.ContainerSample{
		Namespace: []byte(p.Namespace), Pod: []byte(p.Pod), Container: []byte(p.Container),
		Sample: store.Sample{
			CPU:    p.Cores*at.Sub(p.Start).Seconds() + p.Offset,
			Memory: float64(p.Memory),
			Start:  float64(p.Start.UnixMilli()) / 1000,
			At:     inventory.NewTime(at),
			Has:    store.CPU | store.Memory | store.Start | store.At,
		},
	}
	if p.Container == "" {
		sample.Start, sample.Has = 0, sample.Has&^store.Start
	}
	return sample
}

// NewScrapeResult returns the scrape result of a node whose time is clock. A process with an empty Pod is the node, and
// one with an empty Container is a pod's total.
func NewScrapeResult(clock time.Time, processes ...*Process) *store.ScrapeResult {
	result := &store.ScrapeResult{NodeTime: clock.Truncate(time.Second), RequestTime: time.Now(), ResponseTime: time.Now()}
	var pods []store.ContainerSample
	for _, p := range processes {
		switch sample := p.TakeSample(clock); {
		case p.Pod == "":
			result.Node = sample.Sample
		case p.Container == "":
			pods = append(pods, sample)
		default:
			result.Containers = append(result.Containers, sample)
		}
	}
	result.DecodePods = func() []store.ContainerSample { return pods }
	return result
}
