package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Template is the cached record of a pod template.
type Template struct {
	// HasNodeName is set if the pods bypass the scheduler.
	HasNodeName bool

	containers []templateContainer
}

type templateContainer struct {
	name     string
	requests resources.Amounts
}

func newTemplate(template *corev1.PodTemplateSpec) *Template {
	if template == nil {
		return nil
	}
	t := &Template{HasNodeName: template.Spec.NodeName != ""}
	for _, c := range slices.Concat(template.Spec.Containers, template.Spec.InitContainers) {
		requests, limits := resources.FromList(c.Resources.Requests), resources.FromList(c.Resources.Limits)
		for k := range resources.KindCount {
			requests[k] = cmp.Or(requests[k], limits[k]) // The API server applies this default to pods, but not to templates.
		}
		t.containers = append(t.containers, templateContainer{c.Name, requests})
	}
	return t
}

// GetRequests returns the requests of the named container, and false if t is nil or has no such container.
func (t *Template) GetRequests(container string) (resources.Amounts, bool) {
	if t != nil {
		for _, c := range t.containers {
			if c.name == container {
				return c.requests, true
			}
		}
	}
	return resources.Amounts{}, false
}
