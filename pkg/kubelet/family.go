package kubelet

import (
	"bytes"

	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// familyKind is what the lines of a metric family describe.
type familyKind uint8

const (
	// unknownFamily lines are only checked for their syntax, and unusedFamily lines not even for that.
	unknownFamily familyKind = iota
	unusedFamily
	containerFamily
	podFamily
	nodeFamily
	scrapeErrorFamily
)

// family is the meaning of a metric name: the field that it sets in a sample of its kind.
type family struct {
	kind  familyKind
	field store.Field
}

var familiesByName = map[string]family{
	"container_cpu_usage_seconds_total":  {containerFamily, store.CPU},
	"container_memory_working_set_bytes": {containerFamily, store.Memory},
	"container_swap_usage_bytes":         {containerFamily, store.Swap},
	"container_start_time_seconds":       {containerFamily, store.Start},
	"container_swap_limit_bytes":         {kind: unusedFamily},
	"pod_cpu_usage_seconds_total":        {podFamily, store.CPU},
	"pod_memory_working_set_bytes":       {podFamily, store.Memory},
	"pod_swap_usage_bytes":               {podFamily, store.Swap},
	"node_cpu_usage_seconds_total":       {nodeFamily, store.CPU},
	"node_memory_working_set_bytes":      {nodeFamily, store.Memory},
	"node_swap_usage_bytes":              {nodeFamily, store.Swap},
	"resource_scrape_error":              {kind: scrapeErrorFamily},
	"scrape_error":                       {kind: scrapeErrorFamily}, // The older name.
}

// familyCache holds the family of the previous line. The lines of a family are adjacent, and comparing its name is faster
// than parsing and looking it up again (see BenchmarkReadFamily).
type familyCache struct {
	name   []byte
	family family
}

// readFamily consumes the unquoted metric name of line, which may be empty.
func (c *familyCache) readFamily(line *cursor) (name []byte, _ family) {
	if length := len(c.name); len(*line) > length && (*line)[length] == '{' && bytes.HasPrefix(*line, c.name) {
		return line.readBytes(length), c.family
	}
	name = line.readIdentifier()
	c.name, c.family = append(c.name[:0], name...), familiesByName[string(name)]
	return name, c.family
}
