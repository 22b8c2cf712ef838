package sandbox

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// NewResourceList returns a ResourceList with the quantities cpu and memory, omitting an empty one.
func NewResourceList(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, quantity := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if quantity != "" {
			list[name] = resource.MustParse(quantity)
		}
	}
	return list
}

// NewContainer returns a container with the given requests and limits, which may be nil.
func NewContainer(name string, requests, limits corev1.ResourceList) corev1.Container {
	return corev1.Container{
		Name:      name,
		Image:     "registry.example/" + name + ":1.0.0",
		Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits},
	}
}

// NewDeployment returns a Deployment whose pods have the label app=name.
func NewDeployment(namespace, name string, replicas int32, containers ...corev1.Container) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}},
				Spec:       corev1.PodSpec{Containers: containers},
			},
		},
	}
}

// NewRealisticPod returns a pod of app with a production-like size: about 7 KB with its status. Its container "app" uses
// 250m and 200Mi, and "proxy" 50m and 40Mi. If the garbage collector runs, also seed the ReplicaSet in the pod's
// owner reference.
func NewRealisticPod(namespace, name, app, node string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:    namespace,
			Name:         name,
			GenerateName: app + "-" + templateHash + "-",
			Labels:       NewRealisticLabels(namespace, app),
			Annotations: map[string]string{
				"prometheus.io/scrape": "true",
				"prometheus.io/port":   "8080",
				"checksum/config":      strings.Repeat("5f3a", 16),
				fleet.CPU:              "app=250m,proxy=50m",
				fleet.Memory:           "app=200Mi,proxy=40Mi",
			},
			OwnerReferences: []metav1.OwnerReference{NewOwnerReference(namespace, app)},
		},
		Spec: corev1.PodSpec{
			NodeName: node,
			Containers: []corev1.Container{
				addRealisticFields(NewContainer("app", NewResourceList("500m", "256Mi"), NewResourceList("2", "512Mi")), 8080),
				addRealisticFields(NewContainer("proxy", NewResourceList("100m", "64Mi"), NewResourceList("1", "128Mi")), 15001),
			},
			Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{
				ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: app}},
			}}},
		},
		Status: corev1.PodStatus{QOSClass: corev1.PodQOSBurstable},
	}
	pod.ManagedFields = buildManagedFields(pod)
	return pod
}

const templateHash = "6d4cf56db6"

// NewRealisticLabels returns the labels of an app's realistic pods.
func NewRealisticLabels(namespace, app string) map[string]string {
	return map[string]string{
		"app":                          app,
		"app.kubernetes.io/name":       app,
		"app.kubernetes.io/instance":   app + "-" + namespace,
		"app.kubernetes.io/version":    "1.0.0",
		"app.kubernetes.io/managed-by": "Helm",
		"pod-template-hash":            templateHash,
	}
}

// NewOwnerReference returns the controller reference of an app's realistic pods.
func NewOwnerReference(namespace, app string) metav1.OwnerReference {
	name := app + "-" + templateHash
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, UID: types.UID(namespace + "." + name), Controller: new(true)}
}

func addRealisticFields(c corev1.Container, port int32) corev1.Container {
	const envVarCount = 10
	for i := range envVarCount {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprintf("SERVICE_SETTING_%d", i), Value: fmt.Sprintf("backend-%d.example:8443", i)})
	}
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(port)}}}
	c.Ports = []corev1.ContainerPort{{Name: c.Name, ContainerPort: port}}
	c.ReadinessProbe, c.LivenessProbe = probe, probe
	c.VolumeMounts = []corev1.VolumeMount{{Name: "config", MountPath: "/etc/" + c.Name, ReadOnly: true}}
	return c
}

// buildManagedFields returns metadata.managedFields for pod, which is nearly half of a real pod's size.
func buildManagedFields(pod *corev1.Pod) []metav1.ManagedFieldsEntry {
	var containers, conditions, labels []string
	for _, c := range pod.Spec.Containers {
		var env []string
		for _, variable := range c.Env {
			env = append(env, formatListItem("name", variable.Name, formatLeafFields("name", "value")))
		}
		probe := formatLeafFields("failureThreshold", "httpGet", "periodSeconds", "successThreshold", "timeoutSeconds")
		containers = append(containers, formatListItem("name", c.Name,
			formatField("env", env...), formatField("livenessProbe", probe), formatField("readinessProbe", probe),
			formatField("resources", formatField("limits", formatLeafFields("cpu", "memory")), formatField("requests", formatLeafFields("cpu", "memory"))),
			formatLeafFields("image", "imagePullPolicy", "name", "ports", "terminationMessagePath", "terminationMessagePolicy", "volumeMounts")))
	}
	for _, conditionType := range []string{"ContainersReady", "Initialized", "PodReadyToStartContainers", "Ready"} {
		conditions = append(conditions, formatListItem("type", conditionType, formatLeafFields("lastProbeTime", "lastTransitionTime", "observedGeneration", "status", "type")))
	}
	for key := range pod.Labels {
		labels = append(labels, formatField(key))
	}
	newEntry := func(manager, subresource string, fields ...string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{
			Manager: manager, Subresource: subresource, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1",
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1("{" + strings.Join(fields, ",") + "}"),
		}
	}
	return []metav1.ManagedFieldsEntry{
		newEntry("kube-controller-manager", "",
			formatField("metadata", formatField("labels", labels...), formatLeafFields("annotations", "generateName", "ownerReferences")),
			formatField("spec", formatField("containers", containers...),
				formatLeafFields("dnsPolicy", "enableServiceLinks", "restartPolicy", "schedulerName", "securityContext", "terminationGracePeriodSeconds", "volumes"))),
		newEntry("kubelet", "status",
			formatField("status", formatField("conditions", conditions...), formatLeafFields("containerStatuses", "hostIP", "hostIPs", "phase", "podIP", "podIPs", "startTime"))),
	}
}

func formatField(name string, children ...string) string {
	return `"f:` + name + `":{` + strings.Join(children, ",") + "}"
}

func formatListItem(key, value string, children ...string) string {
	return `"k:{\"` + key + `\":\"` + value + `\"}":{".":{},` + strings.Join(children, ",") + "}"
}

func formatLeafFields(names ...string) string {
	return `"f:` + strings.Join(names, `":{},"f:`) + `":{}`
}
