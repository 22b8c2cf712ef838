package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// Kind is a kind of autoscaler.
type Kind string

// Autoscaler kinds.
const (
	KindHorizontalAutoscaler Kind = v1alpha1.Kind
	KindHPA                  Kind = "HorizontalPodAutoscaler"
	KindVPA                  Kind = "VerticalPodAutoscaler"
)

// ShortName returns the kind's short name in kubectl.
func (k Kind) ShortName() string {
	return map[Kind]string{KindHorizontalAutoscaler: "ha", KindHPA: "hpa", KindVPA: "vpa"}[k]
}

func (k Kind) groupVersionResource() schema.GroupVersionResource {
	version := map[Kind]schema.GroupVersion{
		KindHorizontalAutoscaler: v1alpha1.SchemeGroupVersion, KindHPA: autoscalingv2.SchemeGroupVersion, KindVPA: vpav1.SchemeGroupVersion,
	}[k]
	return version.WithResource(strings.ToLower(string(k)) + "s")
}

// Autoscaler is an autoscaler of any kind.
type Autoscaler struct {
	Metadata *metav1.ObjectMeta
	Kind     Kind
	Target   autoscalingv2.CrossVersionObjectReference
	// Exactly one of Horizontal and Vertical is set. An HPA is decoded as a HorizontalAutoscaler, whose schema is a
	// superset.
	Horizontal *v1alpha1.HorizontalAutoscaler
	Vertical   *vpav1.VerticalPodAutoscaler
}

// ListAutoscalers lists autoscalers of every kind in namespace, or in all namespaces if it is empty. It skips kinds
// that are not installed, and returns those that the user may not list in forbiddenKinds.
func (c *Client) ListAutoscalers(ctx context.Context, namespace string) (autoscalers []Autoscaler, forbiddenKinds []Kind, err error) {
	for _, kind := range []Kind{KindHorizontalAutoscaler, KindHPA, KindVPA} {
		switch ofKind, err := c.ListAutoscalersOfKind(ctx, kind, namespace); {
		case apierrors.IsForbidden(err):
			forbiddenKinds = append(forbiddenKinds, kind)
		case err != nil && !errors.Is(err, ErrNotInstalled):
			return nil, nil, err
		default:
			autoscalers = append(autoscalers, ofKind...)
		}
	}
	return autoscalers, forbiddenKinds, nil
}

// ErrNotInstalled means that the API server does not serve a kind.
var ErrNotInstalled = errors.New("the kind is not installed")

// ListAutoscalersOfKind lists the autoscalers of one kind in namespace, or in all namespaces if it is empty. It
// returns ErrNotInstalled if the kind is not served.
func (c *Client) ListAutoscalersOfKind(ctx context.Context, kind Kind, namespace string) ([]Autoscaler, error) {
	return c.listAutoscalersByFields(ctx, kind, namespace, fields.Everything())
}

// RefreshAutoscaler returns the current version of a, and false if it was deleted. It lists by name, so that it requires
// the same permission as ListAutoscalers.
func (c *Client) RefreshAutoscaler(ctx context.Context, a Autoscaler) (current Autoscaler, exists bool, err error) {
	matches, err := c.listAutoscalersByFields(ctx, a.Kind, a.Metadata.Namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, a.Metadata.Name))
	if len(matches) == 0 {
		return Autoscaler{}, false, err
	}
	return matches[0], true, nil
}

func (c *Client) listAutoscalersByFields(ctx context.Context, kind Kind, namespace string, selector fields.Selector) (autoscalers []Autoscaler, err error) {
	request := c.newJSONRequest(kind.groupVersionResource(), namespace)
	if !selector.Empty() {
		request.Param("fieldSelector", selector.String())
	}
	var horizontal v1alpha1.HorizontalAutoscalerList
	var vertical vpav1.VerticalPodAutoscalerList
	var destination any = &horizontal
	if kind == KindVPA {
		destination = &vertical
	}
	switch err := fetchJSON(ctx, request, kind.groupVersionResource(), destination); {
	// Authorization precedes routing, so most users get 403 instead of 404 for a kind that is not installed.
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err) && !c.isInstalled(ctx, kind):
		return nil, ErrNotInstalled
	case err != nil:
		return nil, fmt.Errorf("listing %ss: %w", kind, err)
	}
	for i := range horizontal.Items {
		h := &horizontal.Items[i]
		autoscalers = append(autoscalers, Autoscaler{Metadata: &h.ObjectMeta, Kind: kind, Target: h.Spec.ScaleTargetRef, Horizontal: h})
	}
	for i := range vertical.Items {
		v := &vertical.Items[i]
		a := Autoscaler{Metadata: &v.ObjectMeta, Kind: kind, Vertical: v}
		if v.Spec.TargetRef != nil {
			a.Target = autoscalingv2.CrossVersionObjectReference(*v.Spec.TargetRef)
		}
		autoscalers = append(autoscalers, a)
	}
	return autoscalers, nil
}

func (c *Client) isInstalled(ctx context.Context, kind Kind) bool {
	version := kind.groupVersionResource().GroupVersion().String()
	return !apierrors.IsNotFound(c.Core.Discovery().RESTClient().Get().AbsPath("/apis", version).Do(ctx).Error())
}

// String returns kind/name in the form that kubectl accepts.
func (a Autoscaler) String() string { return a.Kind.ShortName() + "/" + a.Metadata.Name }

// TargetName returns the target as Kind/name.
func (a Autoscaler) TargetName() string { return a.Target.Kind + "/" + a.Target.Name }

// UpdateMode returns a VPA's update mode, or the default. It requires a.Vertical.
func (a Autoscaler) UpdateMode() vpav1.UpdateMode {
	if policy := a.Vertical.Spec.UpdatePolicy; policy != nil && policy.UpdateMode != nil {
		return *policy.UpdateMode
	}
	return vpav1.UpdateModeRecreate
}

// IsHorizontal reports whether the autoscaler is a HorizontalAutoscaler or an HPA.
func (a Autoscaler) IsHorizontal() bool { return a.Horizontal != nil }

// IsActive reports whether the autoscaler modifies its target, as opposed to only recommending.
func (a Autoscaler) IsActive() bool {
	if a.Vertical != nil {
		return a.UpdateMode() != vpav1.UpdateModeOff
	}
	return a.Horizontal.Spec.Mode != v1alpha1.ModeObserve
}

// HasNoStatus reports whether no controller has ever written the status.
func (a Autoscaler) HasNoStatus() bool {
	if a.Vertical != nil {
		return len(a.Vertical.Status.Conditions) == 0 && a.Vertical.Status.Recommendation == nil
	}
	return len(a.Horizontal.Status.Conditions) == 0
}

// RequiredController describes the controller that reconciles the kind.
func (k Kind) RequiredController() string {
	return map[Kind]string{
		KindHorizontalAutoscaler: "metrics-server with --horizontal-autoscaling=own or all",
		KindHPA:                  "kube-controller-manager's autoscaling controller, or metrics-server with --horizontal-autoscaling=all",
		KindVPA:                  "metrics-server with --vertical-autoscaling=recommend or apply, or the recommender named in spec.recommenders",
	}[k]
}

// ConditionSummary is a status condition to show to the user.
type ConditionSummary struct {
	// IsProblem is true if the condition prevents the autoscaler from applying its spec.
	IsProblem bool   `json:"problem"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

// SummarizeConditions returns the conditions that differ from their healthy state.
func (a Autoscaler) SummarizeConditions() []ConditionSummary {
	var summaries []ConditionSummary
	if a.Vertical != nil {
		for _, c := range a.Vertical.Status.Conditions {
			isProvidedCondition := c.Type == vpav1.RecommendationProvided
			if (c.Status == corev1.ConditionTrue) != isProvidedCondition {
				isBlockedByFault := c.Type == conditionUpdateBlocked && c.Reason != reasonPaused && c.Reason != reasonWaitingForReplicas
				isProblem := isProvidedCondition || c.Type == vpav1.ConfigUnsupported || c.Type == vpav1.NoPodsMatched || isBlockedByFault
				summaries = append(summaries, newConditionSummary(isProblem, string(c.Type), c.Reason, c.Message))
			}
		}
		return summaries
	}
	for _, c := range a.Horizontal.Status.Conditions {
		isRequired := c.Type == autoscalingv2.AbleToScale || c.Type == autoscalingv2.ScalingActive || c.Type == v1alpha1.SchedulesValid
		if isRequired && c.Status == corev1.ConditionFalse {
			isIntentional := c.Reason == "ObserveMode" || c.Reason == "ScalingDisabled"
			summaries = append(summaries, newConditionSummary(!isIntentional, string(c.Type), c.Reason, c.Message))
		}
	}
	return summaries
}

// newConditionSummary defaults reason and message, which the upstream recommender leaves empty on some conditions.
func newConditionSummary(isProblem bool, conditionType, reason, message string) ConditionSummary {
	if reason == "" {
		reason = conditionType
	}
	if message == "" {
		message = "see the condition " + conditionType
	}
	return ConditionSummary{isProblem, reason, message}
}

// FormatNames returns each autoscaler as kind/name.
func FormatNames(autoscalers []Autoscaler) []string {
	names := make([]string, len(autoscalers))
	for i, a := range autoscalers {
		names[i] = a.String()
	}
	return names
}
