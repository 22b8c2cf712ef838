package cluster

import (
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestFormatErrorPrintsResponseBodyOnce(t *testing.T) {
	for _, statusCode := range []int{http.StatusBadGateway, http.StatusServiceUnavailable} {
		for _, body := range []string{"refused", "dial \"server\":\nrefused"} {
			text := FormatError(apierrors.NewGenericServerResponse(statusCode, http.MethodGet, schema.GroupResource{}, "", body, 0, true))
			if count := strings.Count(text, "refused"); count != 1 {
				t.Errorf("status %d: expected the body once, actual %q", statusCode, text)
			}
		}
	}
}
