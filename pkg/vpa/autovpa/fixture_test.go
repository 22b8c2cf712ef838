package autovpa

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const testNamespace = "shop"

// fixture runs the controller on fake clients in a synctest bubble. The test itself writes through the clients' trackers,
// so every recorded action is the controller's.
type fixture struct {
	*testing.T

	client  *fake.Clientset
	dynamic *dynamicfake.FakeDynamicClient
	config  Config
	// interceptWrite, if set, is called before each creation and deletion of a VPA. Its error fails the request.
	interceptWrite atomic.Pointer[func(clienttesting.Action) error]
	lastVersion    atomic.Int64
}

// runWithFixture calls test with a labeled testNamespace, before the controller has started.
func runWithFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		listKinds := map[schema.GroupVersionResource]string{vpacache.Resource(): "VerticalPodAutoscalerList"}
		f := &fixture{
			T: t, client: fake.NewSimpleClientset(newNamespace("true")),
			dynamic: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds),
		}
		f.dynamic.PrependReactor("create", "*", f.reactToWrite)
		f.dynamic.PrependReactor("delete", "*", f.reactToWrite)
		f.config = Config{
			Client: f.client, DynamicClient: f.dynamic, IncludesNamespace: func(string) bool { return true },
			Recoverer: controller.NewRecoverer("test", controller.NewPanicCounter(nil)),
		}
		test(f)
	})
}

// reactToWrite adds the API server's generated metadata and its check of preconditions.
func (f *fixture) reactToWrite(action clienttesting.Action) (isHandled bool, _ runtime.Object, err error) {
	if intercept := f.interceptWrite.Load(); intercept != nil {
		if err := (*intercept)(action); err != nil {
			return true, nil, err
		}
	}
	switch action := action.(type) {
	case clienttesting.CreateActionImpl:
		object := f.setCreationMetadata(action.Object.(*unstructured.Unstructured))
		return true, object, f.dynamic.Tracker().Create(vpacache.Resource(), object, testNamespace)
	case clienttesting.DeleteActionImpl:
		stored, expected := f.getVPA(action.Name), action.DeleteOptions.Preconditions
		if stored != nil && expected != nil && (*expected.UID != stored.GetUID() || *expected.ResourceVersion != stored.GetResourceVersion()) {
			return true, nil, apierrors.NewConflict(vpacache.Resource().GroupResource(), action.Name, nil)
		}
	}
	return false, nil, nil
}

func (f *fixture) setCreationMetadata(object *unstructured.Unstructured) *unstructured.Unstructured {
	object.SetResourceVersion(fmt.Sprint(f.lastVersion.Add(1)))
	object.SetUID(types.UID(object.GetResourceVersion()))
	object.SetGeneration(1)
	return object
}

// start runs the controller with new caches, as a new leader does.
func (f *fixture) start() (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	config := f.config
	config.Workloads = workload.NewResolver(ctx, workload.Config{Client: f.client, Recoverer: config.Recoverer})
	config.Workloads.WatchAllKinds(ctx)
	config.VPAs = vpacache.New(vpacache.Config{Client: f.dynamic, Resolver: config.Workloads, Recoverer: config.Recoverer, Defaults: policy.NewDefaults()})
	go config.VPAs.Run(ctx)
	synctest.Wait()
	go Run(ctx, config)
	return func() { cancel(); synctest.Wait() }
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func newNamespace(labelValue string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: testNamespace, Labels: map[string]string{NamespaceLabel: labelValue}}}
}

func (f *fixture) updateNamespace(namespace *corev1.Namespace) {
	f.requireNoError(f.client.Tracker().Update(corev1.SchemeGroupVersion.WithResource("namespaces"), namespace, ""))
}

// parseRef parses "Kind/name", and also returns an empty object if the kind is built in.
func parseRef(text string) (workload.Ref, runtime.Object) {
	kind, name, _ := strings.Cut(text, "/")
	ref := workload.Ref{Namespace: testNamespace, Group: "example.com", Kind: kind, Name: name}
	for group, objects := range map[string]map[string]runtime.Object{
		"apps":  {"Deployment": &appsv1.Deployment{}, "ReplicaSet": &appsv1.ReplicaSet{}, "StatefulSet": &appsv1.StatefulSet{}, "DaemonSet": &appsv1.DaemonSet{}},
		"batch": {"Job": &batchv1.Job{}, "CronJob": &batchv1.CronJob{}},
		"":      {"ReplicationController": &corev1.ReplicationController{}},
	} {
		if object := objects[kind]; object != nil {
			ref.Group = group
			return ref, object
		}
	}
	return ref, nil
}

func formatAPIVersion(ref workload.Ref) string {
	return ref.GroupKind().WithVersion("v1").GroupVersion().String()
}

// newWorkload parses "Kind/name", optionally followed by " Kind/name" of its controller.
func newWorkload(text string) (schema.GroupVersionResource, runtime.Object) {
	text, ownerText, hasOwner := strings.Cut(text, " ")
	ref, object := parseRef(text)
	metadata := object.(metav1.Object)
	metadata.SetNamespace(testNamespace)
	metadata.SetName(ref.Name)
	if owner, _ := parseRef(ownerText); hasOwner {
		metadata.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: formatAPIVersion(owner), Kind: owner.Kind, Name: owner.Name, Controller: new(true)}})
	}
	resource, _ := meta.UnsafeGuessKindToResource(ref.GroupKind().WithVersion("v1"))
	return resource, object
}

func (f *fixture) createWorkloads(texts ...string) {
	for _, text := range texts {
		resource, object := newWorkload(text)
		f.requireNoError(f.client.Tracker().Create(resource, object, testNamespace))
	}
}

func (f *fixture) deleteWorkload(text string) {
	resource, object := newWorkload(text)
	f.requireNoError(f.client.Tracker().Delete(resource, testNamespace, object.(metav1.Object).GetName()))
}

func getManagedName(targetText string) string {
	target, _ := parseRef(targetText)
	return listCandidateNames(target)[0]
}

// newVPA returns an object that differs from a managed VPA at most in its name.
func newVPA(name, targetText string) *unstructured.Unstructured {
	target, _ := parseRef(targetText)
	return newManagedVPA(name, target, formatAPIVersion(target))
}

func (f *fixture) createVPA(object *unstructured.Unstructured) {
	f.requireNoError(f.dynamic.Tracker().Create(vpacache.Resource(), f.setCreationMetadata(object), testNamespace))
}

func (f *fixture) getVPA(name string) *unstructured.Unstructured {
	object, _ := f.dynamic.Tracker().Get(vpacache.Resource(), testNamespace, name)
	stored, _ := object.(*unstructured.Unstructured)
	return stored
}

// setVPAField updates the field at the dot-separated path.
func (f *fixture) setVPAField(name, path string, value any) {
	object := f.getVPA(name)
	f.requireNoError(unstructured.SetNestedField(object.Object, value, strings.Split(path, ".")...))
	object.SetResourceVersion(fmt.Sprint(f.lastVersion.Add(1)))
	if strings.HasPrefix(path, "spec.") {
		object.SetGeneration(object.GetGeneration() + 1)
	}
	f.requireNoError(f.dynamic.Tracker().Update(vpacache.Resource(), object, testNamespace))
}

func (f *fixture) deleteVPA(name string) {
	f.requireNoError(f.dynamic.Tracker().Delete(vpacache.Resource(), testNamespace, name))
}

func (f *fixture) countWrites() int {
	return len(slices.DeleteFunc(f.dynamic.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() == "list" || a.GetVerb() == "watch" }))
}

// assertTargets waits for every retry, and compares the targets of all VPAs, user VPAs included, with expected.
func (f *fixture) assertTargets(expected ...string) {
	f.Helper()
	time.Sleep(2 * maxBackoff)
	list, err := f.dynamic.Resource(vpacache.Resource()).List(f.Context(), metav1.ListOptions{})
	f.requireNoError(err)
	var actual []string
	for _, object := range list.Items {
		target, _, _ := unstructured.NestedStringMap(object.Object, "spec", "targetRef")
		text := target["kind"] + "/" + target["name"]
		if ref, _ := parseRef(text); target["apiVersion"] != formatAPIVersion(ref) {
			f.Errorf("apiVersion of %s: expected %q, actual %q", text, formatAPIVersion(ref), target["apiVersion"])
		}
		actual = append(actual, text)
	}
	slices.Sort(actual)
	if expected = slices.Sorted(slices.Values(expected)); !slices.Equal(actual, expected) {
		f.Fatalf("targets: expected %q, actual %q", expected, actual)
	}
}
