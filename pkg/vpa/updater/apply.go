package updater

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// The status causes with which the API server rejects a resize that the pod's node cannot perform.
const (
	causeNodeCapacity        metav1.CauseType = "NodeCapacity"
	causeUnsupportedPlatform metav1.CauseType = "UnsupportedPlatform"
)

// Updater executes actions. It is safe for concurrent use.
type Updater struct {
	coreClient      rest.Interface
	evictionLimiter *EvictionLimiter
}

// New returns an Updater that uses coreClient, a REST client for the core API group.
func New(coreClient rest.Interface) *Updater { return &Updater{coreClient: coreClient} }

// WithEvictionLimiter returns a copy of u whose evictions are subject to limiter.
func (u *Updater) WithEvictionLimiter(limiter *EvictionLimiter) *Updater {
	return &Updater{coreClient: u.coreClient, evictionLimiter: limiter}
}

// Apply executes a and records the result in tracker. It returns nil on success, and otherwise why the update is
// blocked.
func (u *Updater) Apply(ctx context.Context, w *Workload, a *Action, tracker *Tracker, now time.Time) *BlockedUpdate {
	if a.IsEviction {
		release, isAcquired := u.evictionLimiter.tryAcquire(a.Pod.Namespace)
		if !isAcquired {
			return &BlockedUpdate{a.Pod.Name, EvictionRateLimit, "the eviction is postponed by --eviction-rate-limit"}
		}
		err := u.evictPod(ctx, a.Pod)
		release(!isRefusal(err))
		return tracker.recordEvictionResult(w, a, err, now)
	}
	return tracker.recordResizeResult(a, u.ResizePod(ctx, a.Pod, a.From, a.To), now)
}

// isRefusal reports whether err proves that the pod was not disrupted. After a timeout or a server error, it may have
// been.
func isRefusal(err error) bool { return apierrors.IsTooManyRequests(err) || apierrors.IsForbidden(err) }

func (u *Updater) evictPod(ctx context.Context, pod *inventory.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
	}
	body, err := json.Marshal(eviction)
	if err != nil {
		return err
	}
	// Disable retries: by default, client-go waits and retries 10 times when a rejection has a Retry-After header.
	return u.coreClient.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		SetHeader("Content-Type", "application/json").Body(body).MaxRetries(0).Do(ctx).Error()
}

// ResizePod patches the requests and limits of pod that differ between current and desired.
func (u *Updater) ResizePod(ctx context.Context, pod *inventory.Pod, current, desired sizing.Pod) error {
	type container struct {
		Name      string                      `json:"name"`
		Resources corev1.ResourceRequirements `json:"resources"`
	}
	spec := map[string][]container{}
	for i, to := range desired.Containers {
		if from := current.Containers[i]; to != from {
			spec[to.SpecFieldName()] = append(spec[to.SpecFieldName()], container{to.Name, corev1.ResourceRequirements{
				Requests: to.Requests.OmitEqual(from.Requests).ToResourceList(), Limits: to.Limits.OmitEqual(from.Limits).ToResourceList(),
			}})
		}
	}
	// The UID is immutable, so the patch fails on another pod of the same name.
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": pod.UID}, "spec": spec})
	if err != nil {
		return err
	}
	return u.coreClient.Patch(types.StrategicMergePatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("resize").Body(patch).Do(ctx).Error()
}

func (t *Tracker) recordEvictionResult(w *Workload, a *Action, err error, now time.Time) *BlockedUpdate {
	if err == nil {
		t.recordEviction(w, a, now)
		return nil
	}
	a.isRefused = isRefusal(err)
	setMapEntry(&t.evictionFailedAt, a.Pod.UID, now)
	if cause, isFound := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); isFound {
		return &BlockedUpdate{a.Pod.Name, DisruptionBudget, "a PodDisruptionBudget currently blocks the eviction: " + cause.Message}
	}
	return &BlockedUpdate{a.Pod.Name, EvictionFailed, "the eviction request failed: " + err.Error()}
}

func (t *Tracker) recordResizeResult(a *Action, err error, now time.Time) *BlockedUpdate {
	if err == nil {
		delete(t.rejectedResizes, a.Pod.UID)
		if a.RequiresRestart {
			setMapEntry(&t.restartedAt, a.Pod.UID, now)
		}
		return nil
	}
	a.isRefused = isRefusal(err)
	r := rejectedResize{requested: a.To, rejectedAt: now, retryDelay: resizeRetryDelay, reason: ResizeFailed, message: "the in-place resize request failed: " + err.Error(), shouldEvict: true}
	switch {
	case apierrors.HasStatusCause(err, causeNodeCapacity), apierrors.HasStatusCause(err, causeUnsupportedPlatform):
		r.reason = ResizeInfeasible
	case apierrors.IsInvalid(err), apierrors.IsNotFound(err), apierrors.IsMethodNotSupported(err):
		// The QoS class would change, or the node or the cluster does not support in-place resize.
	case apierrors.IsForbidden(err):
		r.shouldEvict = false // a quota or an admission policy would also reject a replacement pod
		r.retryDelay = min(max(2*t.rejectedResizes[a.Pod.UID].retryDelay, initialForbiddenRetryDelay), resizeRetryDelay)
	default:
		return &BlockedUpdate{a.Pod.Name, r.reason, r.message} // transient error: the next Plan retries
	}
	setMapEntry(&t.rejectedResizes, a.Pod.UID, r)
	return &BlockedUpdate{a.Pod.Name, r.reason, r.message}
}
