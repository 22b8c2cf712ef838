package recommend

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

var statusOrder = []Status{
	StatusUnderProvisioned, StatusOverProvisioned, StatusShortHistory, StatusBlocked, StatusRightSized, StatusAutoscaled, StatusNoRecommendation,
}

// equivalentAmounts are one core and the 4 GiB that general-purpose nodes pair with it. They weigh cuts for sorting.
var equivalentAmounts = resources.Amounts{resources.CPU: 1000, resources.Memory: 4 << 30}

func buildReport(s *snapshot, o Options) *Report {
	report := &Report{Items: make([]Workload, len(s.workloads)), Currency: o.Prices.Currency, Warnings: s.warnings}
	for i := range s.workloads {
		report.Items[i] = buildWorkload(s, &s.workloads[i], o)
	}
	slices.SortFunc(report.Items, func(a, b Workload) int {
		return cmp.Or(slices.Index(statusOrder, a.Status)-slices.Index(statusOrder, b.Status), cmp.Compare(b.priority, a.priority),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	for i := range report.Items {
		report.Items[i].reserveQuota(s.quotaHeadroom[report.Items[i].Namespace])
	}
	report.Namespaces = computeTotals(report.Items, o.Prices)
	if names := listUnsupportedTargets(s); len(names) > 0 {
		report.Warnings = append(report.Warnings, "These targets of VerticalPodAutoscalers are omitted, because of their kind: "+
			terminal.JoinTruncated(names, len(names))+". Use kubectl plimsoll explain for them.")
	}
	if isSet := o.Prices.isSet; isSet[resources.CPU] != isSet[resources.Memory] {
		report.Warnings = append(report.Warnings, "Costs cover one resource only: set both --cpu-price and --memory-price.")
	}
	return report
}

func listUnsupportedTargets(s *snapshot) (names []string) {
	for key := range s.vertical {
		if !slices.Contains([]string{"", kindDeployment, kindStatefulSet, kindDaemonSet, kindCronJob}, key.kind) {
			names = append(names, key.kind+"/"+key.name)
		}
	}
	slices.Sort(names)
	return names
}

func buildWorkload(s *snapshot, source *workload, o Options) Workload {
	key := source.key()
	current := source.computePod(s.limitRanges[key.namespace].Default)
	w := Workload{Namespace: key.namespace, Kind: key.kind, Name: key.name, Replicas: source.replicas, source: source, current: current}
	autoscaler := cluster.Autoscaler{Vertical: &vpav1.VerticalPodAutoscaler{}}
	if autoscalers := s.vertical[key]; len(autoscalers) > 0 {
		autoscaler = selectAutoscaler(autoscalers)
		w.Autoscaler = autoscaler.Metadata.Name
		if len(autoscalers) > 1 {
			w.addNote("Of %d VerticalPodAutoscalers for this workload, %s is used.", len(autoscalers), autoscaler)
		}
	}
	p := newPlanner(s, &w, autoscaler.Vertical, o)
	result := p.computePlan(current)
	w.proposed = result.pod
	switch obstacle := findObstacle(s, source, autoscaler); {
	case w.Autoscaler == "":
		w.Status = StatusNoRecommendation
	case !hasTarget(p.inputs):
		w.Status = StatusNoRecommendation
		w.addNote("%s has no recommendation%s.", autoscaler, describeProblems(autoscaler))
	case autoscaler.IsActive():
		w.Status, w.proposed = StatusAutoscaled, current
		w.addNote("%s sets the pods' requests (updateMode %s). The template's requests are shown, and are not patched or totaled.", autoscaler, autoscaler.UpdateMode())
	case obstacle != "":
		w.Status, w.proposed = StatusBlocked, current
		w.addNote("No change is proposed: %s.", obstacle)
	default:
		w.classify(result)
		w.Notes = append(w.Notes, result.notes...)
		w.describeMissingTargets(p.inputs)
	}
	w.setContainers(p.inputs, result, o.Prices)
	return w
}

func newPlanner(s *snapshot, w *Workload, vpa *vpav1.VerticalPodAutoscaler, o Options) *planner {
	containers := w.source.listContainers()
	names := make([]string, len(containers))
	for i := range containers {
		names[i] = containers[i].Name
	}
	inputs := buildInputs(vpa, s.bases[types.NamespacedName{Namespace: vpa.Namespace, Name: vpa.Name}], names)
	for _, c := range containers {
		limits := resources.NewList(c.Resources.Limits)
		for k := range resources.KindCount {
			if limits.Has[k] && limits.Amounts[k] == 0 {
				inputs[c.Name][k].target = 0 // Any request would exceed an explicit limit of zero.
			}
		}
	}
	return &planner{
		inputs: inputs, replicas: w.Replicas, limitRanges: s.limitRanges[w.Namespace], minHistory: o.MinHistory,
		utilizationTargets:  listUtilizationTargets(s.horizontal[w.source.key()]),
		isHorizontalUnknown: s.isHorizontalUnknown && w.source.isScalable(),
	}
}

// findObstacle returns why the workload must not be patched, or an empty string.
func findObstacle(s *snapshot, source *workload, autoscaler cluster.Autoscaler) string {
	vpa := autoscaler.Vertical
	switch owner, unsupported := metav1.GetControllerOfNoCopy(source.metadata), findCondition(vpa, vpav1.ConfigUnsupported); {
	case owner != nil:
		return fmt.Sprintf("%s/%s controls this workload and would revert a patch, so set the requests there", owner.Kind, owner.Name)
	case unsupported.Reason == "InvalidSpec":
		return fmt.Sprintf("%s is invalid: %s", autoscaler, unsupported.Message)
	case vpa.Status.ObservedGeneration != nil && *vpa.Status.ObservedGeneration < vpa.Generation:
		return fmt.Sprintf("the recommendation of %s predates the last change of its spec", autoscaler)
	case s.isLimitRangeUnknown:
		return "LimitRanges cannot be listed"
	}
	return ""
}

func hasTarget(inputs map[string]*containerInput) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(inputs)), (*containerInput).hasTarget)
}

func (c *containerInput) hasTarget() bool {
	return c[resources.CPU].target > 0 || c[resources.Memory].target > 0
}

func describeProblems(autoscaler cluster.Autoscaler) string {
	var messages []string
	for _, summary := range autoscaler.SummarizeConditions() {
		if summary.IsProblem {
			messages = append(messages, summary.Message)
		}
	}
	if messages == nil {
		return " yet"
	}
	return ": " + strings.Join(messages, "; ")
}

func (w *Workload) addNote(format string, args ...any) {
	w.Notes = append(w.Notes, fmt.Sprintf(format, args...))
}

func (w *Workload) hasChanges() bool { return !w.proposed.HasSameResources(w.current) }

// classify sets the status and the priority: the largest relative shortfall, or else the size of the cut.
func (w *Workload) classify(result *plan) {
	var shortfall, cut float64
	for i, c := range w.current.Containers {
		for k := range resources.KindCount {
			request, proposed, recommended := c.Requests[k], w.proposed.Containers[i].Requests[k], result.advice[k][i].recommended
			if proposed > request || recommended > request && !isWithinDeadBand(k, request, recommended) {
				shortfall = max(shortfall, 1-float64(request)/float64(max(proposed, recommended)))
			}
			cut += float64(request-proposed) * float64(w.Replicas) / float64(equivalentAmounts[k])
		}
	}
	switch {
	case shortfall > 0:
		w.Status, w.priority = StatusUnderProvisioned, shortfall
	case w.hasChanges():
		w.Status, w.priority = StatusOverProvisioned, cut
	case result.hasShortHistory:
		w.Status = StatusShortHistory
	case result.isBlocked:
		w.Status = StatusBlocked
	default:
		w.Status = StatusRightSized
	}
}

func (w *Workload) describeMissingTargets(inputs map[string]*containerInput) {
	for _, c := range w.current.Containers {
		switch in := inputs[c.Name]; {
		case !c.IsLongRunning() || in.hasTarget():
		case in[resources.CPU].policy.IsOff():
			w.addNote("The container policy of vpa/%s excludes %s.", w.Autoscaler, c.Name)
		case c.Kind == inventory.Sidecar:
			w.addNote("The native sidecar %s has no recommendation. It needs a container policy with its name, or the server flag --vertical-autoscaling-native-sidecars.", c.Name)
		default:
			w.addNote("The container %s has no recommendation yet.", c.Name)
		}
	}
}

func (w *Workload) setContainers(inputs map[string]*containerInput, result *plan, prices Prices) {
	for i, before := range w.current.Containers {
		if !before.IsLongRunning() {
			continue
		}
		in, after := inputs[before.Name], w.proposed.Containers[i]
		c := Container{Name: before.Name, IsSidecar: before.Kind == inventory.Sidecar, HistorySeconds: int64(in[resources.CPU].history.Seconds())}
		newRequests, newLimits := after.Requests.OmitEqual(before.Requests), after.Limits.OmitEqual(before.Limits)
		for k := range resources.KindCount {
			a := result.advice[k][i]
			if w.Status == StatusAutoscaled && a.bound != in[k].bound {
				a = advice{in[k].target, in[k].bound}
			}
			toUnits := func(amount int64) float64 { return float64(amount) / amountsPerUnit[k] }
			change := float64(after.Requests[k]-before.Requests[k]) * float64(w.Replicas)
			r := c.getResource(k)
			*r = Resource{
				Request: toUnits(before.Requests[k]), Limit: toUnits(before.Limits[k]), Usage: toUnits(in[k].usage),
				Recommended: toUnits(cmp.Or(newRequests[k], a.recommended)), Bound: a.bound,
				NewRequest: toUnits(newRequests[k]), NewLimit: toUnits(newLimits[k]), Change: change / amountsPerUnit[k],
			}
			if w.isTotaled() {
				r.MonthlyCostChange = prices.computeMonthlyCost(k, change)
			}
		}
		w.Containers = append(w.Containers, c)
	}
}

func (w *Workload) isTotaled() bool { return w.Kind != kindCronJob && w.Status != StatusAutoscaled }

func computeTotals(workloads []Workload, prices Prices) []NamespaceTotal {
	sumsByNamespace := map[string][resources.KindCount]Total{}
	for i := range workloads {
		w := &workloads[i]
		sums := sumsByNamespace[w.Namespace]
		for j, c := range w.current.Containers {
			for k := range resources.KindCount {
				if w.isTotaled() && c.IsLongRunning() {
					sums[k].Current += float64(c.Requests[k]) * float64(w.Replicas)
					sums[k].Change += float64(w.proposed.Containers[j].Requests[k]-c.Requests[k]) * float64(w.Replicas)
				}
			}
		}
		sumsByNamespace[w.Namespace] = sums
	}
	totals := []NamespaceTotal{}
	for _, name := range slices.Sorted(maps.Keys(sumsByNamespace)) {
		sums, millicoresPerCore := sumsByNamespace[name], amountsPerUnit[resources.CPU]
		cpu := sums[resources.CPU]
		total := NamespaceTotal{Name: name, CPU: Total{cpu.Current / millicoresPerCore, cpu.Change / millicoresPerCore}, Memory: sums[resources.Memory]}
		if prices.isSet != (resources.Set{}) {
			total.MonthlyCost = &Total{}
			for k := range resources.KindCount {
				total.MonthlyCost.Current += prices.computeMonthlyCost(k, sums[k].Current)
				total.MonthlyCost.Change += prices.computeMonthlyCost(k, sums[k].Change)
			}
		}
		totals = append(totals, total)
	}
	return totals
}
