package compat

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestSecurityDocNamesExistingTests(t *testing.T) {
	const namePattern = `((?:Test|Fuzz)[A-Z]\w+)`
	missing := findSubmatches("`"+namePattern+"`", string(readFile(t, "../../docs/security.md")))
	if missing.Len() == 0 {
		t.Fatal("docs/security.md names no test")
	}
	for _, root := range []string{"../../pkg", "../../test"} {
		sandboxtest.RequireNoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, "_test.go") {
				missing = missing.Difference(findSubmatches(`(?m)^func `+namePattern+`\(`, string(readFile(t, path))))
			}
			return err
		}))
	}
	if missing.Len() > 0 {
		t.Errorf("docs/security.md names tests that do not exist: %v", sets.List(missing))
	}
}
