package inventory

import (
	"strings"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Key names a pod, or with an empty namespace a node.
type Key struct {
	Namespace, Name string
}

// Compare orders keys by namespace, then name.
func (k Key) Compare(other Key) int {
	if c := strings.Compare(k.Namespace, other.Namespace); c != 0 {
		return c
	}
	return strings.Compare(k.Name, other.Name)
}

// Meta holds the fields common to pod and node records.
type Meta struct {
	Key
	Labels    Labels
	CreatedAt Time
	node      unique.Handle[string]
}

func newMeta(object *metav1.ObjectMeta, node string) Meta {
	return Meta{
		Key:       Key{Namespace: object.Namespace, Name: object.Name},
		Labels:    NewLabels(object.Labels),
		CreatedAt: NewTime(object.CreationTimestamp.Time),
		node:      unique.Make(node),
	}
}

// NodeName is the node that a pod is bound to, or empty. For a node it is the node's own name.
func (m *Meta) NodeName() string { return m.node.Value() }

func (m *Meta) meta() *Meta { return m }

// Time is a timestamp in Unix milliseconds, a third the size of a time.Time. Zero means unset.
type Time int64

// NewTime converts t, keeping a zero time unset.
func NewTime(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Time converts t, returning the zero time if t is unset.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t))
}

// Sub is the time from earlier to t.
func (t Time) Sub(earlier Time) time.Duration {
	return time.Duration(t-earlier) * time.Millisecond
}
