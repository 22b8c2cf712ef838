// Package clustertest provides a stub API server for the plugin's unit tests.
package clustertest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

// Response is the status code and JSON body for one path.
type Response struct {
	StatusCode int
	Body       string
	// BuildBody, if set, replaces Body for each request.
	BuildBody func(*http.Request) string
}

// Responses maps URL paths to responses. Query parameters are ignored, and other paths return 404.
type Responses map[string]Response

// NewObject returns a 200 response with body.
func NewObject(body string) Response { return Response{StatusCode: http.StatusOK, Body: body} }

// NewDynamic returns a 200 response whose body buildBody computes for each request.
func NewDynamic(buildBody func(*http.Request) string) Response {
	return Response{StatusCode: http.StatusOK, BuildBody: buildBody}
}

// NewList returns a 200 response with a list of items, each a JSON object.
func NewList(items ...string) Response {
	return NewObject(`{"items":[` + strings.Join(items, ",") + `]}`)
}

// NewMetadataList is like NewList, for the metadata client.
func NewMetadataList(items ...string) Response {
	return NewObject(`{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList","items":[` + strings.Join(items, ",") + `]}`)
}

// NewError returns a Status response with message and, unless it is empty, the reason code.
func NewError(statusCode int, message string, code reason.Code) Response {
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(statusCode), Message: message,
	}
	if code != "" {
		status.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: reason.CauseType, Message: string(code)}}}
	}
	body, _ := json.Marshal(status) // A Status always encodes.
	return Response{StatusCode: statusCode, Body: string(body)}
}

// NewClient serves responses on loopback until the test ends, and returns a client for the namespace "default".
func NewClient(t testing.TB, responses Responses) *cluster.Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response, ok := responses[r.URL.Path]
		if !ok {
			response = NewError(http.StatusNotFound, r.URL.Path+" not found", "")
		}
		if response.BuildBody != nil {
			response.Body = response.BuildBody(r)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(response.StatusCode)
		_, _ = io.WriteString(w, response.Body)
	}))
	t.Cleanup(server.Close)
	client, err := cluster.New(&rest.Config{Host: server.URL}, "default", false)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// AssertContains fails the test unless actual contains each of expected. Runs of whitespace in actual count as one space.
func AssertContains(t *testing.T, actual string, expected ...string) {
	t.Helper()
	normalized := strings.Join(strings.Fields(actual), " ")
	for _, substring := range expected {
		if !strings.Contains(normalized, substring) {
			t.Errorf("expected substring %q, actual:\n%s", substring, actual)
		}
	}
}

// AssertError fails the test unless err's message is expected. An empty expected requires a nil err.
func AssertError(t *testing.T, err error, expected string) {
	t.Helper()
	var actual string
	if err != nil {
		actual = err.Error()
	}
	if actual != expected {
		t.Errorf("expected error %q, actual %q", expected, actual)
	}
}
