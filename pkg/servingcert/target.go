package servingcert

import (
	"encoding/base64"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// InjectAnnotation on a [Target] requests the CA of the Secret that it names as NAMESPACE/NAME, or as NAME in the
// namespace of the Rotator's Secret. An object without it is not modified, so the Rotator does not interfere with a
// rollback to another server.
const InjectAnnotation = "plimsoll.dev/inject-ca-from"

// The chart sets these on an APIService that it takes over from another server.
const (
	// fieldManagerAnnotation names the field manager to write caBundle as. Helm 4's rollback removes only
	// Helm's own fields, and the API server rejects insecureSkipTLSVerify together with a caBundle.
	fieldManagerAnnotation = "plimsoll.dev/field-manager"
	// extraCAAnnotation holds the other server's CAs as PEM. They stay in caBundle, after the managed ones.
	extraCAAnnotation = "plimsoll.dev/extra-ca"
)

// Target is a cluster-scoped object whose caBundle kube-apiserver uses to verify this server. It need not exist.
type Target struct {
	resource schema.GroupVersionResource
	name     string
	// isAPIService is true if the Metrics API depends on the target.
	isAPIService bool
	// buildSpecPatch returns the merge patch that sets caBundle to the base64-encoded bundle, or nil if it is already
	// set.
	buildSpecPatch func(object *unstructured.Unstructured, bundle string) map[string]any
}

// NewAPIServiceTarget returns the Target for the APIService called name.
func NewAPIServiceTarget(name string) Target {
	resource := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	return Target{resource: resource, name: name, isAPIService: true, buildSpecPatch: buildAPIServicePatch}
}

// NewWebhookTarget returns the Target for the MutatingWebhookConfiguration called name.
func NewWebhookTarget(name string) Target {
	resource := admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")
	return Target{resource: resource, name: name, buildSpecPatch: buildWebhooksPatch}
}

func (t Target) String() string { return t.resource.Resource + "/" + t.name }

// apiServiceError is a failure that may leave an APIService without the CA. Only such a failure delays startup.
type apiServiceError struct{ err error }

func (e apiServiceError) Error() string { return e.err.Error() }
func (e apiServiceError) Unwrap() error { return e.err }

// wrapError adds the operation and the target's name to err.
func (t Target) wrapError(operation string, err error) error {
	err = fmt.Errorf("%s %s: %w", operation, t, err)
	if t.isAPIService {
		return apiServiceError{err}
	}
	return err
}

// buildPatch returns nil if object is up to date. The patch is conditional on object's resourceVersion.
func (t Target) buildPatch(object *unstructured.Unstructured, bundle []byte) map[string]any {
	bundle = slices.Concat(bundle, []byte(object.GetAnnotations()[extraCAAnnotation]))
	patch := t.buildSpecPatch(object, base64.StdEncoding.EncodeToString(bundle))
	if patch != nil {
		patch["metadata"] = map[string]any{"resourceVersion": object.GetResourceVersion()}
	}
	return patch
}

// buildAPIServicePatch sets caBundle and clears insecureSkipTLSVerify in one patch, because validation rejects both
// together.
func buildAPIServicePatch(object *unstructured.Unstructured, bundle string) map[string]any {
	if current, _, _ := unstructured.NestedString(object.Object, "spec", "caBundle"); current == bundle {
		return nil
	}
	return map[string]any{"spec": map[string]any{"caBundle": bundle, "insecureSkipTLSVerify": nil}}
}

// buildWebhooksPatch sends the whole list, since a merge patch replaces lists.
func buildWebhooksPatch(object *unstructured.Unstructured, bundle string) map[string]any {
	webhooks, _, _ := unstructured.NestedSlice(object.Object, "webhooks")
	var patch map[string]any
	for _, entry := range webhooks {
		webhook, _ := entry.(map[string]any)
		if config, ok := webhook["clientConfig"].(map[string]any); ok && config["caBundle"] != bundle {
			config["caBundle"] = bundle
			patch = map[string]any{"webhooks": webhooks}
		}
	}
	return patch
}
