package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxHistoryLength is the number of rescales that status.history keeps.
const MaxHistoryLength = 40

// Rescale is one change of the target's replica count.
type Rescale struct {
	// time is when the change was decided.
	Time metav1.Time `json:"time"`
	// from is the replica count before the change.
	From int32 `json:"from"`
	// to is the replica count after the change.
	To int32 `json:"to"`
	// metric names the metric with the highest proposal. It is absent if no metric had one.
	// +optional
	Metric string `json:"metric,omitempty"`
	// value is that metric's measured value.
	// +optional
	Value string `json:"value,omitempty"`
	// target is that metric's target value.
	// +optional
	Target string `json:"target,omitempty"`
	// rule is the rule that determined the new count, as in lastDecision.
	Rule Rule `json:"rule"`
	// observed is true if the change was not applied, because spec.mode was Observe.
	// +optional
	Observed bool `json:"observed,omitempty"`
}

// State summarizes an autoscaler's conditions in one word.
type State string

// The states.
const (
	StateActive          State = "Active"
	StatePaused          State = "Paused"          // A Pause holds the replica count.
	StatePinned          State = "Pinned"          // A Pause sets the replica count.
	StateObserving       State = "Observing"       // spec.mode is Observe.
	StateConflict        State = "Conflict"        // Another autoscaler has the same target or pods.
	StateInvalidSchedule State = "InvalidSchedule" // A schedule is ignored.
	StateInvalidPause    State = "InvalidPause"    // PauseAnnotation is ignored.
	StateFailing         State = "Failing"         // The target or the metrics are unavailable.
	StateDisabled        State = "Disabled"        // The target was manually scaled to zero.
)
