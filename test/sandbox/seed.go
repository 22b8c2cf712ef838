package sandbox

import (
	"context"
	"fmt"
	"path"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	// seedBatchSize keeps a transaction of 10 KB objects under etcd's limits of 128 operations and 1.5 MiB.
	seedBatchSize   = 64
	seedConcurrency = 4
)

// seedEtcd writes the nodes and Options.Seed to etcd in kube-apiserver's storage format.
func (c *Cluster) seedEtcd(ctx context.Context) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{c.etcdURL}, Context: ctx})
	if err != nil {
		return err
	}
	defer client.Close()

	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(seedConcurrency)
	var batch []clientv3.Op
	flushBatch := func() {
		puts := batch
		batch = nil
		writers.Go(func() error {
			_, err := client.Txn(ctx).Then(puts...).Commit()
			return err
		})
	}
	creationTime := time.Now().Add(-time.Hour)
	for object := range c.iterateInitialObjects {
		put, err := buildPutOperation(object, creationTime)
		if err != nil {
			return fmt.Errorf("seeding a %T: %w", object, err)
		}
		if batch = append(batch, put); len(batch) == seedBatchSize {
			flushBatch()
		}
	}
	flushBatch()
	if err := writers.Wait(); err != nil {
		return fmt.Errorf("seeding etcd: %w", err)
	}
	return nil
}

func (c *Cluster) iterateInitialObjects(yield func(runtime.Object) bool) {
	for _, node := range c.Fleet.Nodes() {
		if !yield(node.BuildObject()) {
			return
		}
	}
	if c.options.Seed == nil {
		return
	}
	c.options.ReportProgress("Seeding etcd")
	namespaces := sets.New[string]()
	for object := range c.options.Seed {
		if metadata, ok := object.(metav1.Object); ok && metadata.GetNamespace() != "" {
			namespaces.Insert(metadata.GetNamespace())
		}
		if !yield(object) {
			return
		}
	}
	for name := range namespaces {
		if !yield(&corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{corev1.FinalizerKubernetes}},
		}) {
			return
		}
	}
}

// buildPutOperation sets the fields that kube-apiserver and the kubelet would set, and returns the etcd put for
// object.
func buildPutOperation(object runtime.Object, creationTime time.Time) (clientv3.Op, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return clientv3.Op{}, err
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	metadata, err := meta.Accessor(object)
	if err != nil {
		return clientv3.Op{}, err
	}
	if metadata.GetUID() == "" {
		metadata.SetUID(uuid.NewUUID())
	}
	metadata.SetCreationTimestamp(metav1.NewTime(creationTime))
	metadata.SetGeneration(1)
	if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName != "" && pod.Status.Phase == "" {
		fleet.MarkRunning(pod, creationTime)
	}

	plural, _ := meta.UnsafeGuessKindToResource(kinds[0])
	prefix := plural.Resource
	buildKey := func(prefix ...string) string {
		return path.Join("/registry", path.Join(prefix...), metadata.GetNamespace(), metadata.GetName())
	}
	if custom, ok := object.(*unstructured.Unstructured); ok {
		value, err := custom.MarshalJSON()
		return clientv3.OpPut(buildKey(plural.Group, prefix), string(value)), err
	}
	switch prefix { // these resources have legacy storage prefixes
	case "nodes":
		prefix = "minions"
	case "replicationcontrollers":
		prefix = "controllers"
	case "services":
		prefix = "services/specs"
	}
	value, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), object)
	return clientv3.OpPut(buildKey(prefix), string(value)), err
}
