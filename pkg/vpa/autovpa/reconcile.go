package autovpa

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// maxWritesPerReconcile bounds the age of the state that a write is based on, and the delay for other namespaces.
	maxWritesPerReconcile = 100
	requestTimeout        = 30 * time.Second
)

type writeFunc func(context.Context) error

// reconcile does not requeue namespace for the writes beyond maxWritesPerReconcile: the watch event of a successful
// write does, and so does an error.
func (r *reconciler) reconcile(ctx context.Context, namespace string) error {
	writes, err := r.planWrites(ctx, namespace)
	for _, write := range writes[:min(len(writes), maxWritesPerReconcile)] {
		if err := r.writeLimiter.Wait(ctx); err != nil {
			return err
		}
		requestCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		err = cmp.Or(err, write(requestCtx))
		cancel()
	}
	return err
}

// planWrites returns the deletions and creations that namespace needs, in random order, so that writes that always fail
// do not starve the others.
func (r *reconciler) planWrites(ctx context.Context, namespace string) ([]writeFunc, error) {
	var managedVPAs, userVPAs []*vpacache.Autoscaler
	for _, a := range r.config.VPAs.ListInNamespace(namespace) {
		if isManaged(a) {
			managedVPAs = append(managedVPAs, a)
		} else {
			userVPAs = append(userVPAs, a)
		}
	}
	var missingTargets map[workload.Ref]string
	if r.isEnabled(namespace) {
		workloads, err := r.config.Workloads.ListInNamespace(ctx, namespace)
		if err != nil {
			return nil, err
		}
		missingTargets = selectTargets(r.config.Workloads, workloads, userVPAs)
	}
	var writes []writeFunc
	for _, a := range managedVPAs {
		if _, isMissing := missingTargets[a.Target]; isMissing {
			delete(missingTargets, a.Target)
		} else {
			writes = append(writes, func(ctx context.Context) error { return r.deleteVPA(ctx, a) })
		}
	}
	for target, apiVersion := range missingTargets {
		writes = append(writes, func(ctx context.Context) error { return r.createVPA(ctx, target, apiVersion) })
	}
	rand.Shuffle(len(writes), reflect.Swapper(writes))
	return writes, nil
}

func (r *reconciler) createVPA(ctx context.Context, target workload.Ref, apiVersion string) error {
	names := listCandidateNames(target)
	for _, name := range names {
		if existing := r.config.VPAs.Get(types.NamespacedName{Namespace: target.Namespace, Name: name}); existing != nil {
			if existing.Target == target { // It reached the cache after planWrites.
				return nil
			}
			continue
		}
		_, err := r.client.Namespace(target.Namespace).Create(ctx, newManagedVPA(name, target, apiVersion), metav1.CreateOptions{})
		// Both errors mean that a cache is stale. Its next event requeues the namespace.
		if err == nil || apierrors.IsAlreadyExists(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
		return fmt.Errorf("creating a VerticalPodAutoscaler for %s: %w", target, err)
	}
	return fmt.Errorf("creating a VerticalPodAutoscaler for %s: the names %q are in use for other targets; rename one of them", target, names)
}

// deleteVPA deletes a only in its cached version, since a user may have edited or replaced it.
func (r *reconciler) deleteVPA(ctx context.Context, a *vpacache.Autoscaler) error {
	preconditions := &metav1.Preconditions{UID: &a.UID, ResourceVersion: &a.ResourceVersion}
	switch err := r.client.Namespace(a.Namespace).Delete(ctx, a.Name, metav1.DeleteOptions{Preconditions: preconditions}); {
	case apierrors.IsConflict(err):
		r.enqueue(a.Namespace) // The change may be to the status, whose events are ignored.
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("deleting VerticalPodAutoscaler %s: %w", a.Name, err)
	}
	return nil
}
