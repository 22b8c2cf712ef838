// Package admission is the mutating webhook: it sets the resources of new pods, and rejects invalid
// VerticalPodAutoscalers.
//
// Invariants:
//   - An Authenticator lets only kube-apiserver reach the handlers.
//   - It responds from in-memory caches, and has no side effects except on its own metrics.
//   - It never rejects a pod, and patches only requests, limits and its own annotations.
//   - It is idempotent: a patched pod receives no further patch.
package admission

import (
	"encoding/json"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// Each handler's path is PathPrefix and the resource that it reviews. The Authenticator appends a token.
const (
	PathPrefix      = "/admit/"
	PodsPath        = PathPrefix + "pods"
	AutoscalersPath = PathPrefix + "verticalpodautoscalers"
)

// Any tenant can submit an object, and decoding allocates a multiple of the body size. A review larger than maxReviewBytes
// receives a 400, so the API server admits its object unchanged. Reviews larger than largeReviewThresholdBytes are
// processed one at a time.
const (
	maxReviewBytes            = 1 << 20
	largeReviewThresholdBytes = 64 << 10
)

// readTimeout is the time after which the API server has abandoned the request. It prevents a stalled client from
// blocking other large reviews.
const readTimeout = 3 * time.Second

// request holds the required fields of an AdmissionRequest, with its objects decoded as T in the same pass.
type request[T any] struct {
	UID         types.UID             `json:"uid"`
	Namespace   string                `json:"namespace"`
	Operation   admissionv1.Operation `json:"operation"`
	SubResource string                `json:"subResource"`
	Object      T                     `json:"object"`
	OldObject   T                     `json:"oldObject"`
}

// patchOperation is one operation of a JSON patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitzero"`
}

func newAddOperation(path string, value any) patchOperation {
	return patchOperation{"add", path, value}
}

// reviewResult is the result of reviewing a request. The zero value admits the object unchanged.
type reviewResult struct {
	patch     []patchOperation
	warnings  []string
	rejection *metav1.Status
}

func newReviewHandler[T any](reviewRequest func(*request[T]) reviewResult) http.Handler {
	largeReviewSemaphore := semaphore.NewWeighted(1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "the method must be POST, with an AdmissionReview as the body", http.StatusMethodNotAllowed)
			return
		}
		// If w does not support deadlines, the server's own timeout applies.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
		if r.ContentLength < 0 || r.ContentLength > largeReviewThresholdBytes {
			if err := largeReviewSemaphore.Acquire(r.Context(), 1); err != nil {
				http.Error(w, "timed out waiting for another large AdmissionReview to be processed", http.StatusServiceUnavailable)
				return
			}
			defer largeReviewSemaphore.Release(1)
		}
		var review struct {
			Request *request[T] `json:"request"`
		}
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "the body must be an AdmissionReview of at most 1 MiB with the request field set", http.StatusBadRequest)
			return
		}
		var result reviewResult
		if review.Request.SubResource == "" {
			result = reviewRequest(review.Request)
		}
		if err := result.writeResponse(w, review.Request.UID); err != nil {
			klog.FromContext(r.Context()).V(2).Info("Failed to write the admission response", "err", err)
		}
	})
}

func (result *reviewResult) writeResponse(w http.ResponseWriter, uid types.UID) error {
	response := &admissionv1.AdmissionResponse{UID: uid, Allowed: result.rejection == nil, Result: result.rejection, Warnings: result.warnings}
	if len(result.patch) > 0 {
		patch, err := json.Marshal(result.patch)
		if err != nil {
			return err
		}
		response.Patch, response.PatchType = patch, ptr.To(admissionv1.PatchTypeJSONPatch)
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: response,
	})
}
