package recommend

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// guardKey is a top-level key with the value null. A strategic merge ignores it, as the deletion of an absent field.
// Server-side apply rejects it, and names it in the error. Without it, server-side apply would take the patch for the
// whole manifest, and delete the fields that earlier applies had set.
const guardKey = "use-kubectl-patch-not-apply"

const patchHeader = `# Strategic merge patches, for "kubectl patch --patch-file" or kustomize. To apply
# them all, add --output-directory=patches and run:
#   for f in patches/*.yaml; do kubectl patch -f "$f" --patch-file "$f"; done
`

type object = map[string]any

// writePatches prints the patches as one YAML stream or, if directory is set, writes a file for each.
func writePatches(report *Report, directory string, out *terminal.Output) error {
	var stream bytes.Buffer
	files, shortHistoryCount := map[string][]byte{}, 0
	for i := range report.Items {
		w := &report.Items[i]
		if w.Status == StatusShortHistory {
			shortHistoryCount++
		}
		if !w.hasChanges() {
			continue
		}
		if hasPartialLastApplied(w.source) {
			command, err := formatPatchCommand(w)
			if err != nil {
				return err
			}
			printNote(out, "Warning: ", formatName(w)+" has no patch file, because kubectl apply of one would delete the fields of its last applied configuration, which is partial. Run:")
			out.PrintNote(command)
			continue
		}
		encoded, err := yaml.Marshal(buildPatch(w))
		if err != nil {
			return err
		}
		document := slices.Concat([]byte("# "+terminal.EscapeControlChars(w.proposed.DescribeChanges(w.current))+"\n"), encoded)
		files[strings.ToLower(w.Namespace+"."+w.Kind+".")+w.Name+".yaml"] = document
		stream.WriteString("---\n")
		stream.Write(document)
	}
	summary := fmt.Sprintf("Patches for %d of %s.", len(files), terminal.FormatCount(len(report.Items), "workload"))
	if len(files) > 0 && directory == "" {
		summary += " Use them with kustomize or kubectl patch (see --help), not kubectl apply."
	}
	if shortHistoryCount > 0 {
		summary += fmt.Sprintf(" Too little history for a cut: %d (--min-history).", shortHistoryCount)
	}
	var err error
	if directory != "" {
		err = writeFiles(directory, files)
	} else if len(files) > 0 {
		err = out.PrintText(slices.Concat([]byte(patchHeader), stream.Bytes()))
	}
	if err == nil {
		printNote(out, "", summary)
	}
	return err
}

// writeFiles keeps the directory's other files, which hold the patches that a kustomization already includes.
func writeFiles(directory string, files map[string][]byte) error {
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return fmt.Errorf("creating --output-directory: %w", err)
	}
	root, err := os.OpenRoot(directory)
	if err != nil {
		return fmt.Errorf("opening --output-directory: %w", err)
	}
	defer root.Close()
	for name, content := range files {
		if err := root.WriteFile(name, content, 0o666); err != nil {
			return fmt.Errorf("writing to --output-directory: %w", err)
		}
	}
	return nil
}

// hasPartialLastApplied reports whether client-side apply of a patch could delete fields. It deletes what the last
// applied configuration has and the patch lacks. If that includes a required field, the API server rejects it instead.
func hasPartialLastApplied(w *workload) bool {
	var lastApplied struct {
		Guard json.RawMessage `json:"use-kubectl-patch-not-apply"`
		Spec  struct{ Selector, Schedule any }
	}
	if json.Unmarshal([]byte(w.metadata.Annotations[corev1.LastAppliedConfigAnnotation]), &lastApplied) != nil {
		return false // Without a valid annotation, kubectl deletes nothing.
	}
	return lastApplied.Guard == nil && lastApplied.Spec.Selector == nil && lastApplied.Spec.Schedule == nil
}

func formatPatchCommand(w *Workload) (string, error) {
	encoded, err := json.Marshal(object{"spec": buildSpecPatch(w)})
	// The API server restricts names to characters that need no quoting in a shell.
	return fmt.Sprintf("kubectl patch -n %s %s -p '%s'", w.Namespace, formatName(w), encoded), err
}

func buildPatch(w *Workload) object {
	apiVersion := "apps/v1"
	if w.Kind == kindCronJob {
		apiVersion = "batch/v1"
	}
	return object{"apiVersion": apiVersion, "kind": w.Kind, "metadata": object{"namespace": w.Namespace, "name": w.Name}, "spec": buildSpecPatch(w), guardKey: nil}
}

// buildSpecPatch names every container, because a merge can move the named ones to the front, and the order of init
// containers matters. It repeats unchanged requests and limits, so that a later patch can replace an earlier one.
func buildSpecPatch(w *Workload) object {
	containersByField := map[string][]object{}
	for i, spec := range w.source.listContainers() {
		before, after := &w.current.Containers[i], &w.proposed.Containers[i]
		container := object{"name": spec.Name}
		requirements := corev1.ResourceRequirements{
			Requests: mergeAmounts(spec.Resources.Requests, before.Requests, after.Requests),
			Limits:   mergeAmounts(spec.Resources.Limits, before.Limits, after.Limits),
		}
		if before.IsLongRunning() && len(requirements.Requests)+len(requirements.Limits) > 0 {
			container["resources"] = requirements
		}
		containersByField[before.SpecFieldName()] = append(containersByField[before.SpecFieldName()], container)
	}
	if !slices.ContainsFunc(w.current.Containers, func(c sizing.Container) bool { return c.Kind == inventory.Sidecar }) {
		delete(containersByField, "initContainers")
	}
	spec := object{"template": object{"spec": containersByField}}
	if w.Kind == kindCronJob {
		return object{"jobTemplate": object{"spec": spec}}
	}
	return spec
}

// mergeAmounts returns the CPU and memory of declared, replaced by the amounts that differ between before and after.
func mergeAmounts(declared corev1.ResourceList, before, after resources.Amounts) corev1.ResourceList {
	merged := after.OmitEqual(before).ToResourceList()
	for k := range resources.KindCount {
		if quantity, ok := declared[k.Name()]; ok && before[k] == after[k] {
			merged[k.Name()] = quantity
		}
	}
	return merged
}
