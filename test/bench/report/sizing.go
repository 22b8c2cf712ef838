package report

import (
	"cmp"
	"fmt"
	"slices"
)

// The names of the metrics that the sizing model is fitted to.
const (
	ScrapingCPU    = "CPU, only scraping"
	ResidentMemory = "Resident memory"
)

// MinLargeClusterNodes is the node count from which a cluster counts as large.
const MinLargeClusterNodes = 1000

// costModel is a cost that is linear in the node count and the pod count.
type costModel struct {
	base, perNode, perPod float64
}

func (r costModel) predictCost(nodes, pods int) float64 {
	return r.base + r.perNode*float64(nodes) + r.perPod*float64(pods)
}

// fitCostModel takes base from the smallest cluster and perPod from the densest. perNode is the minimum for which
// the model covers every large cluster; in small clusters it is below the measurement noise.
func fitCostModel(results []*Result, metric string) costModel {
	getCost := func(r *Result) float64 { return r.FindMeasurement(metric, "").Values[Plimsoll] }
	smallest := slices.MinFunc(results, func(a, b *Result) int { return cmp.Compare(a.PodCount, b.PodCount) })
	densest := slices.MaxFunc(results, func(a, b *Result) int { return cmp.Compare(a.PodCount*b.NodeCount, b.PodCount*a.NodeCount) })
	fitted := costModel{base: getCost(smallest)}
	fitted.perPod = max(0, getCost(densest)-fitted.base) / float64(densest.PodCount)
	for _, r := range results {
		if r.NodeCount >= MinLargeClusterNodes {
			fitted.perNode += max(0, getCost(r)-fitted.predictCost(r.NodeCount, r.PodCount)) / float64(r.NodeCount)
		}
	}
	return fitted
}

// RenderSizing renders Plimsoll's CPU and memory per node and per pod, fitted to results of several cluster
// shapes.
func RenderSizing(results []*Result) string {
	hasLargeCluster := slices.ContainsFunc(results, func(r *Result) bool { return r.NodeCount >= MinLargeClusterNodes })
	hasSmallCluster := slices.ContainsFunc(results, func(r *Result) bool { return r.NodeCount < MinLargeClusterNodes })
	if !hasLargeCluster || !hasSmallCluster {
		return notMeasured
	}
	cpu, memory := fitCostModel(results, ScrapingCPU), fitCostModel(results, ResidentMemory)
	formatRow := func(name string, cores, bytes float64) []string {
		return []string{name, Cores.Format(cores), Bytes.Format(bytes)}
	}
	const nodes, pods = 500, 25_000
	return formatTable([][]string{
		{"", "CPU", "Resident memory"},
		formatRow("Base", cpu.base, memory.base),
		formatRow("Add for each 100 nodes", 100*cpu.perNode, 100*memory.perNode),
		formatRow("Add for each 1,000 pods", 1000*cpu.perPod, 1000*memory.perPod),
		formatRow(fmt.Sprintf("Example: %s nodes, %s pods", FormatNumber(nodes), FormatNumber(pods)), cpu.predictCost(nodes, pods), memory.predictCost(nodes, pods)),
	})
}
