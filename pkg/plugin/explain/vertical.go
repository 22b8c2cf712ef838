package explain

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func (e *Explanation) describeVertical(a cluster.Autoscaler) {
	verb := "sets the resources of"
	if !a.IsActive() || e.isPaused() {
		verb = "recommends resources for"
	}
	e.Summary = fmt.Sprintf("%s %s %s (update mode: %s)", a, verb, e.Target, a.UpdateMode())
	if e.Recommendation = a.Vertical.Status.Recommendation; e.Recommendation == nil {
		return
	}
	for _, c := range e.Recommendation.ContainerRecommendations {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			target, isControlled := c.Target[name]
			if !isControlled {
				continue
			}
			text := fmt.Sprintf("%s of %s for container %s", formatQuantity(name, target), name, c.ContainerName)
			if upperBound, hasUpperBound := c.UpperBound[name]; hasUpperBound {
				text += fmt.Sprintf("; recommended range %s to %s", formatQuantity(name, c.LowerBound[name]), formatQuantity(name, upperBound))
			}
			if uncapped, ok := c.UncappedTarget[name]; ok && formatQuantity(name, uncapped) != formatQuantity(name, target) {
				text += fmt.Sprintf("; %s before minimum and maximum bounds are applied", formatQuantity(name, uncapped))
			}
			e.addDetail("Target", "%s", text)
		}
	}
}

// formatQuantity formats CPU from millicores, because the upper bound of a VPA with a short history overflows int64
// nanocores.
func formatQuantity(name corev1.ResourceName, q resource.Quantity) string {
	if name == corev1.ResourceCPU {
		return resource.NewMilliQuantity(q.MilliValue(), resource.DecimalSI).String()
	}
	return terminal.FormatCompactMemory(float64(q.Value()))
}
