package v1alpha1

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
)

// PauseAnnotation holds a Pause as JSON, on a horizontal autoscaler of either kind or a VerticalPodAutoscaler. It is an
// annotation because tools that sync manifests keep the annotations that they do not own.
const PauseAnnotation = GroupName + "/pause"

// Paused is True while a Pause applies, and False if PauseAnnotation is malformed. It is otherwise absent.
const Paused autoscalingv2.HorizontalPodAutoscalerConditionType = "Paused"

// The reasons of the condition Paused.
const (
	ReasonHeld         = "Held"
	ReasonPinned       = "Pinned"
	ReasonInvalidPause = "InvalidPause"
)

// Pause suspends autoscaling of a workload.
//
// +kubebuilder:object:generate=false
type Pause struct {
	Until metav1.Time `json:"until"`
	// Replicas pins the replica count, regardless of the bounds. If it is nil, the count is left alone.
	Replicas *int32 `json:"replicas,omitempty"`
}

// ParsePause parses the value of PauseAnnotation.
func ParsePause(text string) (Pause, error) {
	var pause Pause
	strictErrors, err := json.UnmarshalStrict([]byte(text), &pause)
	switch err = errors.Join(append(strictErrors, err)...); {
	case err != nil:
	case pause.Until.IsZero():
		err = errors.New("until is required")
	case pause.Replicas != nil && *pause.Replicas < 0:
		err = errors.New("replicas is negative")
	default:
		return pause, nil
	}
	return Pause{}, fmt.Errorf(`the annotation %s must have the form {"until": "2030-01-31T12:00:00Z", "replicas": 3}: %w`, PauseAnnotation, err)
}

// FormatMessage returns the message of a condition that reports p. Its format is part of the API, because the statuses
// of HPAs and VerticalPodAutoscalers have no field for a pause.
func (p *Pause) FormatMessage() string {
	until := p.Until.UTC().Format(time.RFC3339)
	if p.Replicas == nil {
		return "autoscaling is paused until " + until
	}
	return fmt.Sprintf("the replica count is pinned at %d until %s", *p.Replicas, until)
}

var pauseMessagePattern = regexp.MustCompile(`(?:paused|pinned at ([0-9]+)) until (\S+)$`)

// ParsePauseMessage is the inverse of FormatMessage. It returns false for any other text.
func ParsePauseMessage(message string) (Pause, bool) {
	match := pauseMessagePattern.FindStringSubmatch(message)
	if match == nil {
		return Pause{}, false
	}
	until, err := time.Parse(time.RFC3339, match[2])
	pause := Pause{Until: metav1.NewTime(until)}
	if replicas, err := strconv.ParseInt(match[1], 10, 32); err == nil {
		pause.Replicas = new(int32(replicas))
	}
	return pause, err == nil
}

// FindActivePause returns the pause in annotations, or nil if it is absent, has expired at now, or is malformed.
func FindActivePause(annotations map[string]string, now time.Time) (*Pause, error) {
	text, hasAnnotation := annotations[PauseAnnotation]
	if !hasAnnotation {
		return nil, nil
	}
	pause, err := ParsePause(text)
	if err != nil || !pause.Until.After(now) {
		return nil, err
	}
	return &pause, nil
}
