package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

const (
	loopbackIP = "127.0.0.1"
	// hostname is every node's Hostname address. The node's name would cause external DNS queries.
	hostname = "localhost"
	// swapCapacityBytes must be set, or kubectl top shows no swap for the node.
	swapCapacityBytes = 1 << 30
)

// NodeSpec describes a node. Only the name is required.
type NodeSpec struct {
	Name                string
	Labels, Annotations map[string]string
	// Unschedulable, like any taint, excludes the node from scheduling. Pods can still set spec.nodeName.
	Unschedulable bool
	Taints        []corev1.Taint
	// Allocatable defaults to 64 cores, 256 GiB and 250 pods.
	Allocatable corev1.ResourceList
	// MetricsPath defaults to /metrics/resource.
	MetricsPath string
	// Authority signs the kubelet's certificate instead of the cluster's CA.
	Authority *pki.Authority
	// IsPlainHTTP serves without TLS or authentication, like a kubelet's read-only port.
	IsPlainHTTP bool
}

// Fault replaces a kubelet's HTTP handler. healthy is the original handler.
type Fault func(w http.ResponseWriter, r *http.Request, healthy http.Handler)

// Node is a simulated node, whose kubelet listens on a loopback port.
type Node struct {
	Name string
	Port int

	spec     NodeSpec
	runtime  *runtime
	fleet    *Fleet
	listener *kubeletListener

	requestCount atomic.Int64
	lastToken    atomic.Value
	fault        atomic.Pointer[Fault]
}

// SystemUsage returns the usage of every node, excluding its pods.
func SystemUsage() Usage { return Usage{Cores: 0.1, MemoryBytes: 512 << 20} }

func (f *Fleet) startNode(spec NodeSpec) (n *Node, err error) {
	if spec.Allocatable == nil {
		spec.Allocatable = corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("64"),
			corev1.ResourceMemory: resource.MustParse("256Gi"),
			corev1.ResourcePods:   resource.MustParse("250"),
		}
	}
	n = &Node{Name: spec.Name, spec: spec, runtime: newRuntime(f.options.HousekeepingInterval, SystemUsage()), fleet: f}
	if f.options.HasSharedPort {
		n.spec.MetricsPath = "/" + spec.Name
		n.spec.Annotations = labels.Merge(spec.Annotations, labels.Set{inventory.MetricsPathAnnotation: n.spec.MetricsPath})
		n.listener, err = f.getOrStartSharedListener()
	} else {
		n.listener, err = f.startDedicatedListener(n)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the kubelet of %s: %w", spec.Name, err)
	}
	n.Port = n.listener.port
	return n, nil
}

// RequestCount returns the number of requests received, including those without a response.
func (n *Node) RequestCount() int64 { return n.requestCount.Load() }

// LastToken returns the bearer token of the latest request, if it had one.
func (n *Node) LastToken() string {
	token, _ := n.lastToken.Load().(string)
	return token
}

// Usage returns the node's actual current usage, including its pods.
func (n *Node) Usage() Usage { return n.runtime.currentUsage() }

// SetFault routes subsequent requests to fault. Nil restores the original handler.
func (n *Node) SetFault(fault Fault) { n.fault.Store(&fault) }

// Stop permanently closes the kubelet's listener and connections. It does not delete the Node object or its pods.
func (n *Node) Stop() { _ = n.listener.server.Close() }

// Hang is a Fault that never responds.
func Hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

// Fail returns a Fault that responds with the given HTTP status.
func Fail(status int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, http.StatusText(status), status)
	}
}

func (n *Node) handleRequest(w http.ResponseWriter, r *http.Request) {
	n.lastToken.Store(extractBearerToken(r))
	n.requestCount.Add(1)
	n.fleet.getTokenCounter(extractBearerToken(r)).Add(1)
	if fault := n.fault.Load(); fault != nil && *fault != nil {
		(*fault)(w, r, http.HandlerFunc(n.serveMetrics))
		return
	}
	n.serveMetrics(w, r)
}

func (n *Node) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if !n.spec.IsPlainHTTP {
		if status := n.fleet.authCache.checkRequest(r); status != http.StatusOK {
			http.Error(w, http.StatusText(status), status)
			return
		}
	}
	if r.URL.Path != cmp.Or(n.spec.MetricsPath, "/metrics/resource") {
		http.NotFound(w, r)
		return
	}
	n.fleet.encoder.writeResponse(w, r, n.runtime.buildSummary())
}

// BuildObject returns the Node object that the kubelet registers, with a realistic size.
func (n *Node) BuildObject() *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.buildLabels(), Annotations: n.spec.Annotations},
		Spec:       corev1.NodeSpec{Unschedulable: n.spec.Unschedulable, Taints: n.spec.Taints, ProviderID: "sandbox://" + n.Name},
		Status: corev1.NodeStatus{
			Capacity:    n.spec.Allocatable,
			Allocatable: n.spec.Allocatable,
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: loopbackIP},
				{Type: corev1.NodeHostName, Address: hostname},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(n.Port)}},
			NodeInfo: corev1.NodeSystemInfo{
				MachineID:               computeDigest(n.Name)[:32],
				OSImage:                 "Plimsoll sandbox",
				OperatingSystem:         "linux",
				Architecture:            "amd64",
				ContainerRuntimeVersion: "sandbox://1.0.0",
				KubeletVersion:          "v1.37.0-simulated",
				Swap:                    &corev1.NodeSwapStatus{Capacity: new(int64(swapCapacityBytes))},
			},
			Conditions: []corev1.NodeCondition{
				newNodeCondition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory"),
				newNodeCondition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure"),
				newNodeCondition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID"),
				newNodeCondition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady"),
			},
		},
	}
	const imageCount = 25
	for i := range imageCount {
		image := fmt.Sprintf("registry.example/team/service-%d", i)
		node.Status.Images = append(node.Status.Images,
			corev1.ContainerImage{Names: []string{image + "@sha256:" + computeDigest(image), image + ":1.0.0"}, SizeBytes: 100 << 20})
	}
	return node
}

func (n *Node) buildLabels() map[string]string {
	nodeLabels := map[string]string{
		corev1.LabelHostname:           n.Name,
		corev1.LabelOSStable:           "linux",
		corev1.LabelArchStable:         "amd64",
		corev1.LabelInstanceTypeStable: "simulated",
		corev1.LabelTopologyRegion:     "sandbox",
		corev1.LabelTopologyZone:       "sandbox-a",
	}
	maps.Copy(nodeLabels, n.spec.Labels)
	return nodeLabels
}

func newNodeCondition(conditionType corev1.NodeConditionType, status corev1.ConditionStatus, reason string) corev1.NodeCondition {
	now := metav1.Now()
	return corev1.NodeCondition{Type: conditionType, Status: status, Reason: reason, LastHeartbeatTime: now, LastTransitionTime: now}
}
