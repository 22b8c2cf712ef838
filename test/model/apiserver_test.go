package model

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/scale"
)

// deploymentMapper maps every kind to Deployments.
type deploymentMapper struct{ meta.ResettableRESTMapper }

func (deploymentMapper) RESTMapping(schema.GroupKind, ...string) (*meta.RESTMapping, error) {
	return &meta.RESTMapping{Resource: appsv1.SchemeGroupVersion.WithResource("deployments")}, nil
}

// scaleAPI serves /scale of the Deployments.
type scaleAPI struct {
	scale.ScaleInterface
	cluster   *cluster
	namespace string
}

func (s scaleAPI) Scales(namespace string) scale.ScaleInterface {
	return scaleAPI{cluster: s.cluster, namespace: namespace}
}

func (a *app) buildScale() *autoscalingv1.Scale {
	return &autoscalingv1.Scale{
		ObjectMeta: a.buildDeploymentMeta(), Spec: autoscalingv1.ScaleSpec{Replicas: a.replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: a.publishedStatus[1], Selector: "app=" + appName},
	}
}

func (s scaleAPI) Get(context.Context, schema.GroupResource, string, metav1.GetOptions) (*autoscalingv1.Scale, error) {
	s.cluster.requestMu.Lock()
	defer s.cluster.requestMu.Unlock()
	return s.cluster.findApp(s.namespace).buildScale(), nil
}

func (s scaleAPI) Update(_ context.Context, groupResource schema.GroupResource, desired *autoscalingv1.Scale, _ metav1.UpdateOptions) (*autoscalingv1.Scale, error) {
	c := s.cluster
	c.requestMu.Lock()
	defer c.requestMu.Unlock()
	a := c.findApp(s.namespace)
	if c.server.rejectsWrites.Load() {
		return nil, errLeaderCrashed
	}
	if desired.ResourceVersion != strconv.Itoa(a.resourceVersion) {
		return nil, apierrors.NewConflict(groupResource, desired.Name, errors.New("stale resourceVersion"))
	}
	c.logEvent(a.namespace, "scaled from %d to %d, with %d pods serving %dm", a.replicas, desired.Spec.Replicas, a.countPods((*pod).isServing), a.demand[cpu])
	c.checkRescale(a, desired.Spec.Replicas)
	a.replicas = desired.Spec.Replicas
	c.publishDeployment(a)
	return a.buildScale(), nil
}

// servePodRequest serves .../namespaces/NAMESPACE/pods/NAME/{eviction,resize}.
func (c *cluster) servePodRequest(request *http.Request) (*http.Response, error) {
	c.requestMu.Lock()
	defer c.requestMu.Unlock()
	if c.server.rejectsWrites.Load() {
		return nil, errLeaderCrashed
	}
	body, err := io.ReadAll(request.Body)
	requireNoError(err)
	segments := strings.Split(request.URL.Path, "/")
	segments = segments[len(segments)-4:]
	a, name, subresource := c.findApp(segments[0]), segments[2], segments[3]

	var rejection *apierrors.StatusError
	switch i := slices.IndexFunc(a.pods, func(p *pod) bool { return p.name == name }); {
	case i < 0:
		rejection = apierrors.NewNotFound(corev1.Resource("pods"), name)
	case subresource == "eviction":
		rejection = c.evictPod(a, a.pods[i])
	default:
		rejection = c.resizePod(a, a.pods[i], body)
	}
	status := metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusOK}
	if rejection != nil {
		status = rejection.Status()
	}
	status.APIVersion, status.Kind = "v1", "Status"
	return &http.Response{
		StatusCode: int(status.Code), Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: io.NopCloser(bytes.NewReader(encodeJSON(status))),
	}, nil
}

func (c *cluster) evictPod(a *app, p *pod) *apierrors.StatusError {
	if p.isTerminating() {
		return nil
	}
	if a.budgetMaxUnavailable != nil && !p.startedAt.IsZero() {
		remainingCount := a.countPods(func(other *pod) bool { return other != p && other.isServing() })
		if int(a.replicas-remainingCount) > *a.budgetMaxUnavailable {
			c.counters[seenBudgetRejection]++
			rejection := apierrors.NewTooManyRequests("the eviction would violate a PodDisruptionBudget", 0)
			rejection.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
			return rejection
		}
	}
	c.logEvent(a.namespace, "evicted %s with %s, target %s", p.name, p.actual, c.readTarget(a))
	c.checkEviction(a, p)
	a.disturbedAt = time.Now()
	p.owner.evictedPods = append(p.owner.evictedPods, p)
	c.deletePod(a, p)
	return nil
}

func (c *cluster) resizePod(a *app, p *pod, patch []byte) *apierrors.StatusError {
	patched, err := strategicpatch.StrategicMergePatch(encodeJSON(a.buildPod(p)), patch, &corev1.Pod{})
	requireNoError(err)
	size := parseContainerSize(decodeJSON[corev1.Pod](patched))
	if !c.chargeQuota(a, size.requests[memory]-max(p.desired.requests[memory], p.actual.requests[memory])) {
		return apierrors.NewForbidden(corev1.Resource("pods"), p.name, errors.New("exceeded quota"))
	}
	c.logEvent(a.namespace, "resized %s from %s to %s, target %s", p.name, p.desired, size, c.readTarget(a))
	c.checkResize(a, p, size)
	p.desired = size
	if p.startedAt.IsZero() {
		p.actual = size
	}
	c.publishPod(a, p)
	return nil
}
