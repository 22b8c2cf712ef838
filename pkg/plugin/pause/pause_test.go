package pause

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const (
	ownPath = "/apis/autoscaling.plimsoll.dev/v1alpha1/namespaces/default/horizontalautoscalers"
	hpaPath = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
	vpaPath = "/apis/autoscaling.k8s.io/v1/namespaces/default/verticalpodautoscalers"
)

// newAutoscaler returns the JSON of an autoscaler of any kind. message, unless empty, is that of its pause condition.
func newAutoscaler(name, target, spec, message string) string {
	var conditions string
	if message != "" {
		conditions = fmt.Sprintf(`{"type":"Paused","status":"True","message":%q},{"type":"UpdateBlocked","status":"True","reason":"Paused","message":%[1]q}`, message)
	}
	return fmt.Sprintf(`{"metadata":{"namespace":"default","name":%q},"spec":{"scaleTargetRef":%s,"targetRef":%[2]s%s},"status":{"conditions":[%s]}}`,
		name, `{"kind":"Deployment","name":"`+target+`"}`, spec, conditions)
}

// runPause serves the objects in lists, with UNTIL replaced by the end time of the last patch, and returns the names
// that were patched. Patches of the name "readonly" are forbidden.
func runPause(t *testing.T, options Options, lists map[string]string) (output string, patchedNames []string) {
	t.Helper()
	var mutex sync.Mutex
	var until string
	responses := clustertest.Responses{}
	for listPath := range lists {
		responses[listPath] = clustertest.NewDynamic(func(*http.Request) string {
			mutex.Lock()
			defer mutex.Unlock()
			return clustertest.NewList(strings.ReplaceAll(lists[listPath], "UNTIL", until)).Body
		})
		responses[listPath+"/readonly"] = clustertest.NewError(http.StatusForbidden, "forbidden", "")
		for _, name := range []string{"web", "other"} {
			responses[listPath+"/"+name] = clustertest.NewDynamic(func(r *http.Request) string {
				mutex.Lock()
				defer mutex.Unlock()
				patch, _ := io.ReadAll(r.Body)
				until, patchedNames = string(regexp.MustCompile(`\d{4}-[\dT:-]+Z`).Find(patch)), append(patchedNames, path.Base(r.URL.Path))
				return `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata"}`
			})
		}
	}
	var buffer strings.Builder
	err := Pause(t.Context(), clustertest.NewClient(t, responses), options, terminal.NewOutput(&buffer, &buffer, terminal.Text))
	mutex.Lock()
	defer mutex.Unlock()
	return fmt.Sprintf("%s error: %v", &buffer, err), patchedNames
}

func TestPauseSelectsAutoscalersAndRequiresConfirmation(t *testing.T) {
	const held = "paused until UNTIL"
	web, other := newAutoscaler("web", "web", "", held), newAutoscaler("other", "web", "", held)
	for _, test := range []struct {
		name            string
		replicas        *int32
		lists           map[string]string
		expectedPatches []string
		expectedOutput  string
	}{
		{"skips Observe", nil, map[string]string{ownPath: newAutoscaler("web", "web", `,"mode":"Observe"`, ""), hpaPath: other}, []string{"other"}, "can change it. error: <nil>"},
		{"prefers horizontal", nil, map[string]string{ownPath: other, vpaPath: web}, []string{"other"}, "ha/other paused"},
		{"another VPA updater", nil, map[string]string{ownPath: other, vpaPath: newAutoscaler("web", "web", "", "")}, []string{"other"}, "Warning: vpa/web is NOT paused"},
		{"only a VPA", nil, map[string]string{vpaPath: web}, []string{"web"}, "No pod is evicted or resized. error: <nil>"},
		{"VPA with replicas", new(int32(2)), map[string]string{vpaPath: web}, nil, "--replicas requires a horizontal autoscaler"},
		{"VPA that is off", nil, map[string]string{vpaPath: newAutoscaler("web", "web", `,"updatePolicy":{"updateMode":"Off"}`, "")}, nil, "nothing to pause"},
		{"negative replicas", new(int32(-1)), map[string]string{ownPath: web}, nil, "--replicas must not be negative"},
		{"different targets", nil, map[string]string{ownPath: web, hpaPath: newAutoscaler("web", "db", "", "")}, nil, "have different targets"},
		{"condition of an earlier pause", nil, map[string]string{ownPath: newAutoscaler("web", "web", "", "paused until 2999-01-01T00:00:00Z")}, []string{"web"}, "ha/web is NOT paused"},
		{"condition of another count", new(int32(2)), map[string]string{ownPath: newAutoscaler("web", "web", "", "pinned at 20 until UNTIL")}, []string{"web"}, "ha/web is NOT paused"},
		{"count not applied", new(int32(2)), map[string]string{ownPath: newAutoscaler("web", "web", "", "pinned at 2 until UNTIL")}, []string{"web"}, "has NOT scaled Deployment/web to 2"},
		{"HPA is reverted", nil, map[string]string{hpaPath: newAutoscaler("web", "web", "", "")}, []string{"web", "web"}, "The request was withdrawn"},
		{"one patch fails", nil, map[string]string{ownPath: web, hpaPath: newAutoscaler("readonly", "web", "", "")}, []string{"web"},
			"error: patching hpa/readonly: forbidden hpa/readonly is NOT paused and still scales Deployment/web"},
	} {
		t.Run(test.name, func(t *testing.T) {
			output, patches := runPause(t, Options{Query: "web", Replicas: test.replicas, Duration: time.Hour}, test.lists)
			clustertest.AssertContains(t, output, test.expectedOutput)
			if !slices.Equal(patches, test.expectedPatches) {
				t.Errorf("expected patches of %v, actual %v", test.expectedPatches, patches)
			}
		})
	}
}

func TestPausePollsOnlyThePatchedAutoscaler(t *testing.T) {
	var mutex sync.Mutex
	var fieldSelectors []string
	web := newAutoscaler("web", "web", "", "")
	client := clustertest.NewClient(t, clustertest.Responses{
		ownPath + "/web": clustertest.NewObject(`{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata"}`),
		ownPath: clustertest.NewDynamic(func(r *http.Request) string {
			mutex.Lock()
			defer mutex.Unlock()
			fieldSelectors = append(fieldSelectors, r.URL.Query().Get("fieldSelector"))
			return clustertest.NewList(web).Body
		}),
	})
	err := Pause(t.Context(), client, Options{Query: "web", Duration: time.Hour}, terminal.NewOutput(io.Discard, io.Discard, terminal.Text))

	clustertest.AssertContains(t, fmt.Sprint(err), "ha/web is NOT paused")
	mutex.Lock()
	defer mutex.Unlock()
	if expected := []string{"", "metadata.name=web"}; !slices.Equal(fieldSelectors, expected) {
		t.Errorf("expected lists with the field selectors %q, actual %q", expected, fieldSelectors)
	}
}
