// Package podsummaryapi serves a podsummary.List from the inventory, at the path of a list of PodMetrics.
//
// A summary has fields of the pods themselves, so its caller must also be allowed to list those.
package podsummaryapi

import (
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/podsummary"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// Handler is safe for concurrent use.
type Handler struct {
	Inventory  *inventory.Inventory
	Authorizer authorizer.UnconditionalAuthorizer
	// Codecs encodes errors.
	Codecs runtime.NegotiatedSerializer
	// Next serves all other requests.
	Next http.Handler
}

// ServeHTTP must run after the filters for authentication and authorization.
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, hasInfo := request.RequestInfoFrom(r.Context())
	if !hasInfo || r.Header.Get("Accept") != podsummary.MediaType || info.APIGroup != metrics.GroupName || info.Resource != "pods" || info.Verb != "list" {
		h.Next.ServeHTTP(w, r)
		return
	}
	query, err := h.parseRequest(r, info.Namespace)
	if err != nil {
		r.Header.Set("Accept", runtime.ContentTypeJSON)
		responsewriters.ErrorNegotiated(err, h.Codecs, schema.GroupVersion{Version: "v1"}, w, r)
		return
	}
	w.Header().Set("Content-Type", podsummary.MediaType)
	if err := writeList(w, h.Inventory, query); err != nil {
		klog.FromContext(r.Context()).V(2).Info("Cannot write a pod summary", "err", err)
	}
}

// parseRequest returns the query of an authorized and valid request.
func (h Handler) parseRequest(r *http.Request, namespace string) (inventory.Query, error) {
	caller, _ := request.UserFrom(r.Context())
	attributes := authorizer.AttributesRecord{User: caller, Verb: "list", Namespace: namespace, APIVersion: "v1", Resource: "pods", ResourceRequest: true}
	if decision, _, err := h.Authorizer.Authorize(r.Context(), attributes); decision != authorizer.DecisionAllow {
		return inventory.Query{}, apierrors.NewForbidden(corev1.Resource("pods"), "", errors.Join(errors.New("a pod summary requires the permission to list pods"), err))
	}
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	switch {
	case err != nil:
		return inventory.Query{}, apierrors.NewBadRequest("labelSelector is not valid: " + err.Error())
	case r.URL.Query().Get("fieldSelector") != "":
		return inventory.Query{}, apierrors.NewBadRequest("a pod summary does not support fieldSelector")
	case !h.Inventory.IsPodWatchCurrent():
		return inventory.Query{}, apierrors.NewServiceUnavailable("the metrics server is listing pods, or its pod watch has stalled")
	}
	return inventory.Query{Namespace: namespace, Labels: selector}, nil
}
