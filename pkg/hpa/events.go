package hpa

import (
	"fmt"

	"k8s.io/client-go/tools/record"
)

// EventRecorders holds a recorder for each kind, since their events name different sources.
type EventRecorders struct{ HPAs, HorizontalAutoscalers record.EventRecorder }

func (r EventRecorders) recordf(s *autoscalerState, eventType, reason, format string, args ...any) {
	recorder, message := r.HorizontalAutoscalers, fmt.Sprintf(format, args...)
	if s.key.IsHPA {
		recorder = r.HPAs
	}
	truncateTexts(&message)
	recorder.Event(s.newObjectReference(), eventType, reason, message)
}
