package inventory

import (
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

func TestLabelsRoundTripThroughMapAndProtobuf(t *testing.T) {
	// A key can have 317 bytes, so its length prefix can have two.
	text := rapid.OneOf(rapid.StringN(0, 10, -1), rapid.StringN(100, 320, -1))
	inventorytest.CheckProperty(t, 200, func(t *rapid.T) {
		expected := rapid.MapOfN(text, text, 0, 20).Draw(t, "labels")
		set := NewLabels(expected)
		var decoded metav1.ObjectMeta
		if err := decoded.Unmarshal([]byte(set.Protobuf())); err != nil || !maps.Equal(decoded.Labels, expected) || !maps.Equal(set.Map(), expected) {
			t.Fatalf("Protobuf has %v (error %v) and Map %v, expected %v", decoded.Labels, err, set.Map(), expected)
		}
		if set != NewLabels(maps.Clone(expected)) {
			t.Fatal("equal sets do not compare equal")
		}
	})
}
