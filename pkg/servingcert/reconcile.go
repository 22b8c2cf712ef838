package servingcert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

// A renewal is overdue once less than Lifetime/overdueDivisor is left: enough for two overlaps.
const overdueDivisor = 5

// publication records since when this replica has observed state in the Secret and its CA bundle in every target.
// since is a local time, so clock skew between replicas cannot shorten an overlap period.
type publication struct {
	state rotationState
	since time.Time
}

func (p publication) matchesState(state rotationState) bool {
	return !p.since.IsZero() && state.serving != nil &&
		bytes.Equal(p.state.serving.chain, state.serving.chain) && bytes.Equal(p.state.buildCABundle(), state.buildCABundle())
}

// injectionTarget is a Target whose object exists and has an InjectAnnotation that names the Secret.
type injectionTarget struct {
	target Target
	object *unstructured.Unstructured
}

// reconcile updates the Secret, the targets' caBundle and the serving certificate. It reads the targets before the
// Secret. A replica with an outdated CA bundle therefore also has an outdated resourceVersion of any target with a
// newer bundle, and its patch is rejected.
func (r *Rotator) reconcile(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()

	targets, readErr := r.readInjectionTargets(ctx)
	state, err := r.updateSecret(ctx)
	if err != nil {
		return apiServiceError{err}
	}
	r.lastState = state
	err = errors.Join(readErr, r.publishBundle(ctx, targets, state.buildCABundle()))
	// The other replicas serve the Secret's certificate, so this one must too, even if a target could not be patched.
	r.setServingCertificate(ctx, state.serving)

	// A webhook that lacks the CA delays a renewal only until it is overdue, so the Metrics API's certificate never
	// expires.
	_, isAPIServiceError := errors.AsType[apiServiceError](err)
	isOverdue := time.Until(state.serving.leaf.NotAfter) < r.options.Lifetime/overdueDivisor
	switch {
	case isAPIServiceError || err != nil && !isOverdue:
		r.published = publication{}
	case !r.published.matchesState(state):
		r.published = publication{state: state, since: time.Now()}
	}
	return err
}

// readInjectionTargets returns the targets that it could read, even together with an error.
func (r *Rotator) readInjectionTargets(ctx context.Context) ([]injectionTarget, error) {
	var targets []injectionTarget
	var errs []error
	for _, target := range r.targets {
		object, err := r.dynamic.Resource(target.resource).Get(ctx, target.name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			errs = append(errs, target.wrapError("reading", err))
		case slices.Contains([]string{r.options.Secret.String(), r.options.Secret.Name}, object.GetAnnotations()[InjectAnnotation]):
			targets = append(targets, injectionTarget{target, object})
		}
	}
	return targets, errors.Join(errs...)
}

// updateSecret performs the renewal step that is due, and returns the resulting state of the Secret.
func (r *Rotator) updateSecret(ctx context.Context) (rotationState, error) {
	name := r.options.Secret
	secrets := r.core.Secrets(name.Namespace)
	secret, err := secrets.Get(ctx, name.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return rotationState{}, fmt.Errorf("%w: create it empty, with `kubectl create secret generic -n %s %s`", err, name.Namespace, name.Name)
	case err != nil:
		return rotationState{}, fmt.Errorf("reading Secret %s: %w", name, err)
	case secret.Type != corev1.SecretTypeOpaque || secret.Data[corev1.TLSPrivateKeyKey] != nil:
		return rotationState{}, fmt.Errorf("the Secret %s holds data that this server did not issue: specify an empty Secret, or serve its certificate with --tls-cert-file", name)
	}

	state := readRotationState(secret)
	if state.serving == nil {
		// The Secret is new or was emptied. Clients still trust its last known state, if any, so that is restored.
		state.serving, state.next, state.previousCA = r.lastState.serving, r.lastState.next, r.lastState.previousCA
	}
	now := time.Now()
	isPropagated := r.published.matchesState(state) && now.Sub(r.published.since) >= state.computeOverlap(r.options, now)
	if state, err = state.advanceRotation(r.options, now, isPropagated, issueCertificate); err != nil {
		return rotationState{}, err
	}

	if updated := state.applyToSecret(secret); !equality.Semantic.DeepEqual(updated, secret) {
		if _, err := secrets.Update(ctx, updated, metav1.UpdateOptions{}); err != nil {
			return rotationState{}, fmt.Errorf("writing Secret %s: %w", name, err)
		}
	}
	return state, nil
}

func (r *Rotator) publishBundle(ctx context.Context, targets []injectionTarget, bundle []byte) error {
	var errs []error
	for _, t := range targets {
		errs = append(errs, r.patchTarget(ctx, t, bundle))
	}
	return errors.Join(errs...)
}

func (r *Rotator) patchTarget(ctx context.Context, t injectionTarget, bundle []byte) error {
	if isVerificationDisabled(t.object) {
		if ok, err := r.canEnableVerification(ctx, t.object); !ok {
			return err
		}
	}
	delete(r.verifiableSince, t.target.name)
	patch := t.target.buildPatch(t.object, bundle)
	if patch == nil {
		return nil
	}
	body, err := json.Marshal(patch)
	if err == nil {
		options := metav1.PatchOptions{FieldManager: t.object.GetAnnotations()[fieldManagerAnnotation]}
		_, err = r.dynamic.Resource(t.target.resource).Patch(ctx, t.target.name, types.MergePatchType, body, options)
	}
	if err != nil {
		return t.target.wrapError("setting the caBundle of", err)
	}
	klog.FromContext(ctx).Info("Published the CA bundle", "target", t.target.String())
	return nil
}
