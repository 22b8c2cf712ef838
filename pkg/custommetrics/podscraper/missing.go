package podscraper

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

const (
	maxNearestNames = 3
	// maxComparedBytes bounds the cost of one edit distance.
	maxComparedBytes = 100
)

// missingMetrics explains the queries that had no series in a target's last response. It is empty if there were none.
type missingMetrics struct {
	byQueryName map[string]missingMetric
	// namesChecksum covers the response's metric names. While it is unchanged, the nearest names are not recomputed.
	namesChecksum uint32
}

type missingMetric struct {
	// exampleSeries is set if the metric has series, none of which matched.
	exampleSeries   string
	description     string
	hasNearestNames bool
}

func (m *missingMetrics) updateDescriptions(decoded *decoder, results []Result) {
	previous := *m
	*m = missingMetrics{}
	for index, result := range results {
		if len(result.Series) > 0 || result.Err != nil {
			continue
		}
		if m.byQueryName == nil {
			*m = missingMetrics{map[string]missingMetric{}, crc32.ChecksumIEEE(decoded.names)}
		}
		queryName := decoded.queries[index].Name
		entry := previous.byQueryName[queryName]
		if resolved := decoded.resolveName(queryName); resolved.lineCount > 0 {
			entry = missingMetric{exampleSeries: quoteText(resolved.exampleLabels.String())}
		} else if resolved.declaredType != "" {
			entry = missingMetric{description: fmt.Sprintf("the metric %s is declared but has no series yet; initialize it at start-up", quoteText(resolved.name))}
		} else if !entry.hasNearestNames || m.namesChecksum != previous.namesChecksum {
			entry = missingMetric{description: describeNearestNames(queryName, string(decoded.names)), hasNearestNames: true}
		}
		m.byQueryName[queryName] = entry
	}
}

func (m *missingMetrics) describeQuery(query Query) string {
	entry := m.byQueryName[query.Name]
	if entry.exampleSeries != "" {
		return fmt.Sprintf("no series matches the selector %s; one series is %s", quoteText(query.Selector.String()), entry.exampleSeries)
	}
	return cmp.Or(entry.description, "no such metric")
}

// describeNearestNames ranks names, which are separated by newlines, by their edit distance from queryName.
func describeNearestNames(queryName, names string) string {
	distances := map[string]int{}
	for name := range strings.SplitSeq(names, "\n") {
		if _, isKnown := distances[name]; !isKnown && name != "" {
			distances[name] = computeEditDistance(queryName, name)
		}
	}
	if len(distances) == 0 {
		return "no such metric, and the response has no series; " + endpointRemedy
	}
	nearest := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), strings.Compare(a, b))
	})
	nearest = nearest[:min(len(nearest), maxNearestNames)]
	for index, name := range nearest {
		if len(name) > maxQuotedBytes || !model.LegacyValidation.IsValidMetricName(name) {
			nearest[index] = quoteText(name)
		}
	}
	return "no such metric; the nearest names are " + strings.Join(nearest, ", ")
}

// computeEditDistance returns the Levenshtein distance between the first maxComparedBytes of a and of b.
func computeEditDistance(a, b string) int {
	a, b = a[:min(len(a), maxComparedBytes)], b[:min(len(b), maxComparedBytes)]
	var row [maxComparedBytes + 1]int
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		substitution := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				substitution++
			}
			substitution, row[j+1] = row[j+1], min(substitution, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
