package recommend

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

const (
	kindDeployment  = "Deployment"
	kindStatefulSet = "StatefulSet"
	kindDaemonSet   = "DaemonSet"
	kindCronJob     = "CronJob"
)

// workloadKey identifies a workload, or the target of an autoscaler.
type workloadKey struct{ namespace, kind, name string }

// workload is the part that the supported kinds have in common.
type workload struct {
	kind     string
	metadata *metav1.ObjectMeta
	// replicas is the number of scheduled nodes for a DaemonSet, and the parallelism for a CronJob.
	replicas int32
	podSpec  *corev1.PodSpec
}

func convertDeployment(d *appsv1.Deployment) workload {
	return workload{kindDeployment, &d.ObjectMeta, ptr.Deref(d.Spec.Replicas, 1), &d.Spec.Template.Spec}
}

func convertStatefulSet(s *appsv1.StatefulSet) workload {
	return workload{kindStatefulSet, &s.ObjectMeta, ptr.Deref(s.Spec.Replicas, 1), &s.Spec.Template.Spec}
}

func convertDaemonSet(d *appsv1.DaemonSet) workload {
	return workload{kindDaemonSet, &d.ObjectMeta, d.Status.DesiredNumberScheduled, &d.Spec.Template.Spec}
}

func convertCronJob(c *batchv1.CronJob) workload {
	job := &c.Spec.JobTemplate.Spec
	return workload{kindCronJob, &c.ObjectMeta, ptr.Deref(job.Parallelism, 1), &job.Template.Spec}
}

func (w *workload) key() workloadKey {
	return workloadKey{w.metadata.Namespace, w.kind, w.metadata.Name}
}

func (w *workload) isScalable() bool { return w.kind == kindDeployment || w.kind == kindStatefulSet }

// listContainers returns the containers in the order of sizing.Pod.
func (w *workload) listContainers() []corev1.Container {
	return slices.Concat(w.podSpec.Containers, w.podSpec.InitContainers)
}

// computePod returns the resources that the API server gives a pod of the template: a missing request defaults to
// the limit, and then both default to the namespace's LimitRange.
func (w *workload) computePod(defaults sizing.Requirements) sizing.Pod {
	var pod sizing.Pod
	if r := w.podSpec.Resources; r != nil {
		pod.PodLevel = sizing.Requirements{Requests: resources.FromList(r.Requests), Limits: resources.FromList(r.Limits)}
	}
	for i, spec := range w.listContainers() {
		c := sizing.Container{Name: spec.Name, Kind: inventory.Init}
		if i < len(w.podSpec.Containers) {
			c.Kind = inventory.Regular
		} else if ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			c.Kind = inventory.Sidecar
		}
		requests, limits := resources.NewList(spec.Resources.Requests), resources.NewList(spec.Resources.Limits)
		c.Requests, c.Limits = requests.Amounts, limits.Amounts
		for k := range resources.KindCount {
			if !requests.Has[k] {
				c.Requests[k] = cmp.Or(c.Limits[k], defaults.Requests[k])
			}
			if !limits.Has[k] {
				c.Limits[k] = defaults.Limits[k]
			}
		}
		pod.Containers = append(pod.Containers, c)
	}
	return pod
}

// computeQOSClass returns the class of pod. Pod-level resources, if set, determine it alone.
func computeQOSClass(pod sizing.Pod) corev1.PodQOSClass {
	all := []sizing.Requirements{pod.PodLevel}
	if pod.PodLevel == (sizing.Requirements{}) {
		all = nil
		for _, c := range pod.Containers {
			all = append(all, c.Requirements)
		}
	}
	isSet := func(r sizing.Requirements) bool { return r != sizing.Requirements{} }
	isBurstable := func(r sizing.Requirements) bool { return r.Requests != r.Limits || slices.Contains(r.Limits[:], 0) }
	switch {
	case !slices.ContainsFunc(all, isSet):
		return corev1.PodQOSBestEffort
	case slices.ContainsFunc(all, isBurstable):
		return corev1.PodQOSBurstable
	}
	return corev1.PodQOSGuaranteed
}
