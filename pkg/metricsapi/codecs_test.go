package metricsapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/metrics"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// drawString is often long enough to need a two-byte length prefix in protobuf.
func drawString(t *rapid.T, label string) string {
	unit := rapid.SampledFrom([]string{"a", "web-", "x.y/", "é\"\\\n<"}).Draw(t, label)
	return strings.Repeat(unit, rapid.IntRange(1, 64).Draw(t, "repeatCount"))
}

// drawQuantity favors the round numbers at which a Quantity changes its suffix.
func drawQuantity(t *rapid.T, label string) int64 {
	value, base := rapid.Int64Range(0, 1<<19).Draw(t, label), rapid.SampledFrom([]int64{10, 1000, 1024}).Draw(t, "base")
	for range rapid.IntRange(0, 4).Draw(t, "exponent") {
		value *= base
	}
	return value
}

func drawUsage(t *rapid.T, k kind) *store.Usage {
	labelSet := map[string]string{}
	for range rapid.IntRange(0, 4).Draw(t, "labelCount") {
		labelSet[drawString(t, "labelKey")] = rapid.SampledFrom([]string{"", drawString(t, "labelValue")}).Draw(t, "labelValueOrEmpty")
	}
	u := &store.Usage{
		Object: &inventory.Meta{
			Key: inventory.Key{Name: drawString(t, "name")}, Labels: inventory.NewLabels(labelSet),
			CreatedAt: rapid.SampledFrom([]inventory.Time{0, 1.7e12}).Draw(t, "created"),
		},
		Timestamp: inventory.Time(rapid.Int64Range(1e12, 2e12).Draw(t, "timestamp")),
		Window:    time.Duration(rapid.Int64Range(0, 1e6).Draw(t, "windowMilliseconds")) * time.Millisecond,
		Version:   store.Version(rapid.Int64Min(0).Draw(t, "version")),
	}
	containerCount := 1
	if k == podKind {
		u.Object.Namespace, containerCount = drawString(t, "namespace"), rapid.IntRange(1, 4).Draw(t, "containerCount")
	}
	for range containerCount {
		u.Containers = append(u.Containers, store.ContainerUsage{
			Name: drawString(t, "container"), CPU: drawQuantity(t, "cpu"), Memory: drawQuantity(t, "memory"),
			Swap: rapid.SampledFrom([]int64{store.NoSwap, drawQuantity(t, "swap")}).Draw(t, "swapOrNone"),
		})
	}
	return u
}

func drawLazyObject(t *rapid.T) lazyObject {
	k := rapid.SampledFrom([]kind{nodeKind, podKind}).Draw(t, "kind")
	if rapid.Bool().Draw(t, "isItem") {
		return item{drawUsage(t, k)}
	}
	token := rapid.SampledFrom([]string{"", drawString(t, "token")}).Draw(t, "tokenOrEmpty")
	l := &list{kind: k, ListMeta: metav1.ListMeta{ResourceVersion: "17", Continue: token}}
	for range rapid.IntRange(0, 255).Draw(t, "itemCount") {
		l.Items = append(l.Items, item{drawUsage(t, k)})
	}
	return l
}

func TestEncoderMatchesGeneratedEncoders(t *testing.T) {
	scheme, generatedCodecs := NewScheme()
	customCodecs := newCodecs(generatedCodecs)
	rapid.Check(t, func(t *rapid.T) {
		object := drawLazyObject(t)
		for _, version := range scheme.PrioritizedVersionsForGroup(metrics.GroupName) {
			for _, mediaType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
				roundTrip := func(codecs runtime.NegotiatedSerializer, o runtime.Object) (runtime.Object, []byte) {
					encoded, err := runtime.Encode(newEncoder(codecs, mediaType, version), o)
					if err != nil {
						t.Fatalf("encoding %s: %v", mediaType, err)
					}
					decoded, err := runtime.Decode(generatedCodecs.UniversalDeserializer(), encoded)
					if err != nil {
						t.Fatalf("decoding %q: %v", encoded, err)
					}
					return decoded, encoded
				}
				actual, actualBytes := roundTrip(customCodecs, object)
				expected, expectedBytes := roundTrip(generatedCodecs, object.toAPIObject())
				// DeepEqual also compares the cached string of each Quantity.
				if !reflect.DeepEqual(actual, expected) {
					t.Fatalf("%s in %s is\n%.2000q\nexpected\n%.2000q", version, mediaType, actualBytes, expectedBytes)
				}
			}
		}
	})
}

func TestCountDigitsAtPowersOfTwoAndTen(t *testing.T) {
	boundaries := append([]int64{math.MaxInt64}, powersOfTen[:]...)
	for shift := range 63 {
		boundaries = append(boundaries, 1<<shift)
	}
	for _, boundary := range boundaries {
		for _, n := range []int64{boundary - 1, boundary} {
			if actual := countDigits(n); actual != len(fmt.Sprint(n)) {
				t.Errorf("countDigits(%d) = %d, expected %d", n, actual, len(fmt.Sprint(n)))
			}
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestEncoderWritesListInChunksUntilWriteFails(t *testing.T) {
	r := newReplica(t)
	r.addPods(2000)
	response, err := r.pods.List(t.Context(), &internalversion.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, mediaType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		var written bytes.Buffer
		failureCount := 0
		err := newEncoder(r.group.NegotiatedSerializer, mediaType, v1beta1.SchemeGroupVersion).Encode(response, writerFunc(func(b []byte) (int, error) {
			if len(b) > writeChunkBytes {
				t.Errorf("%s: one write has %d bytes", mediaType, len(b))
			}
			if written.Len() > 10*writeChunkBytes {
				failureCount++
				return 0, io.ErrClosedPipe
			}
			return written.Write(b)
		}))
		if !errors.Is(err, io.ErrClosedPipe) || failureCount != 1 {
			t.Errorf("%s: Encode returned %v after %d failed writes, expected the error of the first", mediaType, err, failureCount)
		}
	}
}

// BenchmarkList measures selecting and encoding pods out of 30,000.
func BenchmarkList(b *testing.B) {
	r := newReplica(b)
	r.addPods(30_000)
	ctx := request.WithNamespace(b.Context(), "shop")
	for _, query := range []struct {
		name      string
		options   internalversion.ListOptions
		itemCount int
	}{
		{"workload", internalversion.ListOptions{LabelSelector: labels.SelectorFromSet(labels.Set{"app": "web-7"})}, 10},
		{"page", internalversion.ListOptions{Limit: 500}, 500},
		{"all", internalversion.ListOptions{}, 30_000},
	} {
		for name, mediaType := range map[string]string{"json": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf} {
			b.Run(fmt.Sprint(query.name, "/", name), func(b *testing.B) {
				encoder := newEncoder(r.group.NegotiatedSerializer, mediaType, v1beta1.SchemeGroupVersion)
				b.ReportAllocs()
				for b.Loop() {
					page, err := r.pods.List(ctx, &query.options)
					if err != nil || len(page.(*list).Items) != query.itemCount {
						b.Fatalf("expected %d items, but List returned another count or error %v", query.itemCount, err)
					}
					if err := encoder.Encode(page, io.Discard); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkPrefetchUsages encodes 30,000 pods with cold CPU caches, alternately without and with prefetching.
// It reports the median time saved, for comparison with "List all pods" in docs/performance.md.
func BenchmarkPrefetchUsages(b *testing.B) {
	r := newReplica(b)
	r.addPods(30_000)
	usages := slices.Collect(r.pods.selectUsages(&selection{}))
	items := make([]item, len(usages))
	// In a cluster, usages are allocated in the order of scrapes, which is unrelated to key order.
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(usages)) {
		usage := *usages[i]
		usage.Containers = slices.Clone(usage.Containers)
		usages[i], items[i] = &usage, item{&usage}
	}
	w, evictionBuffer := &chunkWriter{output: io.Discard}, make([]byte, 64<<20)
	measureEncoding := func(usages iter.Seq[*store.Usage]) time.Duration {
		for i := 0; i < len(evictionBuffer); i += 64 {
			evictionBuffer[i]++
		}
		start := time.Now()
		for u := range usages {
			w.flushFullChunks()
			jsonFormat{}.appendFields(w, u)
		}
		return time.Since(start)
	}
	var savings []time.Duration
	for b.Loop() {
		savings = append(savings, measureEncoding(slices.Values(usages))-measureEncoding(w.prefetchUsages(items)))
	}
	slices.Sort(savings)
	b.ReportMetric(savings[len(savings)/2].Seconds()*1000, "ms-saved")
}
