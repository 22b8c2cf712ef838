package metricsapi

import (
	"io"
	"iter"
	"math/bits"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	// writeChunkBytes is the size of each write of a response. With the 9 bytes of an HTTP/2 frame header it fills one
	// TLS record. A larger chunk would need two records, and two system calls, for each frame.
	writeChunkBytes = 16<<10 - 9
	// prefetchBatchSize is the number of items whose cache misses are overlapped.
	prefetchBatchSize = 64
)

// format encodes lazyObjects in one media type.
type format interface {
	appendItem(w *chunkWriter, apiVersion string, u *store.Usage)
	writeList(w *chunkWriter, apiVersion string, l *list)
}

// codecs is a codec factory whose encoders also accept lazyObjects.
type codecs struct {
	serializer.CodecFactory
	// formats is keyed by the serializer that a format replaces. YAML and indented JSON have none.
	formats map[runtime.Identifier]format
	writers *sync.Pool
}

func newCodecs(factory serializer.CodecFactory) codecs {
	c := codecs{factory, map[runtime.Identifier]format{}, &sync.Pool{New: func() any { return new(chunkWriter) }}}
	for mediaType, f := range map[string]format{runtime.ContentTypeJSON: jsonFormat{}, runtime.ContentTypeProtobuf: protoFormat{}} {
		info, _ := runtime.SerializerInfoForMediaType(factory.SupportedMediaTypes(), mediaType)
		c.formats[info.Serializer.Identifier()] = f
	}
	return c
}

func (c codecs) EncoderForVersion(delegate runtime.Encoder, target runtime.GroupVersioner) runtime.Encoder {
	e := &encoder{Encoder: c.CodecFactory.EncoderForVersion(delegate, target), writers: c.writers}
	if version, ok := target.(schema.GroupVersion); ok {
		e.format, e.apiVersion = c.formats[delegate.Identifier()], version.String()
	}
	return e
}

type encoder struct {
	runtime.Encoder
	format     format
	apiVersion string
	writers    *sync.Pool
}

func (e *encoder) Encode(object runtime.Object, output io.Writer) error {
	lazy, ok := object.(lazyObject)
	if !ok {
		return e.Encoder.Encode(object, output)
	}
	if e.format == nil {
		return e.Encoder.Encode(lazy.toAPIObject(), output)
	}
	w := e.writers.Get().(*chunkWriter)
	defer e.writers.Put(w)
	*w = chunkWriter{output: output, buffer: w.buffer[:0], labelBytes: w.labelBytes[:0]}
	switch o := lazy.(type) {
	case item:
		e.format.appendItem(w, e.apiVersion, o.usage)
	case *list:
		e.format.writeList(w, e.apiVersion, o)
		w.flushFullChunks()
	}
	w.write(w.buffer)
	w.output = nil
	return w.err
}

// chunkWriter buffers a response and writes it to output in chunks of writeChunkBytes.
type chunkWriter struct {
	output     io.Writer
	buffer     []byte
	err        error
	hasWritten bool
	// labelBytes caches the JSON of labelSet, because adjacent pods usually have the same labels.
	labelSet   inventory.Labels
	labelBytes []byte
	// sink prevents the compiler from eliminating the loads in prefetchUsages.
	sink int64
}

func (w *chunkWriter) encodeJSONLabels(set inventory.Labels) []byte {
	if set != w.labelSet {
		w.labelSet, w.labelBytes = set, appendJSONLabels(w.labelBytes[:0], set)
	}
	return w.labelBytes
}

// prefetchUsages yields the items' usages. They are scattered over the heap, so it first loads from each usage of a
// batch in a tight loop, which overlaps the cache misses. BenchmarkPrefetchUsages measures the difference.
func (w *chunkWriter) prefetchUsages(items []item) iter.Seq[*store.Usage] {
	return func(yield func(*store.Usage) bool) {
		for batch := range slices.Chunk(items, prefetchBatchSize) {
			for _, i := range batch {
				w.sink += i.usage.Containers[len(i.usage.Containers)-1].Swap + int64(i.usage.Object.CreatedAt)
			}
			for _, i := range batch {
				w.sink += int64(i.usage.Object.Name[0])
			}
			for _, i := range batch {
				if !yield(i.usage) {
					return
				}
			}
		}
	}
}

// flushFullChunks writes all full chunks of the buffer, and returns false once a write has failed.
func (w *chunkWriter) flushFullChunks() bool {
	if rest := w.buffer; len(rest) >= writeChunkBytes {
		if !w.hasWritten {
			// k8s.io/apiserver considers compressing a streamed response only if its first write is at most a few
			// bytes.
			w.write(rest[:1])
			rest, w.hasWritten = rest[1:], true
		}
		for ; len(rest) >= writeChunkBytes; rest = rest[writeChunkBytes:] {
			w.write(rest[:writeChunkBytes])
		}
		w.buffer = append(w.buffer[:0], rest...)
	}
	return w.err == nil
}

func (w *chunkWriter) write(chunk []byte) {
	if w.err == nil {
		_, w.err = w.output.Write(chunk)
	}
}

var (
	nanoSuffixes   = [...]string{"n", "u", "m", "", "k", "M", "G"}
	binarySuffixes = [...]string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
)

// canonicalQuantity is a Quantity in its canonical form.
type canonicalQuantity struct {
	number int64
	suffix string
}

func canonicalizeNanocores(n int64) canonicalQuantity {
	if n == 0 {
		return canonicalQuantity{}
	}
	power := 0
	for ; n%1000 == 0; n /= 1000 {
		power++
	}
	return canonicalQuantity{n, nanoSuffixes[power]}
}

// canonicalizeBytes uses decimal suffixes below 1Ki, as a Quantity does.
func canonicalizeBytes(n int64) canonicalQuantity {
	switch n {
	case 0:
		return canonicalQuantity{}
	case 1000:
		return canonicalQuantity{1, "k"}
	}
	power := bits.TrailingZeros64(uint64(n)) / 10
	return canonicalQuantity{n >> (10 * power), binarySuffixes[power]}
}

func (q canonicalQuantity) appendTo(b []byte) []byte {
	return append(strconv.AppendInt(b, q.number, 10), q.suffix...)
}
