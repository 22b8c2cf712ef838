package metricsapi

import (
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// shortHeaderBytes is the size of the tag and the length prefix of a field that is shorter than 128 bytes.
const shortHeaderBytes = 2

// computeMessageSize returns the number of bytes that appendMessage would append, without encoding them.
func (protoFormat) computeMessageSize(u *store.Usage) int {
	object := u.Object
	metadata := computeFieldSize(len(object.Name)) + computeFieldSize(len(object.Namespace)) + computeFieldSize(countDigits(int64(u.Version))) +
		len(object.Labels.Protobuf())
	if object.CreatedAt != 0 {
		metadata += computeNumberSize(object.CreatedAt.Time().Unix())
	}
	size := computeFieldSize(metadata) + computeNumberSize(u.Timestamp.Time().Unix()) + computeNumberSize(int64(u.Window))
	if getKind(object) == nodeKind {
		return computeFieldSize(size + computeUsageSize(&u.Containers[0]))
	}
	for i := range u.Containers {
		size += computeFieldSize(computeFieldSize(len(u.Containers[i].Name)) + computeUsageSize(&u.Containers[i]))
	}
	return computeFieldSize(size)
}

func computeUsageSize(c *store.ContainerUsage) int {
	size := computeQuantitySize("cpu", canonicalizeNanocores(c.CPU)) + computeQuantitySize("memory", canonicalizeBytes(c.Memory))
	if c.Swap != store.NoSwap {
		size += computeQuantitySize(string(resourceSwap), canonicalizeBytes(c.Swap))
	}
	return size
}

func computeQuantitySize(name string, q canonicalQuantity) int {
	// The entry, its key, its value and the value's string.
	return 4*shortHeaderBytes + len(name) + countDigits(q.number) + len(q.suffix)
}

func computeNumberSize(n int64) int { return shortHeaderBytes + 1 + protowire.SizeVarint(uint64(n)) }

func computeFieldSize(contentSize int) int {
	if contentSize < 0x80 {
		return shortHeaderBytes + contentSize
	}
	return 1 + protowire.SizeBytes(contentSize)
}

var powersOfTen = func() (powers [19]int64) {
	for i, power := 0, int64(1); i < len(powers); i, power = i+1, power*10 {
		powers[i] = power
	}
	return powers
}()

// countDigits returns the number of decimal digits of n, which must not be negative.
func countDigits(n int64) int {
	// 77/256 is just under the decimal logarithm of 2.
	count := bits.Len64(uint64(n)) * 77 / 256
	if n >= powersOfTen[count] {
		count++
	}
	return max(count, 1)
}
