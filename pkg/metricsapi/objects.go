package metricsapi

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// kind is one of the API's two kinds.
type kind string

const (
	nodeKind kind = "NodeMetrics"
	podKind  kind = "PodMetrics"

	resourceSwap corev1.ResourceName = "swap"
)

func getKind(object *inventory.Meta) kind {
	if object.Namespace == "" {
		return nodeKind
	}
	return podKind
}

func (k kind) groupResource() schema.GroupResource {
	if k == nodeKind {
		return metrics.Resource("nodes")
	}
	return metrics.Resource("pods")
}

// newObject returns an API object of kind k that has only metadata.
func (k kind) newObject(meta metav1.ObjectMeta) runtime.Object {
	if k == nodeKind {
		return &metrics.NodeMetrics{ObjectMeta: meta}
	}
	return &metrics.PodMetrics{ObjectMeta: meta}
}

// lazyObject references the store's data, and is converted to an API object only when an encoder requires one.
type lazyObject interface {
	runtime.Object
	toAPIObject() runtime.Object
}

// item is the lazyObject for a PodMetrics or a NodeMetrics.
type item struct{ usage *store.Usage }

func (item) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i item) DeepCopyObject() runtime.Object { return i }
func (i item) GetObjectMeta() metav1.Object   { return new(buildObjectMeta(i.usage)) }

func (i item) toAPIObject() runtime.Object {
	if getKind(i.usage.Object) == nodeKind {
		return new(buildNodeMetrics(i.usage))
	}
	return new(buildPodMetrics(i.usage))
}

// list is the lazyObject for a PodMetricsList or a NodeMetricsList.
type list struct {
	metav1.ListMeta
	kind kind
	// table is set if the JSON encoder must write the list as a Table.
	table *tableRequest
	// k8s.io/apiserver finds this field by reflection, so its name must not change.
	Items []item
}

func (*list) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (l *list) DeepCopyObject() runtime.Object {
	return &list{ListMeta: *l.DeepCopy(), kind: l.kind, table: l.table, Items: slices.Clone(l.Items)}
}

func (l *list) toAPIObject() runtime.Object {
	if l.kind == nodeKind {
		return &metrics.NodeMetricsList{ListMeta: l.ListMeta, Items: convertItems(l.Items, buildNodeMetrics)}
	}
	return &metrics.PodMetricsList{ListMeta: l.ListMeta, Items: convertItems(l.Items, buildPodMetrics)}
}

func convertItems[T any](items []item, convert func(*store.Usage) T) []T {
	converted := make([]T, len(items))
	for i := range items {
		converted[i] = convert(items[i].usage)
	}
	return converted
}

func formatVersion(v store.Version) string { return strconv.FormatInt(int64(v), 10) }

func buildObjectMeta(u *store.Usage) metav1.ObjectMeta {
	return buildObjectMetaWithLabels(u, u.Object.Labels.Map())
}

func buildObjectMetaWithLabels(u *store.Usage, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:              u.Object.Name,
		Namespace:         u.Object.Namespace,
		ResourceVersion:   formatVersion(u.Version),
		CreationTimestamp: metav1.NewTime(u.Object.CreatedAt.Time()),
		Labels:            labels,
	}
}

func buildNodeMetrics(u *store.Usage) metrics.NodeMetrics {
	return metrics.NodeMetrics{
		ObjectMeta: buildObjectMeta(u),
		Timestamp:  metav1.NewTime(u.Timestamp.Time()),
		Window:     metav1.Duration{Duration: u.Window},
		Usage:      buildResourceList(u.Containers[0]),
	}
}

func buildPodMetrics(u *store.Usage) metrics.PodMetrics {
	containers := make([]metrics.ContainerMetrics, len(u.Containers))
	for i, c := range u.Containers {
		containers[i] = metrics.ContainerMetrics{Name: c.Name, Usage: buildResourceList(c)}
	}
	return metrics.PodMetrics{
		ObjectMeta: buildObjectMeta(u),
		Timestamp:  metav1.NewTime(u.Timestamp.Time()),
		Window:     metav1.Duration{Duration: u.Window},
		Containers: containers,
	}
}

func buildResourceList(c store.ContainerUsage) corev1.ResourceList {
	usage := corev1.ResourceList{
		corev1.ResourceCPU:    *quantity.NewScaledQuantity(c.CPU, quantity.Nano),
		corev1.ResourceMemory: *quantity.NewQuantity(c.Memory, quantity.BinarySI),
	}
	if c.Swap != store.NoSwap {
		usage[resourceSwap] = *quantity.NewQuantity(c.Swap, quantity.BinarySI)
	}
	return usage
}
