package vpa

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
)

const (
	// upstreamReviewTTL is how long the result of a candidate's access review is used.
	upstreamReviewTTL = time.Minute
	// maxReviewsPerNamespace limits each call of verifyCandidates, so that a tenant's pods cannot delay other reviews.
	maxReviewsPerNamespace = 8
)

// upstreamCandidate is a pod that runs an upstream image. Only reviewedAt is mutable.
type upstreamCandidate struct {
	key        inventory.Key
	uid        types.UID
	role       podinfo.UpstreamRole
	reviewedAt time.Time
}

// upstreamPermission is a cluster-wide permission that confirms role. Only an administrator can grant it.
type upstreamPermission struct {
	role       podinfo.UpstreamRole
	attributes authorizationv1.ResourceAttributes
}

func listUpstreamPermissions() []upstreamPermission {
	type attributes = authorizationv1.ResourceAttributes
	return []upstreamPermission{
		{podinfo.UpstreamRecommender, attributes{Verb: "create", Group: checkpoint.Resource().Group, Resource: checkpoint.Resource().Resource}},
		{podinfo.UpstreamUpdater, attributes{Verb: "create", Resource: "pods", Subresource: "eviction"}},
		{podinfo.UpstreamUpdater, attributes{Verb: "create", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations"}},
	}
}

// verifyCandidates updates d.pods from access reviews. After an error, a candidate keeps its previous result. One that
// has none counts as running until the next call, because two updaters would conflict.
func (d *upstreamDetector) verifyCandidates(ctx context.Context, now time.Time) {
	for _, candidate := range d.listCandidatesToReview(now) {
		role, err := d.reviewAccess(ctx, candidate)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			klog.FromContext(ctx).V(1).Info("Failed to review the access of a pod with an upstream image", "pod", candidate.key, "err", err)
		}
		d.recordReview(candidate, role, err, now)
	}
}

func (d *upstreamDetector) recordReview(candidate *upstreamCandidate, role podinfo.UpstreamRole, err error, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.candidates[candidate.key] != candidate, err != nil && !candidate.reviewedAt.IsZero():
	case err != nil:
		d.pods[candidate.key] = candidate.role
	case role == 0:
		candidate.reviewedAt = now
		delete(d.pods, candidate.key)
	default:
		candidate.reviewedAt, d.pods[candidate.key] = now, role
	}
}

// listCandidatesToReview returns the candidates without a current result, least recently reviewed first.
func (d *upstreamDetector) listCandidatesToReview(now time.Time) (selected []*upstreamCandidate) {
	d.mu.Lock()
	defer d.mu.Unlock()
	countByNamespace := map[string]int{}
	for _, candidate := range slices.SortedFunc(maps.Values(d.candidates), func(a, b *upstreamCandidate) int { return a.reviewedAt.Compare(b.reviewedAt) }) {
		if now.Sub(candidate.reviewedAt) >= upstreamReviewTTL && countByNamespace[candidate.key.Namespace] < maxReviewsPerNamespace {
			countByNamespace[candidate.key.Namespace]++
			selected = append(selected, candidate)
		}
	}
	return selected
}

// reviewAccess returns the roles of candidate that the permissions of its service account confirm.
func (d *upstreamDetector) reviewAccess(ctx context.Context, candidate *upstreamCandidate) (confirmed podinfo.UpstreamRole, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	namespace := candidate.key.Namespace
	pod, err := d.client.CoreV1().Pods(namespace).Get(ctx, candidate.key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	for _, permission := range listUpstreamPermissions() {
		if candidate.role&^confirmed&permission.role == 0 {
			continue
		}
		review, err := d.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               serviceaccount.MakeUsername(namespace, cmp.Or(pod.Spec.ServiceAccountName, "default")),
				Groups:             append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated),
				ResourceAttributes: &permission.attributes,
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return 0, err
		}
		if review.Status.Allowed {
			confirmed |= permission.role
		}
	}
	return confirmed, nil
}
