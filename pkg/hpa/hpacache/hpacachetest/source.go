// Package hpacachetest builds autoscalers, and serves them to an hpacache.Cache from memory.
package hpacachetest

import (
	"context"
	"errors"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

// Namespace is the namespace of every autoscaler that this package builds.
const Namespace = "shop"

// Object is a HorizontalPodAutoscaler or a HorizontalAutoscaler.
type Object interface {
	runtime.Object
	metav1.Object
}

// NewHPA returns an HPA with a new UID that scales the Deployment target up to 10 replicas.
func NewHPA(name, target string, metrics ...autoscalingv2.MetricSpec) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: uuid.NewUUID()},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: target},
			MaxReplicas:    10, Metrics: metrics,
		},
	}
}

// NewAutoscaler is NewHPA for a HorizontalAutoscaler.
func NewAutoscaler(name, target string, metrics ...autoscalingv2.MetricSpec) *v1alpha1.HorizontalAutoscaler {
	hpa := NewHPA(name, target, metrics...)
	return &v1alpha1.HorizontalAutoscaler{ObjectMeta: hpa.ObjectMeta, Spec: v1alpha1.HorizontalAutoscalerSpec{HorizontalPodAutoscalerSpec: hpa.Spec}}
}

// Source stores autoscalers of both kinds. Its methods fail the test on an error.
type Source struct {
	t                           testing.TB
	hpas, horizontalAutoscalers kindClient
}

// NewSource returns an empty Source.
func NewSource(t testing.TB) *Source {
	scheme := runtime.NewScheme()
	if err := errors.Join(autoscalingv2.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	newClient := func(kind schema.GroupVersionKind) kindClient {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		return kindClient{tracker, kind, resource}
	}
	return &Source{t, newClient(autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")), newClient(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.Kind))}
}

// NewListWatches returns the sources for hpacache.New.
func (s *Source) NewListWatches() hpacache.ListWatches {
	return hpacache.ListWatches{HPAs: controller.NewListWatch(s, s.hpas), HorizontalAutoscalers: controller.NewListWatch(s, s.horizontalAutoscalers)}
}

// IsWatchListSemanticsUnSupported makes the reflector use List instead of a streaming list.
func (*Source) IsWatchListSemanticsUnSupported() bool { return true }

// Apply creates or replaces objects.
func (s *Source) Apply(objects ...Object) {
	for _, object := range objects {
		client := s.selectClient(object)
		err := client.tracker.Create(client.resource, object, object.GetNamespace())
		if apierrors.IsAlreadyExists(err) {
			err = client.tracker.Update(client.resource, object, object.GetNamespace())
		}
		if err != nil {
			s.t.Fatal(err)
		}
	}
}

// Delete deletes object.
func (s *Source) Delete(object Object) {
	client := s.selectClient(object)
	if err := client.tracker.Delete(client.resource, object.GetNamespace(), object.GetName()); err != nil {
		s.t.Fatal(err)
	}
}

func (s *Source) selectClient(object Object) kindClient {
	if _, isHPA := object.(*autoscalingv2.HorizontalPodAutoscaler); isHPA {
		return s.hpas
	}
	return s.horizontalAutoscalers
}

// kindClient implements controller.ListWatchClient for one kind.
type kindClient struct {
	tracker  clienttesting.ObjectTracker
	kind     schema.GroupVersionKind
	resource schema.GroupVersionResource
}

func (c kindClient) List(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return c.tracker.List(c.resource, c.kind, metav1.NamespaceAll)
}

func (c kindClient) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return c.tracker.Watch(c.resource, metav1.NamespaceAll, options)
}
