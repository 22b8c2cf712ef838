package workload

import (
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/fake"
	scalefake "k8s.io/client-go/scale/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

const scaleTTL = 15 * time.Second

var (
	deployment = Ref{"shop", "apps", "Deployment", "web"}
	replicaSet = Ref{"shop", "apps", "ReplicaSet", "web-abc"}
	rollout    = Ref{"shop", "example.com", "Rollout", "web"}
)

// fakeMapper maps every kind to one resource.
type fakeMapper struct{ meta.ResettableRESTMapper }

func (fakeMapper) RESTMapping(schema.GroupKind, ...string) (*meta.RESTMapping, error) {
	return &meta.RESTMapping{Resource: schema.GroupVersionResource{Resource: "workloads"}}, nil
}

type fixture struct {
	resolver *Resolver
	client   *fake.Clientset
	scales   *scalefake.FakeScaleClient
	// scale and scaleErr are the response to a read of /scale.
	scale    *autoscalingv1.Scale
	scaleErr error
}

func newFixture(t *testing.T, objects ...runtime.Object) *fixture {
	f := &fixture{client: fake.NewSimpleClientset(objects...), scales: &scalefake.FakeScaleClient{}, scale: newScale(1, 2)}
	f.scales.AddReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, f.scale, f.scaleErr })
	f.scales.AddReactor("update", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, newScale(2, action.(clienttesting.UpdateAction).GetObject().(*autoscalingv1.Scale).Spec.Replicas), nil
	})
	f.resolver = NewResolver(t.Context(), Config{
		Client: f.client, Scales: f.scales, Mapper: fakeMapper{}, ScaleTTL: scaleTTL,
		Recoverer: controller.NewRecoverer("test", controller.NewPanicCounter(nil)),
	})
	return f
}

func newScale(resourceVersion int, replicas int32) *autoscalingv1.Scale {
	return &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(resourceVersion)}, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
}

func newObjectMeta(name string, owner Ref) metav1.ObjectMeta {
	metadata := metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: "1", Labels: map[string]string{"pod-template-hash": "abc"}}
	if owner != (Ref{}) {
		metadata.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.Group + "/v1", Kind: owner.Kind, Name: owner.Name, Controller: new(true)}}
	}
	return metadata
}

func newPod(owner Ref) *inventory.Pod {
	return inventory.NewPod(&corev1.Pod{ObjectMeta: newObjectMeta("pod", owner)})
}

func newReplicaSet(owner Ref) []runtime.Object {
	return []runtime.Object{&appsv1.ReplicaSet{ObjectMeta: newObjectMeta(replicaSet.Name, owner)}}
}

func TestListOwnersAndIsOwnerUseTheSameChain(t *testing.T) {
	job, cronJob := Ref{"shop", "batch", "Job", "report-123"}, Ref{"shop", "batch", "CronJob", "report"}
	otherReplicaSet := Ref{"shop", "apps", "ReplicaSet", "web-xyz"}
	for name, testCase := range map[string]struct {
		objects  []runtime.Object
		podOwner Ref
		expected []Ref
	}{
		"no controller":                         {},
		"Deployment":                            {newReplicaSet(deployment), replicaSet, []Ref{replicaSet, deployment}},
		"custom kind":                           {newReplicaSet(rollout), replicaSet, []Ref{replicaSet, rollout}},
		"orphaned ReplicaSet":                   {newReplicaSet(Ref{}), replicaSet, []Ref{replicaSet}},
		"cycle":                                 {newReplicaSet(replicaSet), replicaSet, []Ref{replicaSet}},
		"uncached ReplicaSet with the pod hash": {nil, replicaSet, []Ref{replicaSet, deployment}},
		"uncached ReplicaSet with another hash": {nil, otherReplicaSet, []Ref{otherReplicaSet}},
		"uncached Job":                          {nil, job, []Ref{job, cronJob}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, pod := newFixture(t, testCase.objects...), newPod(testCase.podOwner)
				for _, target := range []Ref{deployment, replicaSet, rollout} {
					expected := slices.Contains(testCase.expected, target)
					if actual, err := f.resolver.IsOwner(t.Context(), target, pod); err != nil || actual != expected {
						t.Errorf("IsOwner(%s): expected %t, actual %t, error %v", target, expected, actual, err)
					}
				}
				synctest.Wait()
				for _, action := range f.client.Actions() {
					if action.GetResource().Group == "batch" {
						t.Errorf("IsOwner made a request that horizontal autoscaling has no RBAC permission for: %v", action)
					}
				}
				f.resolver.WatchAllKinds(t.Context())
				if actual := f.resolver.ListOwners(pod); !slices.Equal(actual, testCase.expected) {
					t.Errorf("ListOwners: expected %v, actual %v", testCase.expected, actual)
				}
			})
		})
	}
}

func TestResolveCachesScaleResultForTTL(t *testing.T) {
	for name, scaleErr := range map[string]error{"success": nil, "error": errors.New("injected error")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.scaleErr = scaleErr
				for _, step := range []struct {
					delay            time.Duration
					expectedRequests int
				}{{0, 1}, {scaleTTL - time.Second, 1}, {time.Second, 2}} {
					time.Sleep(step.delay)
					if _, err := f.resolver.Resolve(t.Context(), rollout); !errors.Is(err, scaleErr) {
						t.Errorf("expected error %v, actual %v", scaleErr, err)
					}
					if actual := len(f.scales.Actions()); actual != step.expectedRequests {
						t.Errorf("after a delay of %v: expected %d requests, actual %d", step.delay, step.expectedRequests, actual)
					}
				}
			})
		})
	}
}

func TestResolveReturnsWrittenScaleDespiteStaleWatchAndRead(t *testing.T) {
	for _, target := range []Ref{deployment, rollout} {
		t.Run(target.Kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, &appsv1.Deployment{ObjectMeta: newObjectMeta(deployment.Name, Ref{})})
				current, err := f.resolver.ReadScale(t.Context(), target)
				if err != nil {
					t.Fatal(err)
				}
				if err := f.resolver.WriteScale(t.Context(), current, 5); err != nil {
					t.Fatal(err)
				}
				// The fake still returns resourceVersion 1, like a read that started before the write.
				if _, err := f.resolver.ReadScale(t.Context(), target); err != nil {
					t.Fatal(err)
				}
				if actual, err := f.resolver.Resolve(t.Context(), target); err != nil || actual.Replicas != 5 {
					t.Errorf("expected 5 replicas, actual %+v, error %v", actual, err)
				}
			})
		})
	}
}

func TestResolverReportsWatchFailureUntilListSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, newReplicaSet(deployment)...)
		var isAllowed atomic.Bool
		f.client.PrependReactor("list", "replicasets", func(clienttesting.Action) (bool, runtime.Object, error) {
			return !isAllowed.Load(), nil, apierrors.NewForbidden(appsv1.Resource("replicasets"), "", errors.New("no RBAC permission"))
		})
		if _, err := f.resolver.Resolve(t.Context(), replicaSet); !apierrors.IsForbidden(err) {
			t.Errorf("Resolve: expected Forbidden, actual %v", err)
		}
		if isOwner, err := f.resolver.IsOwner(t.Context(), deployment, newPod(replicaSet)); isOwner || !apierrors.IsForbidden(err) {
			t.Errorf("IsOwner: expected false and Forbidden, actual %t and %v", isOwner, err)
		}
		isAllowed.Store(true)
		time.Sleep(time.Minute)
		if _, err := f.resolver.Resolve(t.Context(), replicaSet); err != nil {
			t.Errorf("Resolve after the permission was granted: %v", err)
		}
	})
}
