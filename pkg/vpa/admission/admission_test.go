package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

func newTestPodHandler() http.Handler {
	targetSpec := &sizing.TargetSpec{
		Policy:              policy.New(&vpav1.VerticalPodAutoscalerSpec{}),
		Recommendation:      recommender.Recommendation{{Name: "app", Target: resources.Amounts{587, 250 << 20}}},
		IncludesAllSidecars: true,
	}
	return NewPodHandler(func(pod *inventory.Pod) Decision {
		return Decision{VPAName: "web", Resources: sizing.ComputeResources(sizing.NewPod(pod), targetSpec, &sizing.Constraints{}).Pod}
	})
}

func postReview(handler http.Handler, body string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
	return recorder
}

func formatReview(operation, object, oldObject string) string {
	return fmt.Sprintf(`{"request":{"uid":"7","operation":%q,"object":%s,"oldObject":%s}}`, operation, object, oldObject)
}

// admitObject returns the response, and object with the response's patch applied.
func admitObject(t *testing.T, handler http.Handler, operation, object, oldObject string) (*admissionv1.AdmissionResponse, string) {
	t.Helper()
	var review admissionv1.AdmissionReview
	recorder := postReview(handler, formatReview(operation, object, oldObject))
	if err := json.Unmarshal(recorder.Body.Bytes(), &review); err != nil || review.Response.UID != "7" || review.Kind != "AdmissionReview" {
		t.Fatalf("response body is %s, expected an AdmissionReview with UID 7", recorder.Body)
	}
	if review.Response.Patch == nil {
		return review.Response, object
	}
	patch, err := jsonpatch.DecodePatch(review.Response.Patch)
	if err != nil {
		t.Fatal(err)
	}
	patched, err := patch.Apply([]byte(object))
	if err != nil {
		t.Fatalf("applying %s: %v", review.Response.Patch, err)
	}
	return review.Response, string(patched)
}

func TestPodHandlerPatchesResources(t *testing.T) {
	const annotatedMetadata = `"metadata":{"annotations":{"vpaUpdates":"Pod resources updated by web"}}`
	for name, tc := range map[string]struct{ pod, expected string }{
		"missing resource lists are created": {
			`{"metadata":{},"spec":{"containers":[{"name":"app"}]}}`,
			`{` + annotatedMetadata + `,"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"587m","memory":"250Mi"}}}]}}`,
		},
		"other fields are preserved": {
			`{"metadata":{"annotations":{"a":"b"},"labels":{"odd,=":"x"}},"spec":{"new":1,"containers":[{"name":"other"},{"name":"app","resources":{"requests":{"cpu":"200m","x/gpu":"1"},"limits":{"cpu":"600m","x/gpu":"1"}}}]}}`,
			`{"metadata":{"annotations":{"a":"b","vpaUpdates":"Pod resources updated by web"},"labels":{"odd,=":"x"}},"spec":{"new":1,"containers":[{"name":"other"},{"name":"app","resources":{"requests":{"cpu":"587m","memory":"250Mi","x/gpu":"1"},"limits":{"cpu":"1761m","x/gpu":"1"}}}]}}`,
		},
		"a native sidecar is found among the init containers": {
			`{"metadata":{},"spec":{"containers":[{"name":"other"}],"initContainers":[{"name":"setup"},{"name":"app","restartPolicy":"Always","resources":{}}]}}`,
			`{` + annotatedMetadata + `,"spec":{"containers":[{"name":"other"}],"initContainers":[{"name":"setup"},{"name":"app","restartPolicy":"Always","resources":{"requests":{"cpu":"587m","memory":"250Mi"}}}]}}`,
		},
		"a zero limit keeps the request at zero": {
			`{"metadata":{},"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"0"},"limits":{"cpu":"0"}}}]}}`,
			`{` + annotatedMetadata + `,"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"0","memory":"250Mi"},"limits":{"cpu":"0"}}}]}}`,
		},
		"pod-level resources are not exceeded": {
			`{"metadata":{},"spec":{"resources":{"requests":{"cpu":"300m"}},"containers":[{"name":"app"}]}}`,
			`{` + annotatedMetadata + `,"spec":{"resources":{"requests":{"cpu":"300m"}},"containers":[{"name":"app","resources":{"requests":{"cpu":"300m","memory":"250Mi"}}}]}}`,
		},
	} {
		response, actual := admitObject(t, newTestPodHandler(), "CREATE", tc.pod, "null")
		if !response.Allowed || !jsonpatch.Equal([]byte(actual), []byte(tc.expected)) {
			t.Errorf("%s: actual %s, expected %s", name, actual, tc.expected)
		}
		if secondResponse, _ := admitObject(t, newTestPodHandler(), "CREATE", actual, "null"); secondResponse.Patch != nil {
			t.Errorf("%s: second review returned patch %s, expected none", name, secondResponse.Patch)
		}
		if updateResponse, _ := admitObject(t, newTestPodHandler(), "UPDATE", tc.pod, tc.pod); updateResponse.Patch != nil {
			t.Errorf("%s: UPDATE returned patch %s, expected none", name, updateResponse.Patch)
		}
	}
}

func TestHandlerRejectsMalformedReviews(t *testing.T) {
	for _, body := range []string{
		"", "{}", `{"request":[]}`, `{"request":{"uid":"` + strings.Repeat("x", maxReviewBytes) + `"}}`,
		formatReview("CREATE", `{"spec":{"overhead":{"cpu":"1e-999999999"}}}`, "null"),
	} {
		if recorder := postReview(newTestPodHandler(), body); recorder.Code != http.StatusBadRequest {
			t.Errorf("%.60s: status %d, expected 400", body, recorder.Code)
		}
	}
}

func TestHandlerSerializesOnlyLargeReviews(t *testing.T) {
	handler, review := newTestPodHandler(), formatReview("CREATE", "{}", "null")
	stalledBody, bodyWriter := io.Pipe()
	var stalledRequest sync.WaitGroup
	stalledRequest.Go(func() {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", stalledBody))
	})
	if _, err := io.WriteString(bodyWriter, "{"); err != nil {
		t.Fatal(err)
	}
	largeReview, concurrentRecorder := strings.Repeat(" ", largeReviewThresholdBytes)+review, httptest.NewRecorder()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	handler.ServeHTTP(concurrentRecorder, httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(largeReview)))
	smallRecorder := postReview(handler, review)
	bodyWriter.Close()
	stalledRequest.Wait()
	actual := [...]int{concurrentRecorder.Code, smallRecorder.Code, postReview(handler, largeReview).Code}
	if expected := [...]int{http.StatusServiceUnavailable, http.StatusOK, http.StatusOK}; actual != expected {
		t.Errorf("status codes of a concurrent large review, a small review and a later large review are %v, expected %v", actual, expected)
	}
}

func TestVPAHandlerValidatesAndDefaults(t *testing.T) {
	formatVPA := func(specFields string) string {
		return `{"metadata":{"name":"web"},"spec":{"targetRef":{"kind":"Deployment","name":"web"}` + specFields + `}}`
	}
	invalidObject := formatVPA(`,"updatePolicy":{"updateMode":"Off","minReplicas":0}`)
	if response, _ := admitObject(t, NewVPAHandler(), "UPDATE", invalidObject, formatVPA("")); response.Allowed || !strings.Contains(response.Result.Message, "minReplicas") {
		t.Errorf("response to an invalid update is %+v, expected a rejection that names minReplicas", response)
	}
	if response, _ := admitObject(t, NewVPAHandler(), "UPDATE", invalidObject, invalidObject); !response.Allowed {
		t.Errorf("response to an update with a preexisting error is %+v, expected it to be allowed", response)
	}
	response, patched := admitObject(t, NewVPAHandler(), "CREATE", formatVPA(`,"future":{}`), "null")
	if !response.Allowed || len(response.Warnings) != 1 || !strings.Contains(patched, `"updateMode":"Recreate"`) {
		t.Errorf("response %+v, object %s; expected it to be allowed with one warning and updateMode Recreate", response, patched)
	}
}

func FuzzPodHandlerNeverRejects(f *testing.F) {
	f.Add(`{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"app","resources":{"limits":{"cpu":"1"}}}],"initContainers":[{"name":"app"}]}}`)
	f.Fuzz(func(t *testing.T, object string) {
		if recorder := postReview(newTestPodHandler(), formatReview("CREATE", object, "null")); recorder.Code == http.StatusOK && !strings.Contains(recorder.Body.String(), `"allowed":true`) {
			t.Errorf("response body is %s, expected the pod to be allowed", recorder.Body)
		}
	})
}
