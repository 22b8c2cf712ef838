package store_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

const (
	// An instance's working set is (its index + 1) * memoryStep, so served memory identifies the instance.
	memoryStep = 16 << 20
	// sandboxMemory is the excess of a pod's total over its containers' sum, and so identifies the pod series.
	sandboxMemory = 300 << 10
)

// instance is one run of a container.
type instance struct {
	storetest.Process
	podGeneration *podGeneration
	// reportedStart is the value of container_start_time_seconds.
	reportedStart float64
	// endedAt is zero while it runs. Its kubelet reports it until reportedUntil.
	endedAt, reportedUntil time.Time
	// cached is the sample that the kubelet repeats until refreshAt.
	cached    store.ContainerSample
	refreshAt time.Time
	// Until faultUntil, fault replaces its statistics with zeros.
	fault      func(*store.Sample)
	faultUntil time.Time
}

// hasExactStart reports whether reportedStart identifies the instance.
func (in *instance) hasExactStart() bool { return in.podGeneration.startMode == exactStart }

type startMode int

const (
	exactStart startMode = iota
	negativeStart
	podCreationStart
)

// podGeneration is one pod UID.
type podGeneration struct {
	object     *corev1.Pod
	generation int
	startMode  startMode
	instances  []*instance
	running    []*instance
}

// computeCPUSeconds returns the true counter of the pod's cgroup at t.
func (p *podGeneration) computeCPUSeconds(t time.Time) float64 {
	total := 0.02
	for _, in := range p.instances {
		end := t
		if !in.endedAt.IsZero() && in.endedAt.Before(t) {
			end = in.endedAt
		}
		total += in.Cores * max(0, end.Sub(in.Start).Seconds())
	}
	return total
}

// modelPod is the actual state of one pod name. The inventory is updated late.
type modelPod struct {
	*podGeneration
	name       string
	containers []string
	// knownGeneration is the generation in the inventory.
	knownGeneration int
}

// model is a cluster whose true usage is known.
type model struct {
	*rapid.T
	random    *rand.Rand
	inventory *inventory.Inventory
	store     *store.Store
	nodes     []*modelNode
	pods      []*modelPod
	instances []*instance
	// servedCount and podSeriesCount count the checks that found usage, and usage from the pod series.
	servedCount, podSeriesCount int
}

func TestStoreMatchesModelUnderRandomFaults(t *testing.T) {
	const seedCount, stepCount = 200, 300
	var checkCount, servedCount, podSeriesCount int
	inventorytest.CheckProperty(t, seedCount, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			inventorytest.AdvanceVirtualClock()
			m := newModel(t)
			for range stepCount {
				m.injectFault()
				m.runStep(true)
				m.checkServedValues()
			}
			checkCount, servedCount, podSeriesCount = checkCount+stepCount*len(m.pods), servedCount+m.servedCount, podSeriesCount+m.podSeriesCount
			for start := time.Now(); time.Since(start) < 2*time.Minute; {
				m.runStep(false)
				m.checkServedValues()
			}
			m.checkAllAreCurrent()
		})
	})
	t.Logf("%d checks: %d with usage, %d from pod series", checkCount, servedCount, podSeriesCount)
	if servedCount < checkCount*2/3 || podSeriesCount < checkCount/100 {
		t.Errorf("too few checks found usage")
	}
}

func newModel(t *rapid.T) *model {
	// The fault probabilities need uniform draws, and rapid biases its own toward small values.
	seeds := rapid.Uint64()
	m := &model{T: t, random: rand.New(rand.NewPCG(seeds.Draw(t, "seed1"), seeds.Draw(t, "seed2"))), inventory: inventory.New(inventory.Options{})}
	m.store = store.New(m.inventory, resolution)
	for _, name := range []string{"a", "b"} {
		m.nodes = append(m.nodes, &modelNode{name: name, podTotals: podTotalMode(m.random.IntN(int(podTotalModeCount)))})
		m.inventory.SetNode(inventorytest.NewNode(name))
	}
	for i, containers := range [][]string{{"app", "proxy"}, {"app", "proxy"}, {"app", idleSidecar}, {"app"}, {"app"}} {
		p := &modelPod{name: fmt.Sprint("web-", i), containers: containers}
		m.replacePod(p)
		m.updateInventory(p)
		m.pods = append(m.pods, p)
	}
	return m
}

// idleSidecar names a container whose actual CPU usage and working set are zero.
const idleSidecar = "idle"

func (m *model) isOneIn(n int) bool { return m.random.IntN(n) == 0 }

func (m *model) pickDuration(limit time.Duration) time.Duration {
	return time.Duration(m.random.Int64N(int64(limit))).Truncate(time.Millisecond)
}

// pickFaultEnd returns a time between 1 ms and 17 minutes from now, log-uniformly. The longest faults exceed the test's duration.
func (m *model) pickFaultEnd() time.Time {
	return time.Now().Add(time.Duration(math.Exp2(20*m.random.Float64())) * time.Millisecond)
}

func (m *model) injectFault() {
	switch p := m.pods[m.random.IntN(len(m.pods))]; {
	case m.isOneIn(25):
		m.replacePod(p)
	case m.isOneIn(15):
		time.Sleep(time.Second) // An instance is identified by its start time.
		m.startContainer(p, m.random.IntN(len(p.containers)))
		// Otherwise the inventory is updated later, or never. Without an exact start time,
		// the status is the only record that a restart has happened.
		if p.startMode != exactStart || m.isOneIn(2) {
			m.updateInventory(p)
		}
	case m.isOneIn(10):
		in := p.running[m.random.IntN(len(p.running))]
		in.fault, in.faultUntil = []func(*store.Sample){writePlaceholder, writeCPUPlaceholder, zeroMemory}[m.random.IntN(3)], m.pickFaultEnd()
	case m.isOneIn(14):
		node := m.nodes[m.random.IntN(len(m.nodes))]
		node.fault, node.faultUntil = nodeFault(m.random.IntN(int(nodeFaultCount))), m.pickFaultEnd()
	}
}

// replacePod creates a new pod of the same name, on either node.
func (m *model) replacePod(p *modelPod) {
	next := &podGeneration{generation: 1, running: make([]*instance, len(p.containers))}
	if m.isOneIn(3) {
		next.startMode = negativeStart + startMode(m.random.IntN(2))
	}
	if p.podGeneration != nil {
		// A watch skips no pod, and a kubelet replaces one with a delay.
		m.updateInventory(p)
		time.Sleep(time.Second)
		for _, in := range p.running {
			m.endInstance(in)
		}
		next.generation = p.generation + 1
	}
	created := time.Now().Truncate(time.Second)
	if next.startMode == podCreationStart {
		time.Sleep(time.Second + m.pickDuration(20*time.Second))
	}
	next.object = inventorytest.NewPod("shop", p.name, m.nodes[m.random.IntN(len(m.nodes))].name, time.Now(), p.containers...)
	next.object.CreationTimestamp.Time = created
	p.podGeneration = next
	for i := range p.containers {
		m.startContainer(p, i)
	}
	// A series without a start time, as every pod series is, changes its pod with no record but the watch event.
	// A store that withheld it during a possible watch lag could never serve it.
	if len(p.containers) == 1 || p.startMode == negativeStart {
		m.updateInventory(p)
	}
}

func (m *model) endInstance(in *instance) {
	in.endedAt, in.reportedUntil = time.Now(), time.Now().Add(m.pickDuration(40*time.Second))
}

func (m *model) startContainer(p *modelPod, index int) {
	status := &p.object.Status.ContainerStatuses[index]
	restartCount := status.RestartCount
	if previous := p.running[index]; previous != nil {
		m.endInstance(previous)
		restartCount++
	}
	*status = inventorytest.NewRunningStatus(status.Name, time.Now())
	status.RestartCount = restartCount
	in := &instance{podGeneration: p.podGeneration, Process: storetest.Process{
		Namespace: "shop", Pod: p.name, Container: status.Name,
		Start: time.Now(), Cores: 0.03 + 2*m.random.Float64(), Memory: int64(len(m.instances)+1) * memoryStep,
	}}
	if status.Name == idleSidecar {
		in.Cores, in.Memory, in.Offset = 0, 0, 1e-7
	}
	in.reportedStart = [...]float64{
		exactStart: in.TakeSample(in.Start).Start, negativeStart: -62135596800, podCreationStart: float64(p.object.CreationTimestamp.Unix()),
	}[p.startMode]
	p.running[index], p.instances, m.instances = in, append(p.instances, in), append(m.instances, in)
}

func (m *model) updateInventory(p *modelPod) {
	p.knownGeneration = p.generation
	m.inventory.SetPod(p.object)
}

// runStep advances the clock, and randomly updates the inventory and scrapes each node.
func (m *model) runStep(hasFaults bool) {
	time.Sleep(time.Millisecond + m.pickDuration(6*time.Second))
	for _, p := range m.pods {
		if m.isOneIn(2) {
			m.updateInventory(p)
		}
	}
	for _, node := range m.nodes {
		switch record := m.inventory.Node(node.name); {
		case hasFaults && m.isOneIn(2):
		case hasFaults && m.isOneIn(4):
			m.store.RecordScrapeFailure(record, reason.Unreachable)
		default:
			m.store.Ingest(record, m.buildScrapeResult(node, hasFaults))
		}
	}
}

// checkServedValues requires that every served value is the true usage of an instance of that pod.
func (m *model) checkServedValues() {
	for _, p := range m.pods {
		record := m.inventory.Pod("shop", p.name)
		usage := m.store.Pod(record)
		if usage == nil {
			continue
		}
		m.servedCount++
		if len(usage.Containers) != len(p.containers) || usage.Window < 2*time.Second {
			m.Fatalf("%s is served as %s over %s", p.name, formatUsage(usage), usage.Window)
		}
		for _, c := range usage.Containers {
			if actual, expected := float64(c.CPU)/1e9, m.findTrueCores(p, record, usage, c); math.Abs(actual-expected) > 1e-6 {
				m.Fatalf("%s/%s is served with %v cores, expected %v", p.name, c.Name, actual, expected)
			}
		}
	}
}

// findTrueCores identifies the instance whose memory c has, checks that it belongs to record, and returns its CPU usage.
func (m *model) findTrueCores(p *modelPod, record *inventory.Pod, usage *store.Usage, c store.ContainerUsage) float64 {
	if c.Memory == 0 {
		if c.Name != idleSidecar {
			m.Fatalf("%s/%s is served with a working set of 0", p.name, c.Name)
		}
		return 0
	}
	in := m.instances[c.Memory/memoryStep-1]
	// The next pod's usage is the true usage under this name while the inventory lags.
	if in.Pod != p.name || in.Container != c.Name || in.podGeneration.object.Spec.NodeName != record.NodeName() || in.podGeneration.generation < p.knownGeneration {
		m.Fatalf("%s of generation %d on %s is served with the usage of %+v", p.name, p.knownGeneration, record.NodeName(), in)
	}
	if c.Memory%memoryStep == 0 {
		return in.Cores
	}
	m.podSeriesCount++
	end := usage.Timestamp.Time()
	return (in.podGeneration.computeCPUSeconds(end) - in.podGeneration.computeCPUSeconds(end.Add(-usage.Window))) / usage.Window.Seconds()
}

func (m *model) checkAllAreCurrent() {
	for _, p := range m.pods {
		usage := m.store.Pod(m.inventory.Pod("shop", p.name))
		for i, in := range p.running {
			if usage == nil || usage.Containers[i].Memory != in.Memory {
				m.Fatalf("after two minutes without faults, %s is served as %s", p.name, formatUsage(usage))
			}
		}
	}
}
