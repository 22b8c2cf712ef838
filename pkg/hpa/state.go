package hpa

import (
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

// autoscalerState is the controller's in-memory state for one autoscaler.
type autoscalerState struct {
	key hpacache.Key
	uid types.UID

	isEnqueued, isDeleted atomic.Bool
	lastReconcileNanos    atomic.Int64   // Unix nanoseconds.
	metricState           atomic.Int32   // An index into listStateLabels.
	subscription          subscribedPods // Guarded by podIndex.mu.
	status                statusRecord
	forecast              atomic.Pointer[forecastState] // Nil without spec.forecast.
	// lastOutcome is nil unless the last reconcile made a decision.
	lastOutcome atomic.Pointer[decisionOutcome]

	// Only the worker that is reconciling key accesses the remaining fields.
	object        *hpacache.Autoscaler
	rules         *decision.Rules
	forecastRules *decision.Rules // The value of rules at the last updateForecastState.
	forecastQuery string          // The first metric's query at that time.
	history       *decision.History
	adapter       *adapterState // Nil if no metric comes from an adapter.
	failedWrite   *failedScaleWrite
	competitor    *competingController
	lastWarnings  []decision.Problem
	// lastWarningTime is when lastWarnings were last recorded as events.
	lastWarningTime time.Time
	// inheritedReplicas is from the status that another process wrote, if any. observeInput resets it to nil.
	inheritedReplicas *replicaCounts
}

// replicaCounts holds status.currentReplicas and status.desiredReplicas.
type replicaCounts struct{ current, desired int32 }

func newAutoscalerState(object *hpacache.Autoscaler, settings decision.Settings) *autoscalerState {
	s := &autoscalerState{key: object.Key, uid: object.UID}
	s.setObject(object, settings)
	s.resetFromStatus()
	return s
}

// resetFromStatus reinitializes the history and the desired status from s.object.Status.
func (s *autoscalerState) resetFromStatus() {
	status := &s.object.Status
	s.history = decision.NewHistory(readRescaleTimes(status))
	s.status.resetFromObject(s.object)
	s.lastOutcome.Store(nil)
	s.inheritedReplicas = nil
	if s.object.IsScalingEnabled() && (status.DesiredReplicas != 0 || hasScaledToZeroCondition(status.Conditions)) {
		s.inheritedReplicas = &replicaCounts{current: status.CurrentReplicas, desired: status.DesiredReplicas}
	}
}

// observeInput records input in the history. If input.Replicas differs from the inherited desired count, the previous
// leader may have rescaled, from either inherited count, and exited before it wrote the status.
func (s *autoscalerState) observeInput(input *decision.Input) {
	if inherited := s.inheritedReplicas; inherited != nil && inherited.desired != input.Replicas {
		if input.Replicas > min(inherited.current, inherited.desired) {
			s.history.RecordUntrackedScaleUp(input.Now)
		}
		if input.Replicas < max(inherited.current, inherited.desired) {
			s.history.RecordUntrackedScaleDown(input.Now)
		}
	}
	s.inheritedReplicas = nil
	s.history.Observe(input)
}

// setObject stores the latest version of the autoscaler, and rebuilds the rules if the spec changed.
func (s *autoscalerState) setObject(object *hpacache.Autoscaler, settings decision.Settings) {
	previous := s.object
	if previous == object || previous != nil && equality.Semantic.DeepEqual(&previous.Spec, &object.Spec) {
		s.object = object
		return
	}
	if object.IsHPA {
		s.rules = decision.NewHPARules(&object.Spec.HorizontalPodAutoscalerSpec, settings)
	} else {
		s.rules = decision.NewHorizontalAutoscalerRules(&object.Spec, settings)
	}
	// object is stored last, so that a retry after a panic above does not pair it with the previous rules.
	s.setAdapterMetrics(nil)
	s.object, s.failedWrite = object, nil
}

func (s *autoscalerState) getNamespace() string { return s.key.Namespace }

func (s *autoscalerState) lastReconcileTime() time.Time {
	return time.Unix(0, s.lastReconcileNanos.Load())
}

// String identifies the autoscaler in log entries.
func (s *autoscalerState) String() string { return s.key.Namespace + "/" + s.key.String() }

// newObjectReference returns the involvedObject of the autoscaler's events.
func (s *autoscalerState) newObjectReference() *corev1.ObjectReference {
	version := v1alpha1.SchemeGroupVersion.String()
	if s.key.IsHPA {
		version = "autoscaling/v2"
	}
	return &corev1.ObjectReference{APIVersion: version, Kind: s.key.Kind(), Namespace: s.key.Namespace, Name: s.key.Name, UID: s.uid}
}
