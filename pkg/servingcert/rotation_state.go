package servingcert

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
)

// RenewAnnotation on the Secret, with any value, requests an immediate renewal. It is removed when the renewal starts.
const RenewAnnotation = "plimsoll.dev/renew"

// The Secret's keys. Later releases must be able to read them.
const (
	keyServingChain = "serving.crt"
	keyServingKey   = "serving.key"
	keyNextChain    = "next.crt"
	keyNextKey      = "next.key"
	keyPreviousCA   = "previous-ca.crt"
	// keyBundle is derived from the other keys, for other clients such as Prometheus.
	keyBundle = "ca.crt"
)

// rotationState is the Secret's content.
type rotationState struct {
	serving *certKeyPair
	// next is trusted, but not served yet.
	next *certKeyPair
	// previousCA is still trusted, because a replica may not have switched yet.
	previousCA         []byte
	isRenewalRequested bool
}

// buildCABundle returns every CA that a client must trust.
func (s rotationState) buildCABundle() []byte {
	bundle := slices.Concat(s.previousCA, s.serving.ca)
	if s.next != nil {
		bundle = append(bundle, s.next.ca...)
	}
	return bundle
}

// computeOverlap returns how long a renewal step is given to propagate. It is at most half of the serving
// certificate's remaining validity, which can be short after an outage or an increase of o.Lifetime.
func (s rotationState) computeOverlap(o Options, now time.Time) time.Duration {
	if s.serving == nil {
		return o.defaultOverlap()
	}
	return max(minOverlap, min(o.defaultOverlap(), s.serving.leaf.NotAfter.Sub(now)/2))
}

// advanceRotation performs the renewal step that is due, if any. isPropagated is true if s has been stored and its CA
// bundle published for a full overlap period.
func (s rotationState) advanceRotation(o Options, now time.Time, isPropagated bool, issue func(Options) (*certKeyPair, error)) (rotationState, error) {
	var err error
	if !s.next.isUnexpired(now) {
		s.next = nil
	}
	switch {
	case !s.serving.isUnexpired(now) && s.next != nil:
		s.serving, s.next = s.next, nil
	case !s.serving.isUnexpired(now):
		s = rotationState{}
		s.serving, err = issue(o)
	case s.previousCA != nil:
		if isPropagated {
			s.previousCA = nil
		}
	case s.next != nil:
		if isPropagated {
			s.previousCA, s.serving, s.next = s.serving.ca, s.next, nil
		}
	case s.isRenewalRequested || s.serving.needsRenewal(o, now):
		s.isRenewalRequested = false
		s.next, err = issue(o)
	}
	return s, err
}

// readRotationState treats a corrupted entry as absent, so that a new certificate replaces it.
func readRotationState(secret *corev1.Secret) rotationState {
	var s rotationState
	s.serving, _ = parseCertKeyPair(secret.Data[keyServingChain], secret.Data[keyServingKey])
	s.next, _ = parseCertKeyPair(secret.Data[keyNextChain], secret.Data[keyNextKey])
	if _, err := certutil.ParseCertsPEM(secret.Data[keyPreviousCA]); err == nil {
		s.previousCA = secret.Data[keyPreviousCA]
	}
	_, s.isRenewalRequested = secret.Annotations[RenewAnnotation]
	return s
}

// applyToSecret returns a copy of secret that holds s. It preserves all other keys and annotations.
func (s rotationState) applyToSecret(secret *corev1.Secret) *corev1.Secret {
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	for _, key := range []string{keyNextChain, keyNextKey, keyPreviousCA} {
		delete(data, key)
	}
	data[keyServingChain], data[keyServingKey], data[keyBundle] = s.serving.chain, s.serving.key, s.buildCABundle()
	if s.next != nil {
		data[keyNextChain], data[keyNextKey] = s.next.chain, s.next.key
	}
	if s.previousCA != nil {
		data[keyPreviousCA] = s.previousCA
	}

	stored := secret.DeepCopy()
	stored.Data = data
	if !s.isRenewalRequested {
		delete(stored.Annotations, RenewAnnotation)
	}
	return stored
}
