package metricsapi

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

type jsonFormat struct{}

func (f jsonFormat) appendItem(w *chunkWriter, apiVersion string, u *store.Usage) {
	w.buffer = appendJSONTypeMeta(w.buffer, string(getKind(u.Object)), apiVersion)
	f.appendFields(w, u)
	w.buffer = append(w.buffer, "}\n"...)
}

func (f jsonFormat) writeList(w *chunkWriter, apiVersion string, l *list) {
	if l.table != nil {
		f.writeTable(w, apiVersion, l)
		return
	}
	w.buffer = appendJSONListMeta(appendJSONTypeMeta(w.buffer, string(l.kind)+"List", apiVersion), l)
	w.buffer = append(w.buffer, `,"items":[`...)
	itemPrefix := "{"
	for u := range w.prefetchUsages(l.Items) {
		if !w.flushFullChunks() {
			return
		}
		w.buffer, itemPrefix = append(w.buffer, itemPrefix...), ",{"
		f.appendFields(w, u)
		w.buffer = append(w.buffer, '}')
	}
	w.buffer = append(w.buffer, "]}\n"...)
}

func appendJSONTypeMeta(b []byte, kind, apiVersion string) []byte {
	b = appendJSONString(append(b, `{"kind":`...), kind)
	return append(appendJSONString(append(b, `,"apiVersion":`...), apiVersion), ',')
}

func appendJSONListMeta(b []byte, l *list) []byte {
	b = appendJSONString(append(b, `"metadata":{"resourceVersion":`...), l.ResourceVersion)
	if l.Continue != "" {
		b = appendJSONString(append(b, `,"continue":`...), l.Continue)
	}
	return append(b, '}')
}

func (jsonFormat) appendMetadata(w *chunkWriter, u *store.Usage) {
	object := u.Object
	b := appendJSONString(append(w.buffer, `"metadata":{"name":`...), object.Name)
	if object.Namespace != "" {
		b = appendJSONString(append(b, `,"namespace":`...), object.Namespace)
	}
	b = append(strconv.AppendInt(append(b, `,"resourceVersion":"`...), int64(u.Version), 10), '"')
	if object.CreatedAt != 0 {
		b = appendJSONTime(append(b, `,"creationTimestamp":`...), object.CreatedAt)
	}
	w.buffer = append(append(b, w.encodeJSONLabels(object.Labels)...), '}')
}

func (f jsonFormat) appendFields(w *chunkWriter, u *store.Usage) {
	f.appendMetadata(w, u)
	b := appendJSONTime(append(w.buffer, `,"timestamp":`...), u.Timestamp)
	b = append(append(b, `,"window":"`...), u.Window.String()...)
	if getKind(u.Object) == nodeKind {
		w.buffer = appendJSONUsage(append(b, '"'), &u.Containers[0])
		return
	}
	b = append(b, `","containers":[`...)
	for i := range u.Containers {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendJSONString(append(b, `{"name":`...), u.Containers[i].Name)
		b = append(appendJSONUsage(b, &u.Containers[i]), '}')
	}
	b = append(b, ']')
	w.buffer = b
}

func appendJSONUsage(b []byte, c *store.ContainerUsage) []byte {
	b = canonicalizeNanocores(c.CPU).appendTo(append(b, `,"usage":{"cpu":"`...))
	b = canonicalizeBytes(c.Memory).appendTo(append(b, `","memory":"`...))
	if c.Swap != store.NoSwap {
		b = canonicalizeBytes(c.Swap).appendTo(append(b, `","swap":"`...))
	}
	return append(b, `"}`...)
}

func appendJSONLabels(b []byte, set inventory.Labels) []byte {
	if set == (inventory.Labels{}) {
		return b
	}
	b = append(b, `,"labels":{`...)
	for key, value := range set.All() {
		b = append(appendJSONString(append(appendJSONString(b, key), ':'), value), ',')
	}
	return append(b[:len(b)-1], '}')
}

func appendJSONTime(b []byte, t inventory.Time) []byte {
	return append(t.Time().UTC().AppendFormat(append(b, '"'), time.RFC3339), '"')
}

func appendJSONString(b []byte, s string) []byte {
	for i := range len(s) {
		// Valid names and labels never need escaping, but the encoder does not rely on that.
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(s) // Marshaling a string cannot fail.
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}
