package main

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/doctor"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/explain"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/top"
)

// readGoldenLines returns the lines of a file in testdata. The files list the names released in commit 369a9de.
func readGoldenLines(t *testing.T, name string) []string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(content)), "\n")
}

// Each line of flags.txt is a command, a flag and, optionally, its shorthand.
func TestCommandsKeepReleasedFlags(t *testing.T) {
	for _, line := range readGoldenLines(t, "flags.txt") {
		fields := strings.Fields(line)
		command, _, err := newRootCommand().Find(fields[:1])
		if err != nil {
			t.Fatal(err)
		}
		flag := command.Flag(strings.TrimPrefix(fields[1], "--"))
		if flag == nil || len(fields) > 2 && "-"+flag.Shorthand != fields[2] {
			t.Errorf("released flag %q was removed", line)
		}
	}
}

func TestReportsKeepReleasedJSONKeys(t *testing.T) {
	paths := map[string]bool{}
	collectJSONPaths(reflect.TypeFor[top.Report](), "top", paths)
	collectJSONPaths(reflect.TypeFor[explain.Report](), "explain", paths)
	collectJSONPaths(reflect.TypeFor[doctor.Report](), "doctor", paths)
	for _, path := range readGoldenLines(t, "json-keys.txt") {
		if !paths[path] {
			t.Errorf("released JSON key %q was removed", path)
		}
	}
}

// collectJSONPaths adds to paths the dotted path of every JSON key in valueType, starting with prefix.
func collectJSONPaths(valueType reflect.Type, prefix string, paths map[string]bool) {
	switch valueType.Kind() {
	case reflect.Pointer, reflect.Slice:
		collectJSONPaths(valueType.Elem(), prefix, paths)
	case reflect.Struct:
		for field := range valueType.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
				paths[prefix+"."+key] = true
				collectJSONPaths(field.Type, prefix+"."+key, paths)
			}
		}
	}
}
