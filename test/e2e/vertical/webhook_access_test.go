package vertical

import (
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func postAnonymously(t *testing.T, path string, body io.Reader) (statusCode int) {
	t.Helper()
	client, err := rest.HTTPClientFor(rest.AnonymousClientConfig(server.Config()))
	sandboxtest.RequireNoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+path, body)
	sandboxtest.RequireNoError(t, err)
	response, err := client.Do(request)
	sandboxtest.RequireNoError(t, err)
	sandboxtest.RequireNoError(t, response.Body.Close())
	return response.StatusCode
}

func waitForWebhookPath(t *testing.T, handlerPath string) string {
	t.Helper()
	webhookPath, err := server.WaitForWebhookPath(t.Context(), handlerPath)
	sandboxtest.RequireNoError(t, err)
	return webhookPath
}

func TestWebhookRespondsOnlyToCallersWithItsToken(t *testing.T) {
	t.Parallel()
	podsPath, autoscalersPath := waitForWebhookPath(t, admission.PodsPath), waitForWebhookPath(t, admission.AutoscalersPath)
	for expected, paths := range map[int][]string{
		http.StatusOK: {podsPath, autoscalersPath},
		http.StatusForbidden: {
			"/admit", admission.PodsPath, admission.AutoscalersPath, podsPath + "/more",
			path.Join(admission.PodsPath, path.Base(autoscalersPath)), "/apis/metrics.k8s.io/v1beta1/pods",
		},
	} {
		for _, path := range paths {
			if actual := postAnonymously(t, path, strings.NewReader(`{"request":{"uid":"1"}}`)); actual != expected {
				t.Errorf("%s returned %d, expected %d", path, actual, expected)
			}
		}
	}
}

func TestWebhookTimesOutStalledRequestBody(t *testing.T) {
	t.Parallel()
	body, bodyWriter := io.Pipe()
	defer bodyWriter.Close()
	// The server's own timeout, after a minute, would be a 504.
	if actual := postAnonymously(t, waitForWebhookPath(t, admission.PodsPath), body); actual != http.StatusBadRequest {
		t.Errorf("actual status %d, expected 400", actual)
	}
}
