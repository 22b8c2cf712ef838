// Package checkpoint persists histories in VerticalPodAutoscalerCheckpoint objects.
//
// Invariants: a checkpoint is never replaced by one with less history of the same target, and one that cannot be decoded
// or belongs to another container is never replaced. A history and its ImportState are always written and replaced
// together. A Client is safe for concurrent use; a Record is not.
package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

// TargetAnnotation names the workload whose history a checkpoint holds. The upstream recommender does not write it.
const TargetAnnotation = "autoscaling.plimsoll.dev/target"

// pageSize limits the objects in memory during a list: the current page and one prefetched page.
const pageSize = 250

// Resource returns the resource of checkpoints.
func Resource() schema.GroupVersionResource {
	return vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalercheckpoints")
}

// Key identifies the history of one container of one autoscaler.
type Key struct {
	Autoscaler types.NamespacedName
	Container  string
}

// listCandidateNames returns the upstream recommender's object name, and a fallback for collisions: "a-b" with "c" and
// "a" with "b-c" both give "a-b-c".
func (k Key) listCandidateNames() []string {
	upstreamName := k.Autoscaler.Name + "-" + k.Container
	sum := sha256.Sum256([]byte(k.Autoscaler.Name + "/" + k.Container))
	fallbackName := fmt.Sprintf("%s-%x", strings.TrimRight(upstreamName[:min(len(upstreamName), 200)], ".-"), sum[:5])
	if len(upstreamName) > validation.DNS1123SubdomainMaxLength {
		return []string{fallbackName}
	}
	return []string{upstreamName, fallbackName}
}

// ObjectVersion identifies a version of a checkpoint. The zero value means that there is none.
type ObjectVersion struct {
	Name, ResourceVersion string
}

// Checkpoint is a decoded VerticalPodAutoscalerCheckpoint.
type Checkpoint struct {
	Key
	ObjectVersion
	// TargetID is the value of TargetAnnotation, or empty.
	TargetID   string
	UpdateTime time.Time
	History    *recommender.History
	Import     ImportState

	object *vpav1.VerticalPodAutoscalerCheckpoint
}

// Client reads and writes checkpoints.
type Client struct {
	objects dynamic.NamespaceableResourceInterface
}

// New returns a Client. It uses the dynamic client so that one undecodable checkpoint does not fail a whole list.
func New(client dynamic.Interface) *Client { return &Client{client.Resource(Resource())} }

// ForEach calls visit with every checkpoint that can be decoded.
func (c *Client) ForEach(ctx context.Context, visit func(*Checkpoint)) error {
	listPager := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.objects.List(ctx, options)
	})
	listPager.PageSize, listPager.PageBufferSize = pageSize, 0
	err := listPager.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if checkpoint := decodeCheckpoint(ctx, object.(*unstructured.Unstructured)); checkpoint != nil {
			visit(checkpoint)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing checkpoints: %w", err)
	}
	return nil
}

// Find returns the checkpoint of key. If there is none, it returns nil and an unused object name.
func (c *Client) Find(ctx context.Context, key Key) (found *Checkpoint, unusedName string, err error) {
	for _, name := range key.listCandidateNames() {
		object, err := c.objects.Namespace(key.Autoscaler.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			unusedName = cmp.Or(unusedName, name)
			continue
		} else if err != nil {
			return nil, "", fmt.Errorf("reading checkpoint %s: %w", name, err)
		}
		if checkpoint := decodeCheckpoint(ctx, object); checkpoint != nil && checkpoint.Key == key {
			return checkpoint, "", nil
		}
	}
	if unusedName != "" {
		return nil, unusedName, nil
	}
	return nil, "", fmt.Errorf("checkpoints %q cannot be read or belong to other containers; delete one of them", key.listCandidateNames())
}

// Delete removes a checkpoint, unless it has changed since it was read.
func (c *Client) Delete(ctx context.Context, key Key, stored ObjectVersion) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &stored.ResourceVersion}}
	if err := c.objects.Namespace(key.Autoscaler.Namespace).Delete(ctx, stored.Name, options); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting checkpoint %s: %w", stored.Name, err)
	}
	return nil
}

// NewGarbageCollector returns a function that deletes each checkpoint whose autoscaler is missing in two consecutive
// calls. The delay preserves the history of an autoscaler that is re-created, or restored after its checkpoints.
func (c *Client) NewGarbageCollector(vpaExists func(autoscaler types.NamespacedName) bool) func(context.Context) error {
	var previousOrphans map[Key]bool
	return func(ctx context.Context) error {
		orphans := map[Key]bool{}
		var deleteErr error
		err := c.ForEach(ctx, func(checkpoint *Checkpoint) {
			if vpaExists(checkpoint.Autoscaler) {
				return
			}
			orphans[checkpoint.Key] = true
			if previousOrphans[checkpoint.Key] {
				deleteErr = cmp.Or(deleteErr, c.Delete(ctx, checkpoint.Key, checkpoint.ObjectVersion))
			}
		})
		previousOrphans = orphans
		return errors.Join(err, deleteErr)
	}
}

// Record is a history together with the version of its checkpoint that it includes.
type Record struct {
	History       *recommender.History
	Import        ImportState
	StoredVersion ObjectVersion
	Source        Source
}

// Source identifies the workload from which a history is sampled.
type Source struct {
	TargetID string
	// IsRetargeted is true if the autoscaler is known to have had another target before.
	IsRetargeted bool
}

// Matches reports whether c holds history of s. A checkpoint that names no target does, unless s.IsRetargeted.
func (s Source) Matches(c *Checkpoint) bool {
	return c.TargetID == s.TargetID || c.TargetID == "" && !s.IsRetargeted
}

// MergeCheckpoint merges c into r. If r has neither a stored version nor an import, c covers an earlier period and is
// added. Otherwise the two overlap, and c replaces r.History if it is longer. A checkpoint of another target is ignored.
func (r *Record) MergeCheckpoint(c *Checkpoint) {
	switch {
	case !r.Source.Matches(c):
		return
	case r.StoredVersion == ObjectVersion{} && r.Import != ImportComplete:
		r.History.Merge(c.History)
		r.Import = c.Import
	case r.StoredVersion != c.ObjectVersion && c.History.SampledMinutes() > math.Ceil(r.History.SampledMinutes()):
		r.History, r.Import = c.History, c.Import
	}
	r.StoredVersion = c.ObjectVersion
}

// Save merges the stored checkpoint into a Record and writes the result. It accesses the Record only through
// withRecord, which may take a lock: no request is made during that call.
func (c *Client) Save(ctx context.Context, key Key, now time.Time, withRecord func(func(*Record))) error {
	existing, unusedName, err := c.Find(ctx, key)
	if err != nil {
		return err
	}
	object := &vpav1.VerticalPodAutoscalerCheckpoint{
		TypeMeta:   metav1.TypeMeta{APIVersion: vpav1.SchemeGroupVersion.String(), Kind: "VerticalPodAutoscalerCheckpoint"},
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Autoscaler.Namespace, Name: unusedName},
		Spec:       vpav1.VerticalPodAutoscalerCheckpointSpec{VPAObjectName: key.Autoscaler.Name, ContainerName: key.Container},
	}
	withRecord(func(r *Record) {
		if existing != nil {
			r.MergeCheckpoint(existing)
			object = existing.object
		}
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, TargetAnnotation, r.Source.TargetID)
		r.Import.setAnnotation(&object.ObjectMeta)
		err = r.History.Save(object, now)
	})
	if err != nil {
		return err
	}
	written, err := c.createOrUpdate(ctx, object)
	if err != nil {
		return fmt.Errorf("writing checkpoint %s: %w", object.Name, err)
	}
	withRecord(func(r *Record) { r.StoredVersion = ObjectVersion{written.GetName(), written.GetResourceVersion()} })
	return nil
}

// createOrUpdate fails if another writer has created or changed the object since it was read.
func (c *Client) createOrUpdate(ctx context.Context, object *vpav1.VerticalPodAutoscalerCheckpoint) (*unstructured.Unstructured, error) {
	var rawObject unstructured.Unstructured
	encoded, err := json.Marshal(object)
	if err = errors.Join(err, rawObject.UnmarshalJSON(encoded)); err != nil {
		return nil, err
	}
	objects := c.objects.Namespace(object.Namespace)
	if object.ResourceVersion == "" {
		return objects.Create(ctx, &rawObject, metav1.CreateOptions{})
	}
	return objects.Update(ctx, &rawObject, metav1.UpdateOptions{})
}

func decodeCheckpoint(ctx context.Context, rawObject *unstructured.Unstructured) *Checkpoint {
	c := &Checkpoint{ObjectVersion: ObjectVersion{rawObject.GetName(), rawObject.GetResourceVersion()}}
	encoded, err := rawObject.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(encoded, &c.object)
	}
	if err == nil {
		c.History, err = recommender.Load(c.object)
	}
	if err != nil {
		klog.FromContext(ctx).Info("Ignoring a checkpoint that cannot be decoded", "checkpoint", klog.KObj(rawObject), "err", err)
		return nil
	}
	c.Key = Key{types.NamespacedName{Namespace: rawObject.GetNamespace(), Name: c.object.Spec.VPAObjectName}, c.object.Spec.ContainerName}
	c.TargetID, c.UpdateTime = c.object.Annotations[TargetAnnotation], c.object.Status.LastUpdateTime.Time
	c.Import = ImportState(c.object.Annotations[ImportAnnotation])
	return c
}
