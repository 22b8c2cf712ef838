package vpacache

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// newVPA returns an autoscaler whose targetRef has no apiVersion.
func newVPA(name, targetKind, targetName, updateMode string, age time.Duration) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
		"metadata": map[string]any{"namespace": "default", "name": name},
		"spec": map[string]any{
			"targetRef":    map[string]any{"kind": targetKind, "name": targetName},
			"updatePolicy": map[string]any{"updateMode": updateMode},
		},
	}}
	object.SetCreationTimestamp(metav1.NewTime(time.Unix(1e9, 0).Add(-age)))
	return object
}

func TestCacheMatchesPodToAutoscalers(t *testing.T) {
	type objects = []runtime.Object
	older, newer := newVPA("older", "Deployment", "web", "Recreate", time.Hour), newVPA("newer", "ReplicaSet", "web-1", "Recreate", 0)
	for name, testCase := range map[string]struct {
		initial             objects
		updated             *unstructured.Unstructured
		deletedName         string
		expectedMatching    []string
		expectedControlling string
	}{
		"oldest controls":         {initial: objects{newer, older}, expectedMatching: []string{"older", "newer"}, expectedControlling: "older"},
		"name breaks a tie":       {initial: objects{newer, newVPA("a", "Deployment", "web", "Initial", 0)}, expectedMatching: []string{"a", "newer"}, expectedControlling: "a"},
		"updateMode Off":          {initial: objects{newer, newVPA("off", "Deployment", "web", "Off", time.Hour)}, expectedMatching: []string{"off", "newer"}, expectedControlling: "newer"},
		"other target":            {initial: objects{newVPA("other", "Deployment", "api", "Recreate", 0)}},
		"invalid targetRef":       {initial: objects{newVPA("invalid", "", "web", "Recreate", 0)}},
		"update, same target":     {initial: objects{older}, updated: newVPA("older", "Deployment", "web", "Off", time.Hour), expectedMatching: []string{"older"}},
		"retargeted":              {initial: objects{newer, older}, updated: newVPA("older", "Deployment", "api", "Recreate", time.Hour), expectedMatching: []string{"newer"}, expectedControlling: "newer"},
		"oldest deleted":          {initial: objects{newer, older}, deletedName: "older", expectedMatching: []string{"newer"}, expectedControlling: "newer"},
		"last autoscaler deleted": {initial: objects{older}, deletedName: "older"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cache, client := startCache(t, testCase.initial)
				var err error
				if testCase.updated != nil {
					err = client.Tracker().Update(Resource(), testCase.updated, "default")
				} else if testCase.deletedName != "" {
					err = client.Tracker().Delete(Resource(), "default", testCase.deletedName)
				}
				if err != nil {
					t.Fatal(err)
				}
				synctest.Wait()

				pod := vpatest.NewRecord(vpatest.NewPod("web", resources.Amounts{1, 1}, time.Now()))
				var actualMatching []string
				for _, a := range cache.FindMatchingVPAs(pod) {
					actualMatching = append(actualMatching, a.Name)
				}
				if !slices.Equal(actualMatching, testCase.expectedMatching) {
					t.Errorf("matching: expected %q, actual %q", testCase.expectedMatching, actualMatching)
				}
				var actualControlling string
				if a := cache.FindControllingVPA(pod); a != nil {
					actualControlling = a.Name
				}
				if actualControlling != testCase.expectedControlling {
					t.Errorf("controlling: expected %q, actual %q", testCase.expectedControlling, actualControlling)
				}
				if expected := len(cache.List()) > 0; cache.HasVPAInNamespace("default") != expected {
					t.Errorf("HasVPAInNamespace: expected %t, actual %t", expected, !expected)
				}
			})
		})
	}
}

// startCache returns a synced Cache of vpas, in a cluster where the Deployment web owns the ReplicaSet web-1.
func startCache(t *testing.T, vpas []runtime.Object) (*Cache, *dynamicfake.FakeDynamicClient) {
	recoverer := controller.NewRecoverer("test", controller.NewPanicCounter(nil))
	resolver := workload.NewResolver(t.Context(), workload.Config{Recoverer: recoverer, Client: fake.NewSimpleClientset(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "web-1", UID: "web-1",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", Controller: new(true)}},
		},
	})})
	resolver.WatchAllKinds(t.Context())
	listKinds := map[schema.GroupVersionResource]string{Resource(): "VerticalPodAutoscalerList"}
	client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds, vpas...)
	cache := New(Config{Client: client, Resolver: resolver, Recoverer: recoverer, Defaults: policy.NewDefaults()})
	go cache.Run(t.Context())
	synctest.Wait()
	return cache, client
}
