package report

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// FillSections regenerates the marked sections of page from the results saved in directory. A section extends from
// "<!-- KIND: PATTERNS -->" to the next "<!-- end -->". KIND names a renderer, and commas separate the patterns.
func FillSections(page, directory string) (string, error) {
	const endMarker = "<!-- end -->"
	renderers := map[string]func([]*Result) string{
		"results": RenderMarkdown, "details": renderDetails, "variants": RenderVariants, "sizing": RenderSizing, "growth": renderGrowth,
		"comparison": func(results []*Result) string { return renderSummary(results, Measurement.isComparisonRow) },
		"kubelets":   func(results []*Result) string { return renderSummary(results, Measurement.isKubeletCostRow) },
	}
	startMarker := regexp.MustCompile(`<!-- (` + strings.Join(slices.Collect(maps.Keys(renderers)), "|") + `): (\S+) -->`)
	var text strings.Builder
	for {
		match := startMarker.FindStringSubmatch(page)
		if match == nil {
			return text.String() + page, nil
		}
		before, rest, _ := strings.Cut(page, match[0])
		oldSection, after, hasEndMarker := strings.Cut(rest, endMarker)
		if !hasEndMarker || startMarker.MatchString(oldSection) {
			return "", fmt.Errorf("%s has no %s", match[0], endMarker)
		}
		var results []*Result
		for pattern := range strings.SplitSeq(match[2], ",") {
			matches, err := LoadResults(directory, pattern)
			if err != nil {
				return "", err
			}
			results = append(results, matches...)
		}
		text.WriteString(before + match[0] + "\n" + renderers[match[1]](results) + endMarker)
		page = after
	}
}
