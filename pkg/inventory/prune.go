package inventory

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A pruner removes fields from a protobuf message in place, and returns the remainder, or nil to drop the message.
// Records need only a small part of a pod, and decoding the rest would dominate the CPU cost of the watch.
type pruner = func(message []byte) []byte

// PodFields declares which fields of corev1.Pod a transform reads, as dot-separated paths of Go field names.
// A path element may list alternatives, separated by commas. A last element "Field=text" selects
// at least the items of Field whose encoding contains text, which cannot have a dot. An unknown name causes a panic at start-up.
type PodFields []string

// NewPodPruner returns a function that removes, in place, all but fields from a protobuf-encoded pod.
func NewPodPruner(fields PodFields) func([]byte) []byte {
	return keepOnlyFields(reflect.TypeFor[corev1.Pod](), fields)
}

// newEventPruner returns the pruner of a watch event. It keeps extensionFields in addition to the fields of a record.
func newEventPruner(extensionFields PodFields) pruner {
	pod := pruneEnvelope("Pod", NewPodPruner(slices.Concat(reflectorPodFields, recordPodFields, extensionFields)))
	node := pruneEnvelope("Node", editFields[corev1.Node](fieldPruners{
		"ObjectMeta": editFields[metav1.ObjectMeta](fieldPruners{"ManagedFields": nil}),
		"Status":     editFields[corev1.NodeStatus](fieldPruners{"Images": nil, "Conditions": nil}),
	}))
	return editFields[metav1.WatchEvent](fieldPruners{
		"Object": editFields[runtime.RawExtension](fieldPruners{"Raw": func(object []byte) []byte { return node(pod(object)) }}),
	})
}

// keepOnlyFields returns a pruner of messageType that drops every field outside paths.
func keepOnlyFields(messageType reflect.Type, paths []string) pruner {
	for messageType.Kind() != reflect.Struct {
		messageType = messageType.Elem()
	}
	subpaths, filters := map[string][]string{}, map[string][]string{}
	for _, path := range paths {
		alternatives, subpath, _ := strings.Cut(path, ".")
		for element := range strings.SplitSeq(alternatives, ",") {
			name, filter, _ := strings.Cut(element, "=")
			subpaths[name], filters[name] = append(subpaths[name], subpath), append(filters[name], filter)
		}
	}
	pruners := fieldPruners{}
	for name, fieldPaths := range subpaths {
		if slices.Contains(fieldPaths, "") {
			pruners[name] = keepIfContainsAny(filters[name])
		} else {
			field, _ := messageType.FieldByName(name)
			pruners[name] = keepOnlyFields(field.Type, fieldPaths)
		}
	}
	return newMessagePruner(messageType, pruners, false)
}

// keepIfContainsAny drops a message that contains none of substrings. An empty substring keeps every message.
func keepIfContainsAny(substrings []string) pruner {
	return func(message []byte) []byte {
		for _, substring := range substrings {
			if bytes.Contains(message, []byte(substring)) {
				return message
			}
		}
		return nil
	}
}

// encodeEnvelopePrefix returns the bytes with which the runtime.Unknown envelope of the given kind begins.
func encodeEnvelopePrefix(kind string) []byte {
	const magic, typeField = "k8s\x00", 1
	typeMeta, _ := (&runtime.TypeMeta{APIVersion: "v1", Kind: kind}).Marshal() // Marshaling a TypeMeta cannot fail.
	return protowire.AppendBytes(protowire.AppendTag([]byte(magic), typeField, protowire.BytesType), typeMeta)
}

// pruneEnvelope applies pruneObject to a runtime.Unknown envelope of the given kind. Other kinds, such as Status, are
// unchanged.
func pruneEnvelope(kind string, pruneObject pruner) pruner {
	prefix := encodeEnvelopePrefix(kind)
	envelope := editFields[runtime.Unknown](fieldPruners{"Raw": pruneObject})
	return func(message []byte) []byte {
		if content, ok := bytes.CutPrefix(message, prefix); ok {
			return message[:len(prefix)+len(envelope(content))]
		}
		return message
	}
}

// fieldPruners maps the Go names of a message's fields to their pruners. A nil pruner drops the field.
type fieldPruners map[string]pruner

// editFields applies pruners to a Message, and keeps all other fields.
func editFields[Message any](pruners fieldPruners) pruner {
	return newMessagePruner(reflect.TypeFor[Message](), pruners, true)
}

func newMessagePruner(messageType reflect.Type, pruners fieldPruners, keepOthers bool) pruner {
	// Indexed by field number. A wrong name or a larger number panics at start-up, and so in any test.
	var byNumber [64]struct {
		isListed bool
		prune    pruner
	}
	for name, prune := range pruners {
		field, _ := messageType.FieldByName(name)
		// The tag reads "bytes,7,rep,name=env".
		number, _ := strconv.Atoi(strings.Split(field.Tag.Get("protobuf"), ",")[1])
		byNumber[number].isListed, byNumber[number].prune = true, prune
	}
	return func(message []byte) []byte {
		kept := message[:0]
		for len(message) > 0 {
			number, wireType, size := protowire.ConsumeField(message)
			if size < 0 {
				return append(kept, message...) // The decoder reports the malformed field.
			}
			field := message[:size]
			message = message[size:]
			switch edit := byNumber[min(int(number), len(byNumber)-1)]; {
			case !edit.isListed && keepOthers, edit.isListed && wireType != protowire.BytesType:
				kept = append(kept, field...)
			case edit.prune != nil:
				_, _, tagSize := protowire.ConsumeTag(field)
				value, _ := protowire.ConsumeBytes(field[tagSize:])
				if value = edit.prune(value); value != nil {
					kept = protowire.AppendBytes(protowire.AppendTag(kept, number, wireType), value)
				}
			}
		}
		return kept
	}
}
