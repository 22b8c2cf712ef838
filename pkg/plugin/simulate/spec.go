package simulate

import (
	"cmp"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

// spec is an autoscaler to simulate.
type spec struct {
	autoscaler *v1alpha1.HorizontalAutoscaler
	// source is a path, "stdin" or "cluster". name is unique in the scenario.
	source, name string
}

func (s spec) getKind() cluster.Kind {
	return cmp.Or(cluster.Kind(s.autoscaler.Kind), cluster.KindHorizontalAutoscaler)
}

func (s spec) getFirstMetric() decision.Measurement {
	return decision.NewHPARules(&s.autoscaler.Spec.HorizontalPodAutoscalerSpec, decision.DefaultSettings()).ListMeasurements(nil)[0]
}

// assignNames sets each name to metadata.name. Specs that share one get a qualifier: the first of source, kind, namespace
// and ordinal that distinguishes all of them.
func assignNames(specs []spec) {
	indexesByName := map[string][]int{}
	for i := range specs {
		specs[i].name = cmp.Or(specs[i].autoscaler.Name, specs[i].source)
		indexesByName[specs[i].name] = append(indexesByName[specs[i].name], i)
	}
	qualifiers := []func(index int) string{
		func(i int) string { return specs[i].source },
		func(i int) string { return specs[i].getKind().ShortName() },
		func(i int) string { return cmp.Or(specs[i].autoscaler.Namespace, "no namespace") },
		func(i int) string { return strconv.Itoa(i + 1) },
	}
	for name, indexes := range indexesByName {
		if len(indexes) == 1 {
			continue
		}
		for _, getQualifier := range qualifiers {
			names := sets.New[string]()
			for _, i := range indexes {
				specs[i].name = fmt.Sprintf("%s (%s)", name, getQualifier(i))
				names.Insert(specs[i].name)
			}
			if len(names) == len(indexes) {
				break
			}
		}
	}
}
