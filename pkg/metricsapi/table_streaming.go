package metricsapi

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// tableRequest is a client's request to receive a list as a Table in compact JSON.
type tableRequest struct {
	// apiVersion is that of the Table, in group meta.k8s.io.
	apiVersion    string
	includeObject metav1.IncludeObjectPolicy
}

type tableRequestKey struct{}

// getTableRequest returns nil unless WithTableStreaming has rewritten the request.
func getTableRequest(ctx context.Context) *tableRequest {
	table, _ := ctx.Value(tableRequestKey{}).(*tableRequest)
	return table
}

// WithTableStreaming streams the metrics API's lists that are requested as a Table in compact JSON. It must run after
// the filter that sets the RequestInfo.
//
// k8s.io/apiserver builds a Table in memory and encodes it with its own codecs, never with the API group's. So this
// filter moves the request for a Table from the Accept header to the context, and the group's encoder writes the Table.
func WithTableStreaming(next http.Handler) http.Handler {
	_, factory := NewScheme()
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if table := parseTableRequest(req, factory); table != nil {
			req = req.Clone(context.WithValue(req.Context(), tableRequestKey{}, table))
			req.Header.Set("Accept", runtime.ContentTypeJSON)
		}
		next.ServeHTTP(w, req)
	})
}

// parseTableRequest returns nil for a request that is left to ConvertToTable, and for invalid TableOptions, which
// k8s.io/apiserver reports.
func parseTableRequest(req *http.Request, serializers runtime.NegotiatedSerializer) *tableRequest {
	const tableKind = "Table"
	if !strings.Contains(req.Header.Get("Accept"), tableKind) {
		return nil
	}
	if info, ok := request.RequestInfoFrom(req.Context()); !ok || info.APIGroup != metrics.GroupName || info.Verb != "list" {
		return nil
	}
	restrictions := &handlers.RequestScope{TableConvertor: &restStorage{}, MetaGroupVersion: metav1.SchemeGroupVersion}
	media, serializer, err := negotiation.NegotiateOutputMediaType(req, serializers, restrictions)
	if err != nil || media.Convert == nil || media.Convert.Kind != tableKind {
		return nil
	}
	if serializer.MediaType != runtime.ContentTypeJSON || serializer.Serializer == serializer.PrettySerializer {
		return nil
	}
	var options metav1.TableOptions
	err = metascheme.ParameterCodec.DecodeParameters(req.URL.Query(), metav1.SchemeGroupVersion, &options)
	if err != nil || len(validation.ValidateTableOptions(&options)) > 0 || options.NoHeaders {
		return nil
	}
	return &tableRequest{apiVersion: media.Convert.GroupVersion().String(), includeObject: options.IncludeObject}
}

// writeTable writes l as l.table requests. apiVersion is that of the items.
func (f jsonFormat) writeTable(w *chunkWriter, apiVersion string, l *list) {
	columns, _ := json.Marshal(l.kind.buildColumns()) // Marshaling strings and integers cannot fail.
	w.buffer = appendJSONListMeta(appendJSONTypeMeta(w.buffer, "Table", l.table.apiVersion), l)
	w.buffer = append(append(append(w.buffer, `,"columnDefinitions":`...), columns...), `,"rows":[`...)
	appendObject := f.newRowObjectEncoder(w, apiVersion, l)
	now, rowPrefix := time.Now(), `{"cells":[`
	var cells []string
	for u := range w.prefetchUsages(l.Items) {
		if !w.flushFullChunks() {
			return
		}
		w.buffer = append(w.buffer, rowPrefix...)
		cells, rowPrefix = l.kind.appendCells(cells[:0], u, now), `,{"cells":[`
		for _, cell := range cells {
			w.buffer = append(appendJSONString(w.buffer, cell), ',')
		}
		w.buffer = append(w.buffer[:len(w.buffer)-1], `],"object":`...)
		appendObject(u)
		w.buffer = append(w.buffer, '}')
	}
	w.buffer = append(w.buffer, "]}\n"...)
}

// newRowObjectEncoder returns a function that appends the value of a row's field "object" to w.
func (f jsonFormat) newRowObjectEncoder(w *chunkWriter, apiVersion string, l *list) func(*store.Usage) {
	typeMeta, appendFields := appendJSONTypeMeta(nil, "PartialObjectMetadata", l.table.apiVersion), f.appendMetadata
	switch l.table.includeObject {
	case metav1.IncludeNone:
		return func(*store.Usage) { w.buffer = append(w.buffer, "null"...) }
	case metav1.IncludeObject:
		typeMeta, appendFields = appendJSONTypeMeta(nil, string(l.kind), apiVersion), f.appendFields
	}
	return func(u *store.Usage) {
		w.buffer = append(w.buffer, typeMeta...)
		appendFields(w, u)
		w.buffer = append(w.buffer, '}')
	}
}
