package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// appName is the name of each Deployment, its container and its autoscalers.
const appName = "web"

// quotaSyncPeriod is how long status.used of a quota may include deleted pods.
const quotaSyncPeriod = 30 * time.Second

type replicaSet struct {
	name     string
	replicas int32
	// evictedPods have not been replaced yet.
	evictedPods []*pod
}

func (c *cluster) newReplicaSet() *replicaSet {
	return &replicaSet{name: c.generateName(appName), replicas: -1}
}

func newControllerReferences(kind, name string, uid string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(uid), Controller: new(true)}}
}

func (a *app) buildPodTemplate(rs *replicaSet) corev1.PodTemplateSpec {
	container := corev1.Container{Name: appName, Resources: a.template.toRequirements()}
	if a.restartsOnMemoryResize {
		container.ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer}}
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": appName, appsv1.DefaultDeploymentUniqueLabelKey: strings.TrimPrefix(rs.name, appName+"-")}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
	}
}

func (a *app) getRolloutLimits() (maxSurge, maxUnavailable int32) {
	if a.usesSurge {
		return 1, 0
	}
	return 0, 1
}

func (a *app) buildDeploymentMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.namespace, Name: appName, UID: types.UID(a.namespace), ResourceVersion: strconv.Itoa(a.resourceVersion)}
}

// publishDeployment updates the Deployment if its spec.replicas or status.replicas has changed.
func (c *cluster) publishDeployment(a *app) {
	status := [2]int32{a.replicas, a.countPods((*pod).isLive)}
	if status == a.publishedStatus {
		return
	}
	a.publishedStatus = status
	a.resourceVersion++
	maxSurge, maxUnavailable := a.getRolloutLimits()
	c.server.applyObject(appsv1.SchemeGroupVersion.WithResource("deployments"), &appsv1.Deployment{
		ObjectMeta: a.buildDeploymentMeta(),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(a.replicas), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": appName}}, Template: a.buildPodTemplate(a.current),
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
				MaxSurge: new(intstr.FromInt32(maxSurge)), MaxUnavailable: new(intstr.FromInt32(maxUnavailable)),
			}},
		},
		Status: appsv1.DeploymentStatus{Replicas: status[1]},
	})
}

// syncDeployment plays the Deployment controller.
func (c *cluster) syncDeployment(a *app) {
	c.removeTerminatedPods(a)
	if a.previous == nil {
		c.syncReplicaSet(a, a.current, a.replicas)
	} else {
		a.disturbedAt = time.Now()
		maxSurge, maxUnavailable := a.getRolloutLimits()
		c.syncReplicaSet(a, a.current, min(a.replicas, max(a.current.replicas, a.replicas+maxSurge-a.previous.replicas, 0)))
		availableCount := a.countPods(func(p *pod) bool { return p.owner == a.current && p.isServing() })
		c.syncReplicaSet(a, a.previous, min(a.previous.replicas, max(a.replicas-maxUnavailable-availableCount, 0)))
		if a.previous.replicas == 0 {
			a.previous = nil
		}
	}
	c.publishDeployment(a)
	synctest.Wait()
}

// syncReplicaSet sets the replicas of rs, and plays the ReplicaSet controller.
func (c *cluster) syncReplicaSet(a *app, rs *replicaSet, replicas int32) {
	if rs.replicas != replicas {
		rs.replicas = replicas
		template := a.buildPodTemplate(rs)
		c.server.applyObject(appsv1.SchemeGroupVersion.WithResource("replicasets"), &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: a.namespace, Name: rs.name, UID: types.UID(rs.name), OwnerReferences: newControllerReferences("Deployment", appName, a.namespace),
			},
			Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
		})
		synctest.Wait()
	}
	isMember := func(p *pod) bool { return p.owner == rs && p.isLive() }
	for range replicas - a.countPods(isMember) {
		if !c.createPod(a, rs) {
			return
		}
	}
	for a.countPods(isMember) > replicas {
		members := slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return !isMember(p) })
		slices.Reverse(members) // Among equals, the newest pod is deleted first.
		p := slices.MinFunc(members, func(p, q *pod) int { return cmp.Compare(p.getDeletionRank(), q.getDeletionRank()) })
		c.logEvent(a.namespace, "deleted %s", p.name)
		c.deletePod(a, p)
		synctest.Wait()
	}
	rs.evictedPods = rs.evictedPods[:min(len(rs.evictedPods), int(replicas-a.countPods(isMember)))]
}

// createPod passes a new pod through the webhook and the quota, and reports whether it was created.
func (c *cluster) createPod(a *app, rs *replicaSet) bool {
	template := a.buildPodTemplate(rs)
	object := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	object.Namespace, object.GenerateName, object.OwnerReferences = a.namespace, rs.name+"-", newControllerReferences("ReplicaSet", rs.name, rs.name)
	size := parseContainerSize(c.server.admitPod(object))
	if a.memoryQuota > 0 && a.quotaUsed != a.sumMemoryRequests() {
		c.counters[seenStaleQuota]++
	}
	if !c.chargeQuota(a, size.requests[memory]) {
		return false
	}
	p := &pod{name: c.generateName(rs.name), owner: rs, createdAt: time.Now(), desired: size, actual: size}
	c.logEvent(a.namespace, "created %s with %s", p.name, size)
	var replaced *pod
	if len(rs.evictedPods) > 0 {
		replaced, rs.evictedPods = rs.evictedPods[0], rs.evictedPods[1:]
	}
	c.checkAdmission(a, p, replaced)
	a.pods = append(a.pods, p)
	c.publishPod(a, p)
	synctest.Wait()
	return true
}

func (a *app) sumMemoryRequests() (sum int64) {
	for _, p := range a.pods {
		sum += max(p.desired.requests[memory], p.actual.requests[memory])
	}
	return sum
}

// chargeQuota plays the quota admission plugin, which compares with status.used and adds to it at once.
func (c *cluster) chargeQuota(a *app, bytes int64) bool {
	if a.memoryQuota == 0 || bytes <= 0 {
		return true
	}
	if a.quotaUsed+bytes > a.memoryQuota {
		c.counters[seenQuotaRejection]++
		return false
	}
	a.quotaUsed += bytes
	c.publishQuota(a)
	return true
}

// syncQuota plays the quota controller.
func (c *cluster) syncQuota(a *app) {
	if a.memoryQuota == 0 || time.Since(a.quotaSyncedAt) < quotaSyncPeriod {
		return
	}
	if used := a.sumMemoryRequests(); used != a.quotaUsed || a.quotaSyncedAt.IsZero() {
		a.quotaUsed = used
		c.publishQuota(a)
		synctest.Wait()
	}
	a.quotaSyncedAt = time.Now()
}

func (c *cluster) publishQuota(a *app) {
	buildList := func(bytes int64) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceRequestsMemory: *resource.NewQuantity(bytes, resource.BinarySI)}
	}
	c.server.applyObject(corev1.SchemeGroupVersion.WithResource("resourcequotas"), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: "memory"},
		Spec:       corev1.ResourceQuotaSpec{Hard: buildList(a.memoryQuota)},
		Status:     corev1.ResourceQuotaStatus{Hard: buildList(a.memoryQuota), Used: buildList(a.quotaUsed)},
	})
}
