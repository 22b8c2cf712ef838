package admission

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// Annotation marks a pod whose resources were set at admission. The upstream webhook uses the same key.
const Annotation = "vpaUpdates"

// maxContainers exceeds the container count of any real pod, and bounds the CPU cost of one request.
const maxContainers = 100

// Decision is the desired state of a new pod. The zero value leaves the pod unchanged.
type Decision struct {
	// VPAName is the name of the pod's VerticalPodAutoscaler.
	VPAName   string
	Resources sizing.Pod
	// Boosts lists the start-up boosts that Resources includes.
	Boosts []podinfo.Boost
}

// Sizer returns the Decision for a new pod.
type Sizer func(*inventory.Pod) Decision

// NewPodHandler returns the handler that sizes new pods.
func NewPodHandler(computeResources Sizer) http.Handler {
	return newReviewHandler(func(r *request[partialPod]) reviewResult {
		p := &r.Object
		if r.Operation != admissionv1.Create || len(p.Spec.Containers)+len(p.Spec.InitContainers) > maxContainers {
			return reviewResult{}
		}
		apiPod := p.toAPIPod(r.Namespace)
		record := inventory.NewPod(apiPod)
		record.Extension = podinfo.NewPod(apiPod)
		decision := computeResources(record)
		if decision.VPAName == "" {
			return reviewResult{}
		}
		patch := p.buildResourcesPatch(sizing.NewPod(record), decision.Resources)
		return reviewResult{patch: append(patch, p.buildAnnotationsPatch(&decision, patch != nil)...)}
	})
}

func (p *partialPod) buildResourcesPatch(from, to sizing.Pod) []patchOperation {
	var patch []patchOperation
	for i, desired := range to.Containers {
		index, list := i, p.Spec.Containers
		if i >= len(list) {
			index, list = i-len(list), p.Spec.InitContainers
		}
		if original := from.Containers[i]; original != desired {
			path := fmt.Sprintf("/spec/%s/%d/resources", desired.SpecFieldName(), index)
			existing := list[index].Resources
			if existing == nil {
				existing = &partialRequirements{}
				patch = append(patch, newAddOperation(path, struct{}{}))
			}
			patch = append(patch, buildAmountsPatch(path+"/requests", existing.Requests, desired.Requests.OmitEqual(original.Requests))...)
			patch = append(patch, buildAmountsPatch(path+"/limits", existing.Limits, desired.Limits.OmitEqual(original.Limits))...)
		}
	}
	return patch
}

// buildAnnotationsPatch records decision. It removes the other boost annotations, which were copied
// from another pod.
func (p *partialPod) buildAnnotationsPatch(decision *Decision, hasChangedResources bool) []patchOperation {
	existing, desired := p.Metadata.Annotations, map[string]string{}
	if hasChangedResources {
		desired[Annotation] = "Pod resources updated by " + decision.VPAName
	}
	for _, boost := range decision.Boosts {
		key, value := podinfo.FormatBoostAnnotation(boost)
		desired[key] = value
	}
	if existing == nil && len(desired) > 0 {
		return []patchOperation{newAddOperation("/metadata/annotations", desired)}
	}
	var patch []patchOperation
	for _, key := range slices.Sorted(maps.Keys(desired)) {
		if existing[key] != desired[key] {
			patch = append(patch, newAddOperation(formatAnnotationPath(key), desired[key]))
		}
	}
	for key := range existing {
		if strings.HasPrefix(key, podinfo.BoostAnnotationPrefix) && desired[key] == "" {
			patch = append(patch, patchOperation{Op: "remove", Path: formatAnnotationPath(key)})
		}
	}
	return patch
}

// formatAnnotationPath returns the JSON pointer of the annotation key.
func formatAnnotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// buildAmountsPatch sets individual keys if the resource list exists, so that its other resources are preserved.
func buildAmountsPatch(path string, existing partialResourceList, changed resources.Amounts) []patchOperation {
	if existing == nil && changed != (resources.Amounts{}) {
		return []patchOperation{newAddOperation(path, changed.ToResourceList())}
	}
	var patch []patchOperation
	for k := range resources.KindCount {
		if changed[k] > 0 {
			patch = append(patch, newAddOperation(path+"/"+string(k.Name()), k.ToQuantity(changed[k])))
		}
	}
	return patch
}
