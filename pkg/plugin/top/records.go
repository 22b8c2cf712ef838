package top

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// usageValues holds nanocores and bytes. Usage needs more precision than the millicores of resources.Amounts.
type usageValues [resources.KindCount]float64

func newUsageValues(list corev1.ResourceList) usageValues {
	return usageValues{
		resources.CPU:    max(0, math.Round(list.Cpu().AsApproximateFloat64()*1e9)),
		resources.Memory: max(0, math.Round(list.Memory().AsApproximateFloat64())),
	}
}

func (u *usageValues) add(other usageValues) {
	for kind := range u {
		u[kind] += other[kind]
	}
}

// swapValues holds bytes. usage is valid only if hasUsage is true. Only nodes have a capacity.
type swapValues struct {
	usage, capacity float64
	hasUsage        bool
}

func newSwapValues(usage corev1.ResourceList) swapValues {
	quantity, hasUsage := usage["swap"]
	return swapValues{usage: max(0, math.Round(quantity.AsApproximateFloat64())), hasUsage: hasUsage}
}

// convertToUsageUnit returns amounts[kind] in nanocores or bytes.
func convertToUsageUnit(amounts resources.Amounts, kind resources.Kind) float64 {
	if kind == resources.CPU {
		return float64(amounts[kind]) * 1e6
	}
	return float64(amounts[kind])
}

// requestsAndLimits describes a container or a group of containers. Zero means not set, as it does for the kubelet.
type requestsAndLimits struct{ request, limit resources.Amounts }

func newRequestsAndLimits(requests, limits corev1.ResourceList) requestsAndLimits {
	return requestsAndLimits{resources.FromList(requests), resources.FromList(limits)}
}

// addAmounts adds amounts to sum. Unlike Amounts.Add it does not saturate at resources.Max, which the memory of a large
// workload or cluster can exceed.
func addAmounts(sum *resources.Amounts, amounts resources.Amounts) {
	for kind := range resources.KindCount {
		sum[kind] += min(amounts[kind], math.MaxInt64-sum[kind])
	}
}

// sumRequestsAndLimits adds up members. The sum has no limit if any member has none.
func sumRequestsAndLimits(members []requestsAndLimits) (sum requestsAndLimits) {
	for _, member := range members {
		addAmounts(&sum.request, member.request)
		addAmounts(&sum.limit, member.limit)
	}
	for kind := range resources.KindCount {
		if slices.ContainsFunc(members, func(member requestsAndLimits) bool { return member.limit[kind] == 0 }) {
			sum.limit[kind] = 0
		}
	}
	return sum
}

// owner is the kind and name of a controller in a pod's namespace.
type owner struct{ kind, name string }

func findOwner(object metav1.Object) owner {
	// A static pod is owned by its node, which is not a workload.
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil && ref.Kind != "Node" {
		return owner{ref.Kind, ref.Name}
	}
	return owner{}
}

// podRecord holds the pod fields that top uses.
type podRecord struct {
	resources requestsAndLimits
	node      string
	owner     owner
	// containerNames and containerResources are parallel slices of the sidecars and main containers.
	containerNames     []string
	containerResources []requestsAndLimits
}

// transformPod records the resources in effect, which lag the spec during a resize. It skips init containers other
// than sidecars, because the pod has no usage until they complete.
func transformPod(p *corev1.Pod) podRecord {
	record := podRecord{node: p.Spec.NodeName, owner: findOwner(p)}
	addContainer := func(c *corev1.Container, statuses []corev1.ContainerStatus) {
		effective := &c.Resources
		for i := range statuses {
			if statuses[i].Name == c.Name && statuses[i].Resources != nil {
				effective = statuses[i].Resources
			}
		}
		record.containerNames = append(record.containerNames, c.Name)
		record.containerResources = append(record.containerResources, newRequestsAndLimits(effective.Requests, effective.Limits))
	}
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			addContainer(c, p.Status.InitContainerStatuses)
		}
	}
	for i := range p.Spec.Containers {
		addContainer(&p.Spec.Containers[i], p.Status.ContainerStatuses)
	}
	record.resources = sumRequestsAndLimits(record.containerResources)
	if p.Spec.Resources != nil {
		podLevel := newRequestsAndLimits(p.Spec.Resources.Requests, p.Spec.Resources.Limits)
		for kind := range resources.KindCount {
			if request := podLevel.request[kind]; request > 0 {
				record.resources.request[kind] = request
			}
			if limit := podLevel.limit[kind]; limit > 0 && (record.resources.limit[kind] == 0 || limit < record.resources.limit[kind]) {
				record.resources.limit[kind] = limit
			}
		}
	}
	return record
}

// transformScheduledPod records the resources that the scheduler reserves for p, including init containers and
// overhead.
func transformScheduledPod(p *corev1.Pod) podRecord {
	options := resourcehelper.PodResourcesOptions{UseStatusResources: true}
	return podRecord{node: p.Spec.NodeName, resources: newRequestsAndLimits(resourcehelper.PodRequests(p, options), resourcehelper.PodLimits(p, options))}
}

// nodeRecord holds the node fields that top uses.
type nodeRecord struct {
	allocatable  resources.Amounts
	swapCapacity float64
}

func transformNode(n *corev1.Node) nodeRecord {
	record := nodeRecord{allocatable: resources.FromList(n.Status.Allocatable)}
	if swap := n.Status.NodeInfo.Swap; swap != nil && swap.Capacity != nil {
		record.swapCapacity = float64(max(0, *swap.Capacity))
	}
	return record
}

// usageSample is the usage of a pod or node.
type usageSample struct {
	usage      usageValues
	swap       swapValues
	containers []containerSample
}

type containerSample struct {
	name  string
	usage usageValues
	swap  swapValues
}

func transformNodeMetrics(m *metrics.NodeMetrics) usageSample {
	return usageSample{usage: newUsageValues(m.Usage), swap: newSwapValues(m.Usage)}
}

func transformPodMetrics(m *metrics.PodMetrics) usageSample {
	sample := usageSample{containers: make([]containerSample, len(m.Containers))}
	containerSwap := make([]swapValues, len(m.Containers))
	for i, c := range m.Containers {
		containerSwap[i] = newSwapValues(c.Usage)
		sample.containers[i] = containerSample{c.Name, newUsageValues(c.Usage), containerSwap[i]}
		sample.usage.add(sample.containers[i].usage)
	}
	sample.swap = sumSwap(containerSwap)
	return sample
}
