package metricsapi

import (
	"encoding/binary"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// The field numbers of generated.proto in k8s.io/apimachinery and k8s.io/metrics.
const (
	envelopeType, envelopeRaw                          = 1, 2
	typeAPIVersion, typeKind                           = 1, 2
	listMetadata, listItems                            = 1, 2
	listVersion, listContinue                          = 2, 3
	itemMetadata, itemTimestamp, itemWindow, itemUsage = 1, 2, 3, 4
	itemContainers                                     = 4
	metaName, metaNamespace, metaVersion, metaCreated  = 1, 3, 6, 8
	containerName, containerUsage                      = 1, 2
	entryKey, entryValue                               = 1, 2
	// A Time's seconds, a Duration's nanoseconds and a Quantity's string all have field number 1.
	wrapperValue = 1

	wireTypeBytes = byte(protowire.BytesType)
	protoMagic    = "k8s\x00"
)

type protoFormat struct{}

func (f protoFormat) appendItem(w *chunkWriter, apiVersion string, u *store.Usage) {
	w.buffer = appendProtoTypeMeta(w.buffer, string(getKind(u.Object)), apiVersion)
	f.appendMessage(w, envelopeRaw, u)
}

func (f protoFormat) writeList(w *chunkWriter, apiVersion string, l *list) {
	// The envelope starts with its length. Computing it first avoids buffering the whole response.
	metadata := appendProtoListMeta(nil, l)
	size := len(metadata)
	for u := range w.prefetchUsages(l.Items) {
		size += f.computeMessageSize(u)
	}
	b := protowire.AppendTag(appendProtoTypeMeta(w.buffer, string(l.kind)+"List", apiVersion), envelopeRaw, protowire.BytesType)
	w.buffer = append(protowire.AppendVarint(b, uint64(size)), metadata...)
	for u := range w.prefetchUsages(l.Items) {
		if !w.flushFullChunks() {
			return
		}
		f.appendMessage(w, listItems, u)
	}
}

func appendProtoTypeMeta(b []byte, kind, apiVersion string) []byte {
	b, start := beginField(append(b, protoMagic...), envelopeType)
	return endField(appendProtoString(appendProtoString(b, typeAPIVersion, apiVersion), typeKind, kind), start)
}

func appendProtoListMeta(b []byte, l *list) []byte {
	b, start := beginField(b, listMetadata)
	return endField(appendProtoString(appendProtoString(b, listVersion, l.ResourceVersion), listContinue, l.Continue), start)
}

func (protoFormat) appendMessage(w *chunkWriter, field byte, u *store.Usage) {
	object := u.Object
	b, message := beginLongField(w.buffer, field)
	b, metadata := beginLongField(b, itemMetadata)
	b = appendProtoString(appendProtoString(b, metaName, object.Name), metaNamespace, object.Namespace)
	b, version := beginField(b, metaVersion)
	b = endField(strconv.AppendInt(b, int64(u.Version), 10), version)
	if object.CreatedAt != 0 {
		b = appendProtoNumber(b, metaCreated, object.CreatedAt.Time().Unix())
	}
	b = endLongField(append(b, object.Labels.Protobuf()...), metadata)
	b = appendProtoNumber(appendProtoNumber(b, itemTimestamp, u.Timestamp.Time().Unix()), itemWindow, int64(u.Window))
	if getKind(object) == nodeKind {
		b = appendProtoUsage(b, itemUsage, &u.Containers[0])
	} else {
		for i := range u.Containers {
			var container int
			b, container = beginField(b, itemContainers)
			b = appendProtoString(b, containerName, u.Containers[i].Name)
			b = endField(appendProtoUsage(b, containerUsage, &u.Containers[i]), container)
		}
	}
	w.buffer = endLongField(b, message)
}

func appendProtoUsage(b []byte, field byte, c *store.ContainerUsage) []byte {
	b = appendProtoQuantity(b, field, "cpu", canonicalizeNanocores(c.CPU))
	b = appendProtoQuantity(b, field, "memory", canonicalizeBytes(c.Memory))
	if c.Swap != store.NoSwap {
		b = appendProtoQuantity(b, field, string(resourceSwap), canonicalizeBytes(c.Swap))
	}
	return b
}

func appendProtoQuantity(b []byte, field byte, name string, q canonicalQuantity) []byte {
	b, entry := beginField(b, field)
	b = append(append(b, entryKey<<3|wireTypeBytes, byte(len(name))), name...)
	b = append(b, entryValue<<3|wireTypeBytes, 0, wrapperValue<<3|wireTypeBytes, 0)
	textStart := len(b)
	b = q.appendTo(b)
	// Every quantity is shorter than 128 bytes, so each length prefix is one byte.
	b[entry-1], b[textStart-3], b[textStart-1] = byte(len(b)-entry), byte(len(b)-textStart+2), byte(len(b)-textStart)
	return b
}

// appendProtoNumber appends a message that holds one integer.
func appendProtoNumber(b []byte, field byte, n int64) []byte {
	b, start := beginField(b, field)
	return endField(protowire.AppendVarint(append(b, wrapperValue<<3|byte(protowire.VarintType)), uint64(n)), start)
}

func appendProtoString(b []byte, field byte, s string) []byte {
	return protowire.AppendString(append(b, field<<3|wireTypeBytes), s)
}

// beginField begins a length-delimited field whose number is below 16, and returns the offset of its content.
func beginField(b []byte, field byte) ([]byte, int) {
	return append(b, field<<3|wireTypeBytes, 0), len(b) + 2
}

// endField writes the length prefix of the field whose content begins at offset start.
func endField(b []byte, start int) []byte {
	if size := len(b) - start; size < 0x80 {
		b[start-1] = byte(size)
		return b
	}
	return resizeLengthPrefix(b, start, 1)
}

// beginLongField and endLongField are for a field whose length prefix usually has two bytes.
func beginLongField(b []byte, field byte) ([]byte, int) {
	return append(b, field<<3|wireTypeBytes, 0, 0), len(b) + 3
}

func endLongField(b []byte, start int) []byte {
	if size := len(b) - start; size >= 1<<7 && size < 1<<14 {
		b[start-2], b[start-1] = byte(size)|0x80, byte(size>>7)
		return b
	}
	return resizeLengthPrefix(b, start, 2)
}

// resizeLengthPrefix replaces the reservedBytes before offset start with a length prefix of another size.
func resizeLengthPrefix(b []byte, start, reservedBytes int) []byte {
	var length [binary.MaxVarintLen64]byte
	return slices.Replace(b, start-reservedBytes, start, protowire.AppendVarint(length[:0], uint64(len(b)-start))...)
}
