package checkpoint

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

var webKey = Key{types.NamespacedName{Namespace: "shop", Name: "web"}, "app"}

// newObject returns a checkpoint of the app container at resourceVersion 2.
func newObject(name, vpaName, formatVersion string, sampledMinutes int64) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscalerCheckpoint",
		"metadata": map[string]any{"namespace": "shop", "name": name, "resourceVersion": "2"},
		"spec":     map[string]any{"vpaObjectName": vpaName, "containerName": "app"},
		"status":   map[string]any{"version": formatVersion, "totalSamplesCount": sampledMinutes},
	}}
}

func newFakeClient(objects ...runtime.Object) *fake.FakeDynamicClient {
	listKinds := map[schema.GroupVersionResource]string{Resource(): "VerticalPodAutoscalerCheckpointList"}
	return fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds, objects...)
}

func newRecord(t *testing.T, sampledMinutes int64, version ObjectVersion) *Record {
	return &Record{History: decodeCheckpoint(t.Context(), newObject("web-app", "web", "v3", sampledMinutes)).History, StoredVersion: version}
}

func TestSavePreservesStoredHistory(t *testing.T) {
	fallbackName, staleVersion := webKey.listCandidateNames()[1], ObjectVersion{"web-app", "1"}
	for name, testCase := range map[string]struct {
		stored          []runtime.Object
		recordVersion   ObjectVersion
		expectedName    string
		expectedMinutes float64
	}{
		"no checkpoint":                 {nil, ObjectVersion{}, "web-app", 10},
		"checkpoint not yet read":       {[]runtime.Object{newObject("web-app", "web", "v3", 50)}, ObjectVersion{}, "web-app", 60},
		"longer concurrent write":       {[]runtime.Object{newObject("web-app", "web", "v3", 50)}, staleVersion, "web-app", 50},
		"shorter concurrent write":      {[]runtime.Object{newObject("web-app", "web", "v3", 5)}, staleVersion, "web-app", 10},
		"name collision":                {[]runtime.Object{newObject("web-app", "other", "v3", 50)}, ObjectVersion{}, fallbackName, 10},
		"only the fallback name exists": {[]runtime.Object{newObject(fallbackName, "web", "v3", 50)}, ObjectVersion{}, fallbackName, 60},
		"unsupported version":           {[]runtime.Object{newObject("web-app", "web", "v9", 50)}, ObjectVersion{}, fallbackName, 10},
	} {
		t.Run(name, func(t *testing.T) {
			client, record := New(newFakeClient(testCase.stored...)), newRecord(t, 10, testCase.recordVersion)
			if err := client.Save(t.Context(), webKey, time.Now(), func(access func(*Record)) { access(record) }); err != nil {
				t.Fatal(err)
			}
			actual, _, err := client.Find(t.Context(), webKey)
			if err != nil || actual == nil {
				t.Fatalf("expected a checkpoint, actual %v, error %v", actual, err)
			}
			if actual.Name != testCase.expectedName || actual.History.SampledMinutes() != testCase.expectedMinutes {
				t.Errorf("expected %s with %v minutes, actual %s with %v", testCase.expectedName, testCase.expectedMinutes, actual.Name, actual.History.SampledMinutes())
			}
		})
	}
}

func TestSaveFailsIfBothNamesAreUnreadable(t *testing.T) {
	names := webKey.listCandidateNames()
	fakeClient := newFakeClient(newObject(names[0], "web", "v9", 1), newObject(names[1], "web", "v9", 1))
	err := New(fakeClient).Save(t.Context(), webKey, time.Now(), func(access func(*Record)) { access(&Record{History: &recommender.History{}}) })
	if err == nil || slices.ContainsFunc(fakeClient.Actions(), func(action clienttesting.Action) bool { return action.GetVerb() != "get" }) {
		t.Errorf("expected an error and no write, actual error %v and requests %v", err, fakeClient.Actions())
	}
}

func TestSaveMergesOnceAcrossConflictRetries(t *testing.T) {
	fakeClient, record := newFakeClient(newObject("web-app", "web", "v3", 50)), newRecord(t, 10, ObjectVersion{})
	fakeClient.PrependReactor("update", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewConflict(Resource().GroupResource(), "web-app", errors.New("injected conflict"))
	})
	for range 2 {
		err := New(fakeClient).Save(t.Context(), webKey, time.Now(), func(access func(*Record)) { access(record) })
		if actual := record.History.SampledMinutes(); !apierrors.IsConflict(err) || actual != 60 {
			t.Errorf("expected a conflict and 60 minutes, actual error %v and %v minutes", err, actual)
		}
	}
}

// pagedLister returns one of its objects per page.
type pagedLister struct {
	dynamic.NamespaceableResourceInterface
	objects []*unstructured.Unstructured
}

func (l pagedLister) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if options.Limit != pageSize {
		return nil, errors.New("limit must equal pageSize")
	}
	index, _ := strconv.Atoi(options.Continue) // An empty token selects the first page.
	page := &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*l.objects[index]}}
	if index+1 < len(l.objects) {
		page.SetContinue(strconv.Itoa(index + 1))
	}
	return page, nil
}

func TestForEachReadsAllPagesAndSkipsUndecodableObjects(t *testing.T) {
	client := &Client{pagedLister{objects: []*unstructured.Unstructured{newObject("a", "a", "v3", 1), newObject("b", "b", "v9", 1), newObject("c", "c", "v3", 1)}}}
	var actual []string
	err := client.ForEach(t.Context(), func(c *Checkpoint) { actual = append(actual, c.Name) })
	if expected := []string{"a", "c"}; err != nil || !slices.Equal(actual, expected) {
		t.Errorf("expected %v, actual %v, error %v", expected, actual, err)
	}
}

func TestGarbageCollectorDeletesAfterTwoConsecutiveMisses(t *testing.T) {
	for name, testCase := range map[string]struct {
		vpaExistsByRun     []bool
		isDeletionExpected bool
	}{
		"autoscaler exists":     {[]bool{true, true}, false},
		"missing once":          {[]bool{true, false}, false},
		"missing twice":         {[]bool{false, false}, true},
		"re-created in between": {[]bool{false, true, false}, false},
	} {
		t.Run(name, func(t *testing.T) {
			client := New(newFakeClient(newObject("web-app", "web", "v3", 1)))
			var vpaExists bool
			collectGarbage := client.NewGarbageCollector(func(types.NamespacedName) bool { return vpaExists })
			for _, vpaExists = range testCase.vpaExistsByRun {
				if err := collectGarbage(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			if stored, _, err := client.Find(t.Context(), webKey); err != nil || (stored == nil) != testCase.isDeletionExpected {
				t.Errorf("deleted: expected %t, actual %t, error %v", testCase.isDeletionExpected, stored == nil, err)
			}
		})
	}
}
