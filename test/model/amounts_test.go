package model

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The indexes of amounts.
const (
	cpu = iota
	memory
)

const mebibyte = 1 << 20

var resourceNames = [...]corev1.ResourceName{cpu: corev1.ResourceCPU, memory: corev1.ResourceMemory}

// amounts holds millicores and bytes. Zero means unset.
type amounts [2]int64

func parseAmounts(list corev1.ResourceList) amounts {
	return amounts{list.Cpu().MilliValue(), list.Memory().Value()}
}

func (a amounts) toResourceList() corev1.ResourceList {
	list := corev1.ResourceList{}
	if a[cpu] > 0 {
		list[corev1.ResourceCPU] = *resource.NewMilliQuantity(a[cpu], resource.DecimalSI)
	}
	if a[memory] > 0 {
		list[corev1.ResourceMemory] = *resource.NewQuantity(a[memory], resource.BinarySI)
	}
	return list
}

func (a amounts) add(b amounts) amounts      { return amounts{a[cpu] + b[cpu], a[memory] + b[memory]} }
func (a amounts) subtract(b amounts) amounts { return amounts{a[cpu] - b[cpu], a[memory] - b[memory]} }
func (a amounts) fitsIn(b amounts) bool      { return a[cpu] <= b[cpu] && a[memory] <= b[memory] }
func (a amounts) String() string             { return fmt.Sprintf("%dm/%dMi", a[cpu], a[memory]/mebibyte) }

// containerSize holds the resources of a pod's only container.
type containerSize struct{ requests, limits amounts }

func parseContainerSize(object *corev1.Pod) containerSize {
	requirements := object.Spec.Containers[0].Resources
	return containerSize{parseAmounts(requirements.Requests), parseAmounts(requirements.Limits)}
}

func (s containerSize) toRequirements() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: s.requests.toResourceList(), Limits: s.limits.toResourceList()}
}

func (s containerSize) String() string {
	return fmt.Sprintf("%s (memory limit %dMi)", s.requests, s.limits[memory]/mebibyte)
}
