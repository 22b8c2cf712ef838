package servingcert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

const (
	retryInterval = 2 * time.Second
	// reconcileTimeout prevents a hung request from blocking renewals.
	reconcileTimeout = 30 * time.Second
	// reconcilesPerOverlap is the number of periodic reconciles in an overlap period. A watch event triggers one
	// immediately.
	reconcilesPerOverlap = 5
)

// Rotator renews the certificate, publishes its CA, and provides it to the server.
type Rotator struct {
	options          Options
	targets          []Target
	getReadyDuration func() time.Duration
	core             corev1client.CoreV1Interface
	dynamic          dynamic.Interface
	wakeCh           chan struct{}
	readyCh          chan struct{}

	// Only Run's goroutine uses these.
	lastState rotationState
	published publication
	// verifiableSince maps the name of an unverified APIService to the time since which all its pods serve the managed
	// certificate.
	verifiableSince map[string]time.Time

	mu        sync.Mutex
	serving   *certKeyPair
	lastErr   error
	listeners []dynamiccertificates.Listener
}

var _ dynamiccertificates.CertKeyContentProvider = (*Rotator)(nil)

// New returns a Rotator that publishes its CA to targets. options must be valid and enabled. getReadyDuration returns
// how long this replica has been ready.
func New(core corev1client.CoreV1Interface, dynamicClient dynamic.Interface, options Options, getReadyDuration func() time.Duration, targets ...Target) *Rotator {
	return &Rotator{
		options:          options,
		targets:          targets,
		getReadyDuration: getReadyDuration,
		core:             core,
		dynamic:          dynamicClient,
		wakeCh:           make(chan struct{}, 1),
		readyCh:          make(chan struct{}),

		verifiableSince: map[string]time.Time{},
	}
}

// Run reconciles until ctx is canceled. After an error the last certificate is still served. Call it once.
func (r *Rotator) Run(ctx context.Context) {
	var watches sync.WaitGroup
	defer watches.Wait()
	watches.Go(func() {
		r.watchObject(ctx, corev1.SchemeGroupVersion.WithResource("secrets"), r.options.Secret.Namespace, r.options.Secret.Name)
	})
	for _, target := range r.targets {
		watches.Go(func() { r.watchObject(ctx, target.resource, metav1.NamespaceNone, target.name) })
	}

	markReady := sync.OnceFunc(func() { close(r.readyCh) })
	for {
		err := retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error { return r.reconcile(ctx) })
		if ctx.Err() != nil {
			return
		}
		r.recordResult(ctx, err)
		delay := r.lastState.computeOverlap(r.options, time.Now()) / reconcilesPerOverlap
		if _, isBlocked := errors.AsType[apiServiceError](err); !isBlocked {
			markReady()
		}
		if err != nil {
			delay = min(delay, retryInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-r.wakeCh:
		case <-time.After(delay):
		}
	}
}

// WaitUntilReady returns once there is a certificate and the APIServices that verify it have its CA. If ctx is
// canceled first, it returns the last reconcile error.
func (r *Rotator) WaitUntilReady(ctx context.Context) error {
	select {
	case <-r.readyCh:
		return nil
	case <-ctx.Done():
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.lastErr != nil {
			return r.lastErr
		}
		return fmt.Errorf("waiting for the serving certificate in Secret %s: %w", r.options.Secret, ctx.Err())
	}
}

// watchObject triggers a reconcile whenever the named object changes. The RBAC permissions allow only a watch by name.
func (r *Rotator) watchObject(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) {
	selectByName := func(o *metav1.ListOptions) {
		o.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	}
	triggerReconcile := func(any) {
		select {
		case r.wakeCh <- struct{}{}:
		default:
		}
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(r.dynamic, resource, namespace, 0, nil, selectByName).Informer()
	// Adding a handler fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    triggerReconcile,
		UpdateFunc: func(_, object any) { triggerReconcile(object) },
	})
	informer.RunWithContext(ctx)
}

// recordResult stores err, and logs the first error of a series and the recovery.
func (r *Rotator) recordResult(ctx context.Context, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch logger := klog.FromContext(ctx); {
	case err != nil && r.lastErr == nil:
		logger.Error(err, "Failed to reconcile the serving certificate")
	case err == nil && r.lastErr != nil:
		logger.Info("Reconciling the serving certificate succeeded again")
	}
	r.lastErr = err
}

func (r *Rotator) setServingCertificate(ctx context.Context, pair *certKeyPair) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.serving != nil && bytes.Equal(r.serving.chain, pair.chain) {
		return
	}
	r.serving = pair
	klog.FromContext(ctx).Info("Serving a certificate", "secret", r.options.Secret, "serial", pair.leaf.SerialNumber, "expires", pair.leaf.NotAfter)
	for _, listener := range r.listeners {
		listener.Enqueue()
	}
}

// Expiry returns the serving certificate's NotAfter, or the zero time if there is no certificate yet.
func (r *Rotator) Expiry() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.serving == nil {
		return time.Time{}
	}
	return r.serving.leaf.NotAfter
}

// CurrentCertKeyContent returns the serving certificate and its key, as PEM. WaitUntilReady must have succeeded.
func (r *Rotator) CurrentCertKeyContent() (chain, key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.serving.chain, r.serving.key
}

// AddListener registers listener to be notified of each new certificate.
func (r *Rotator) AddListener(listener dynamiccertificates.Listener) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = append(r.listeners, listener)
}

// Name identifies the certificate in the server's log.
func (r *Rotator) Name() string { return "secret::" + r.options.Secret.String() }
