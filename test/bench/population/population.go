// Package population generates the pods and workloads that benchmarks seed a sandbox with.
//
// Every object is a function of a Shape and an index, so a benchmark can compute the expected response to any
// query without storing the objects.
package population

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	podsPerNamespace  = 3000
	defaultPodsPerApp = 10
	// Above lowMemoryPodThreshold pods, the control plane runs with a lower GOGC. With 150,000 pods, kube-apiserver
	// would otherwise use 12 GB.
	lowMemoryPodThreshold = 50_000
)

// Shape is the size and composition of a cluster. Pods belong to apps, and apps to namespaces of 3,000 pods. An
// app's pods are on consecutive nodes.
type Shape struct {
	NodeCount, PodsPerNode int
	// PodsPerApp defaults to 10.
	PodsPerApp int
	// HasUniqueLabels gives each pod a unique label, as a StatefulSet does.
	HasUniqueLabels bool
	// HasWorkloads seeds a Deployment and a ReplicaSet per app, for autoscalers to read. Do not run their controllers.
	HasWorkloads bool
}

// BuildSandboxOptions returns the options of a sandbox with this shape and the default kubelet housekeeping
// interval. It also seeds the objects that extra yields.
func (s Shape) BuildSandboxOptions(extra ...iter.Seq[runtime.Object]) sandbox.Options {
	var env []string
	if s.PodCount() > lowMemoryPodThreshold {
		env = []string{"GOGC=40"}
	}
	return sandbox.Options{
		ControlPlaneEnv: env,
		Nodes:           sandbox.NewNodeSpecs(s.NodeCount),
		Kubelets:        fleet.Options{HousekeepingInterval: fleet.DefaultHousekeepingInterval()},
		Seed: func(yield func(runtime.Object) bool) {
			for _, objects := range append([]iter.Seq[runtime.Object]{s.yieldObjects}, extra...) {
				for object := range objects {
					if !yield(object) {
						return
					}
				}
			}
		},
	}
}

func (s Shape) yieldObjects(yield func(runtime.Object) bool) {
	for i := range s.PodCount() {
		if !yield(s.NewPod(i, 0)) {
			return
		}
	}
	for app := 0; s.HasWorkloads && app < s.AppCount(); app++ {
		deployment, replicaSet := s.newWorkloads(app)
		if !yield(deployment) || !yield(replicaSet) {
			return
		}
	}
}

// PodCount returns the number of pods.
func (s Shape) PodCount() int { return s.NodeCount * s.PodsPerNode }

// AppCount returns the number of apps. The last app may have fewer pods than the others.
func (s Shape) AppCount() int { return (s.PodCount() + s.appSize() - 1) / s.appSize() }

// CountAppPods returns the number of pods of an app.
func (s Shape) CountAppPods(app int) int { return min(s.appSize(), s.PodCount()-app*s.appSize()) }

func (s Shape) appSize() int { return cmp.Or(s.PodsPerApp, defaultPodsPerApp) }

// GetAppName returns the name of an app and of its Deployment. Its pods have the label app=Name.
func (s Shape) GetAppName(app int) types.NamespacedName {
	return types.NamespacedName{
		Namespace: fmt.Sprintf("team-%d", app*s.appSize()/podsPerNamespace),
		Name:      fmt.Sprintf("service-%d", app),
	}
}

// GetPodName returns the name of pod i after generation replacements.
func (s Shape) GetPodName(i, generation int) types.NamespacedName {
	// Multiplying by a prime scatters the suffixes, like a ReplicaSet's, and keeps them distinct.
	const prime, suffixCount = 648391, 1 << 20
	app := s.GetAppName(i / s.appSize())
	suffix := (i + generation*s.appSize()) * prime % suffixCount
	app.Name = fmt.Sprintf("%s-%05x", sandbox.NewOwnerReference(app.Namespace, app.Name).Name, suffix)
	return app
}

// NewPod returns pod i after generation replacements.
func (s Shape) NewPod(i, generation int) *corev1.Pod {
	name := s.GetPodName(i, generation)
	pod := sandbox.NewRealisticPod(name.Namespace, name.Name, s.GetAppName(i/s.appSize()).Name, sandbox.FormatNodeName(i%s.NodeCount))
	pod.Labels = s.BuildPodLabels(i, generation)
	usage := ComputeUsage(i)
	app, proxy := usage["app"], usage["proxy"]
	pod.Annotations[fleet.CPU] = fmt.Sprintf("app=%dn,proxy=%dn", app.Nanocores, proxy.Nanocores)
	pod.Annotations[fleet.Memory] = fmt.Sprintf("app=%d,proxy=%d", app.Bytes, proxy.Bytes)
	return pod
}

// BuildPodLabels returns the labels of NewPod, in a fraction of its time.
func (s Shape) BuildPodLabels(i, generation int) map[string]string {
	app := s.GetAppName(i / s.appSize())
	labels := sandbox.NewRealisticLabels(app.Namespace, app.Name)
	if s.HasUniqueLabels {
		labels[appsv1.StatefulSetPodNameLabel] = s.GetPodName(i, generation).Name
	}
	return labels
}

// Usage is the resource usage of one container.
type Usage struct {
	Nanocores, Bytes int64
}

// ComputeUsage returns the usage of pod i by container name. CPU is within 4% of half the request. Values differ
// per pod, because round or equal values would favor encoders and compressors and hide swapped pods.
func ComputeUsage(i int) map[string]Usage {
	random := rand.New(rand.NewPCG(uint64(i), 0))
	addJitter := func(mean float64) int64 { return int64(mean * (0.96 + 0.08*random.Float64())) }
	const pageBytes = 4096
	return map[string]Usage{
		"app":   {addJitter(250e6), addJitter(200<<20/pageBytes) * pageBytes},
		"proxy": {addJitter(50e6), addJitter(40<<20/pageBytes) * pageBytes},
	}
}

func (s Shape) newWorkloads(app int) (*appsv1.Deployment, *appsv1.ReplicaSet) {
	name := s.GetAppName(app)
	replicas := int32(s.CountAppPods(app))
	pod := sandbox.NewRealisticPod(name.Namespace, "", name.Name, "")

	deployment := sandbox.NewDeployment(name.Namespace, name.Name, replicas)
	deployment.UID = types.UID(name.Namespace + "." + name.Name)
	deployment.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: 1, Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
	}
	owner := pod.OwnerReferences[0]
	return deployment, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: name.Namespace, Name: owner.Name, UID: owner.UID, Labels: pod.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
		},
		Spec:   appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: deployment.Spec.Selector, Template: deployment.Spec.Template},
		Status: appsv1.ReplicaSetStatus{ObservedGeneration: 1, Replicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas},
	}
}
