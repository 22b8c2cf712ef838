package metricsapi

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

func FuzzContinueToken(f *testing.F) {
	f.Add(encodeContinueToken(inventory.Key{Namespace: "shop", Name: "web-0"}))
	f.Add(encodeContinueToken(inventory.Key{Name: "node-1.example"}))
	f.Add("garbage")
	f.Fuzz(func(t *testing.T, token string) {
		for _, k := range []kind{nodeKind, podKind} {
			key, err := k.parseContinueToken(token)
			if apierrors.IsBadRequest(err) || token == "" {
				continue
			}
			if reparsed, err := k.parseContinueToken(encodeContinueToken(key)); err != nil || reparsed != key || getKind(&inventory.Meta{Key: key}) != k {
				t.Errorf("token %q parsed as %v for %s, but after re-encoding as %v with error %v", token, key, k, reparsed, err)
			}
		}
	})
}
