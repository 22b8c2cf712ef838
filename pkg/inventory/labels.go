package inventory

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"unique"

	"google.golang.org/protobuf/encoding/protowire"
)

// The protobuf tags of ObjectMeta.labels, and of the key and the value of a map entry.
const (
	labelsTag = 11<<3 | byte(protowire.BytesType)
	keyTag    = 1<<3 | byte(protowire.BytesType)
	valueTag  = 2<<3 | byte(protowire.BytesType)
)

// Labels is an immutable label set that satisfies labels.Labels. Equal sets share their memory
// and compare equal with ==.
type Labels struct {
	// encoded is the result of Protobuf, so that a list of metrics only copies it.
	encoded unique.Handle[string]
}

// NewLabels returns the interned form of a label set.
func NewLabels(set map[string]string) Labels {
	if len(set) == 0 {
		return Labels{}
	}
	keys := make([]string, 0, 16)
	for key := range set {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	encoded, entry := make([]byte, 0, 512), make([]byte, 0, 128)
	for _, key := range keys {
		entry = protowire.AppendString(append(entry[:0], keyTag), key)
		entry = protowire.AppendString(append(entry, valueTag), set[key])
		encoded = protowire.AppendBytes(append(encoded, labelsTag), entry)
	}
	return Labels{unique.Make(string(encoded))}
}

// Protobuf returns the encoding of the field labels of an ObjectMeta, sorted by key.
func (l Labels) Protobuf() string {
	if l == (Labels{}) {
		return ""
	}
	return l.encoded.Value()
}

// All yields the labels in the order of their keys.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := l.Protobuf(); rest != ""; {
			var entry string
			entry, rest = cutField(rest)
			key, valueField := cutField(entry)
			if value, _ := cutField(valueField); !yield(key, value) {
				return
			}
		}
	}
}

// cutField returns the content of the first length-delimited field of message, and the fields after it.
func cutField(message string) (content, rest string) {
	length, start := int(message[1]), 2
	if length >= 0x80 {
		longLength, size := binary.Uvarint([]byte(message[1:min(len(message), 1+binary.MaxVarintLen32)]))
		length, start = int(longLength), 1+size
	}
	return message[start : start+length], message[start+length:]
}

// Lookup returns a label's value, and whether it is set.
func (l Labels) Lookup(key string) (string, bool) {
	for k, value := range l.All() {
		if k == key {
			return value, true
		}
	}
	return "", false
}

// Has reports whether a label is set.
func (l Labels) Has(key string) bool {
	_, ok := l.Lookup(key)
	return ok
}

// Get returns a label's value, or the empty string.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Map returns the labels as a new map, or nil if there are none.
func (l Labels) Map() map[string]string {
	if l == (Labels{}) {
		return nil
	}
	return maps.Collect(l.All())
}
