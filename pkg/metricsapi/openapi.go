package metricsapi

import (
	"strings"

	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
	v1 "k8s.io/metrics/pkg/apis/metrics/v1"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/pkg/metricsapi/metaopenapi"
)

// GetOpenAPIDefinitions returns the OpenAPI models of both versions, and those of k8s.io/apimachinery. k8s.io/metrics has
// none, so they are defined here.
func GetOpenAPIDefinitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	definitions := metaopenapi.GetOpenAPIDefinitions(ref)
	for _, podModel := range []string{v1.PodMetrics{}.OpenAPIModelName(), v1beta1.PodMetrics{}.OpenAPIModelName()} {
		defineVersion(definitions, strings.TrimSuffix(podModel, string(podKind)), ref)
	}
	return definitions
}

func defineVersion(definitions map[string]common.OpenAPIDefinition, prefix string, ref common.ReferenceCallback) {
	type properties = map[string]spec.Schema
	var (
		objectMeta, listMeta          = metav1.ObjectMeta{}.OpenAPIModelName(), metav1.ListMeta{}.OpenAPIModelName()
		timeModel, durationModel      = metav1.Time{}.OpenAPIModelName(), metav1.Duration{}.OpenAPIModelName()
		quantityModel, containerModel = quantity.Quantity{}.OpenAPIModelName(), prefix + "ContainerMetrics"
	)
	newRef := func(model string) *spec.Schema { return &spec.Schema{SchemaProps: spec.SchemaProps{Ref: ref(model)}} }
	defineModel := func(name, description string, p properties, required []string, dependencies ...string) {
		s := spec.Schema{SchemaProps: spec.SchemaProps{Description: description, Type: []string{"object"}, Properties: p, Required: required}}
		definitions[prefix+name] = common.OpenAPIDefinition{Schema: s, Dependencies: dependencies}
	}
	addTypeMeta := func(p properties) properties {
		for _, field := range []string{"kind", "apiVersion"} {
			p[field] = *spec.StringProperty().WithDescription(metav1.TypeMeta{}.SwaggerDoc()[field])
		}
		return p
	}
	buildMetricsProperties := func(field string, s *spec.Schema) properties {
		return addTypeMeta(properties{
			"metadata":  *newRef(objectMeta).WithDescription("The name, namespace, labels and creation time of the pod or node."),
			"timestamp": *newRef(timeModel).WithDescription("When the oldest sample was taken, by the node's clock."),
			"window":    *newRef(durationModel).WithDescription("The duration of the interval over which CPU usage is measured. It begins at timestamp minus window."),
			field:       *s,
		})
	}
	usage := spec.MapProperty(newRef(quantityModel)).WithDescription(
		"cpu is the mean usage in cores, memory the working set in bytes, and swap, where the kubelet reports it, is in bytes too.")

	defineModel("ContainerMetrics", "ContainerMetrics is the resource usage of one container.",
		properties{"name": *spec.StringProperty().WithDescription("The container's name in the pod."), "usage": *usage},
		[]string{"name", "usage"}, quantityModel)
	defineModel(string(nodeKind), "NodeMetrics is the latest resource usage of a node.",
		buildMetricsProperties("usage", usage), []string{"timestamp", "window", "usage"}, objectMeta, timeModel, durationModel, quantityModel)
	defineModel(string(podKind), "PodMetrics is the latest resource usage of a pod.",
		buildMetricsProperties("containers", spec.ArrayProperty(newRef(containerModel)).WithDescription("The usage of every running container.")),
		[]string{"timestamp", "window", "containers"}, objectMeta, timeModel, durationModel, containerModel)
	for _, name := range []string{string(nodeKind), string(podKind)} {
		defineModel(name+"List", name+"List is a list of "+name+".", addTypeMeta(properties{
			"metadata": *newRef(listMeta).WithDescription("The list's version, and the token for its next page."),
			"items":    *spec.ArrayProperty(newRef(prefix + name)).WithDescription("The items, by namespace and name."),
		}), []string{"items"}, listMeta, prefix+name)
	}
}
