package metricsapi

import (
	"context"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

func (k kind) buildColumns() []metav1.TableColumnDefinition {
	columns := []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name", Description: "The name of the pod or node."},
		{Name: "cpu", Type: "string", Format: "quantity", Description: "CPU usage in millicores."},
		{Name: "memory", Type: "string", Format: "quantity", Description: "The working set."},
		{Name: "Window", Type: "string", Format: "duration", Description: "The time over which CPU usage was measured."},
	}
	if k == podKind {
		columns = append(columns, metav1.TableColumnDefinition{Name: "Node", Type: "string", Priority: 1, Description: "The pod's node."})
	}
	return append(columns, metav1.TableColumnDefinition{Name: "Age", Type: "string", Priority: 1, Description: "The age of the oldest sample."})
}

// ConvertToTable serves the Tables that WithTableStreaming does not: get, watch, YAML and indented JSON.
func (r *restStorage) ConvertToTable(_ context.Context, object, tableOptions runtime.Object) (*metav1.Table, error) {
	options, _ := tableOptions.(*metav1.TableOptions)
	if options == nil {
		options = &metav1.TableOptions{}
	}
	table, columns := &metav1.Table{}, r.kind.buildColumns()
	if !options.NoHeaders {
		table.ColumnDefinitions = columns
	}
	var items []item
	switch o := object.(type) {
	case *list:
		table.ListMeta, items = o.ListMeta, o.Items
	case item:
		table.ResourceVersion, items = formatVersion(o.usage.Version), []item{o}
	default: // a bookmark
		m, err := meta.Accessor(object)
		if err != nil {
			return nil, err
		}
		table.ResourceVersion = m.GetResourceVersion()
		table.Rows = []metav1.TableRow{{Cells: make([]any, len(columns)), Object: runtime.RawExtension{Object: object}}}
		return table, nil
	}
	now := time.Now()
	table.Rows = make([]metav1.TableRow, len(items))
	var labels map[string]string
	var cells []string
	for n, i := range items {
		// Adjacent pods usually belong to one workload, and can share the label map.
		if n == 0 || i.usage.Object.Labels != items[n-1].usage.Object.Labels {
			labels = i.usage.Object.Labels.Map()
		}
		row := &table.Rows[n]
		cells, row.Cells = r.kind.appendCells(cells[:0], i.usage, now), make([]any, len(columns))
		for column, cell := range cells {
			row.Cells[column] = cell
		}
		if options.IncludeObject == metav1.IncludeObject {
			row.Object.Object = i.toAPIObject()
		} else {
			row.Object.Object = &metav1.PartialObjectMetadata{ObjectMeta: buildObjectMetaWithLabels(i.usage, labels)}
		}
	}
	return table, nil
}

// appendCells appends one cell for each column of buildColumns.
func (k kind) appendCells(cells []string, u *store.Usage, now time.Time) []string {
	total := u.Total()
	cells = append(cells, u.Object.Name, formatMillicores(total.CPU), formatMebibytes(total.Memory), u.Window.Round(time.Second).String())
	if k == podKind {
		cells = append(cells, u.Object.NodeName())
	}
	return append(cells, duration.HumanDuration(max(0, now.Sub(u.Timestamp.Time()))))
}

// formatMillicores rounds up, as kubectl top does.
func formatMillicores(nanocores int64) string {
	return strconv.FormatInt((nanocores+999_999)/1_000_000, 10) + "m"
}

// formatMebibytes rounds down as kubectl top does, but uses Ki below 1Mi instead of showing 0Mi.
func formatMebibytes(bytes int64) string {
	if bytes < 1<<20 {
		return strconv.FormatInt(bytes>>10, 10) + "Ki"
	}
	return strconv.FormatInt(bytes>>20, 10) + "Mi"
}
