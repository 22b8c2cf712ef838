package custommetricsapi

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ErrNotFound marks an error of a Source as status 404. Any other error has status 503.
var ErrNotFound = errors.New("not found")

// Value is the value of a metric for one pod, object or external series.
type Value struct {
	Value     float64
	Timestamp time.Time
	// Window is the interval of a rate, and 0 for a gauge.
	Window time.Duration
	// Labels identifies an external series.
	Labels map[string]string
}

// Source provides values from memory. It is called concurrently, and its results are not modified.
type Source interface {
	// ListPodValues returns the values of the pods that match the selector pods, by pod name.
	ListPodValues(namespace string, pods labels.Selector, metric string, series labels.Selector) (map[string]Value, error)
	// GetPodValue returns the value of the pod called name.
	GetPodValue(namespace, name, metric string, series labels.Selector) (Value, error)
	// GetObjectValue returns the value of an object other than a pod. For a Namespace, namespace equals name.
	GetObjectValue(namespace string, kind schema.GroupKind, name, metric string, series labels.Selector) (Value, error)
	// ListExternalValues returns one value for each series. client-go converts metric to lower case.
	ListExternalValues(namespace, metric string, series labels.Selector) ([]Value, error)
}
