package checkpoint

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ImportAnnotation holds the ImportState of a checkpoint.
const ImportAnnotation = "autoscaling.plimsoll.dev/history-import"

// ImportState says whether a history includes the usage that Prometheus recorded before live sampling began.
type ImportState string

// Values of ImportState.
const (
	// ImportNone is the state of a history that began without Prometheus, or under another recommender or release.
	ImportNone ImportState = ""
	// ImportPending means that the history has only live samples, and that the time before them is to be imported.
	ImportPending  ImportState = "pending"
	ImportComplete ImportState = "complete"
)

func (s ImportState) setAnnotation(object *metav1.ObjectMeta) {
	if s == ImportNone {
		delete(object.Annotations, ImportAnnotation)
	} else {
		metav1.SetMetaDataAnnotation(object, ImportAnnotation, string(s))
	}
}
