package kubelet

import (
	"bytes"
	"hash/maphash"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// sampleTable groups the lines of one response by container, or by pod. It reuses its memory after reset.
type sampleTable struct {
	samples []store.ContainerSample
	// names holds the text that samples and labelTexts point to.
	names []byte
	seed  maphash.Seed
	// indexByHash maps the hash of a sample's names to its index.
	indexByHash map[uint64]int32
	// labelTexts holds each sample's labels as first written.
	labelTexts [][]byte
	// nextIndex is the sample that the next line is expected to name.
	nextIndex int
}

func newSampleTable() sampleTable {
	return sampleTable{seed: maphash.MakeSeed(), indexByHash: map[uint64]int32{}}
}

func (t *sampleTable) reset() {
	t.samples, t.names, t.labelTexts, t.nextIndex = t.samples[:0], t.names[:0], t.labelTexts[:0], 0
	clear(t.indexByHash)
}

func (t *sampleTable) isOverLimit() bool { return len(t.samples) > maxContainers }

// parseLine parses the line after the metric name. A kubelet lists containers in the same order in each family, so most
// label sets repeat, and comparing them is faster than parsing them again.
func (t *sampleTable) parseLine(s *parsedLine, rest cursor) bool {
	if t.nextIndex >= len(t.labelTexts) {
		t.nextIndex = 0
	}
	if len(t.labelTexts) > 0 && len(s.name) > 0 {
		if text := t.labelTexts[t.nextIndex]; len(text) > 0 && bytes.HasPrefix(rest, text) {
			s.cachedSample = &t.samples[t.nextIndex].Sample
			t.nextIndex++
			return s.parseNumbers(rest[len(text):])
		}
	}
	return s.parseAfterName(rest)
}

// findOrAdd returns the sample that s names, or nil if s lacks a namespace or a pod.
func (t *sampleTable) findOrAdd(s *parsedLine) *store.Sample {
	if s.cachedSample != nil || len(s.namespace) == 0 || len(s.pod) == 0 {
		return s.cachedSample
	}
	offset := len(t.names)
	var names [3][]byte
	for i, value := range [...][]byte{s.namespace, s.pod, s.container} {
		start := len(t.names)
		// 0xff is invalid in UTF-8, so it separates the names in the hash.
		t.names = append(appendUnescaped(t.names, value), 0xff)
		names[i] = t.names[start : len(t.names)-1]
	}
	// Two of a response's names share a random 64-bit hash less than once in 10^11 responses,
	// and then both samples are dropped as duplicates.
	hash := maphash.Bytes(t.seed, t.names[offset:])
	if index, ok := t.indexByHash[hash]; ok {
		t.names, t.nextIndex = t.names[:offset], int(index)+1
		return &t.samples[index].Sample
	}
	index := len(t.samples)
	t.indexByHash[hash] = int32(index)
	t.names = append(t.names, s.labelText...)
	t.labelTexts = append(t.labelTexts, t.names[len(t.names)-len(s.labelText):])
	t.samples = append(t.samples, store.ContainerSample{Namespace: names[0], Pod: names[1], Container: names[2]})
	return &t.samples[index].Sample
}
