// Package programs provides the executables that the sandbox runs, and builds those that are missing.
//
// Pinned programs are cached by version in the user's cache directory, which all checkouts share. A file lock ensures
// that concurrent goroutines and processes build each program once.
package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
)

const (
	// KubernetesVariable names a directory whose kube-apiserver, kube-controller-manager and kubectl
	// are used instead of the pinned ones.
	KubernetesVariable = "PLIMSOLL_KUBERNETES"
	// ServerVariable names a server binary to use instead of building one.
	ServerVariable = "PLIMSOLL_SERVER"
)

// Program is the name of an executable that test/tools/go.mod pins.
type Program string

// The programs of a control plane.
const (
	Etcd              Program = "etcd"
	APIServer         Program = "kube-apiserver"
	ControllerManager Program = "kube-controller-manager"
	Kubectl           Program = "kubectl"
)

const (
	etcdModule       = "go.etcd.io/etcd/server/v3"
	kubernetesModule = "k8s.io/kubernetes"
)

// FindRepositoryRoot returns the root of the checkout that contains the working directory.
func FindRepositoryRoot() (string, error) {
	output, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("running go env: %w", err)
	}
	file := strings.TrimSpace(string(output))
	if filepath.Base(file) != "go.mod" {
		return "", errors.New("the sandbox must be started from inside the repository")
	}
	return filepath.Dir(file), nil
}

// ResolvePath returns the path of the executable. If it is not cached, it calls reportProgress and builds it, which takes
// minutes.
func (p Program) ResolvePath(ctx context.Context, reportProgress func(string)) (string, error) {
	if dir := os.Getenv(KubernetesVariable); dir != "" && p != Etcd {
		return resolveEnvPath(KubernetesVariable, filepath.Join(dir, string(p)))
	}
	root, err := FindRepositoryRoot()
	if err != nil {
		return "", err
	}
	toolsDir := filepath.Join(root, "test", "tools")
	module, pkg := kubernetesModule, kubernetesModule+"/cmd/"+string(p)
	if p == Etcd {
		module, pkg = etcdModule, etcdModule
	}
	version, err := readPinnedVersion(toolsDir, module)
	if err != nil {
		return "", err
	}
	cacheDir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}

	path := filepath.Join(cacheDir, "plimsoll", string(p)+"-"+version, string(p))
	return path, runWithLock(path, func() error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		reportProgress(fmt.Sprintf("Building %s %s (once; this can take several minutes)", p, version))
		// Without this flag Kubernetes reports v0.0.0, which fails the version checks of kubectl and Helm.
		ldflags := "-ldflags=-s -w -X k8s.io/component-base/version.gitVersion=" + version
		if err := runGoBuild(ctx, toolsDir, path+".partial", pkg, ldflags); err != nil {
			return err
		}
		return os.Rename(path+".partial", path)
	})
}

// ResolveServer returns the path in $PLIMSOLL_SERVER, or else builds cmd/metrics-server. In a test it builds with -race and
// without tags, like `make test-unit`, so that both share the compiled dependencies.
func ResolveServer(ctx context.Context) (string, error) {
	if path := os.Getenv(ServerVariable); path != "" {
		return resolveEnvPath(ServerVariable, path)
	}
	if testing.Testing() {
		return buildCommandInto(ctx, "bin/test/race", "metrics-server", "-race")
	}
	return BuildCommand(ctx, "metrics-server")
}

// BuildCommand builds cmd/<name> of this checkout, unless it is up to date, and returns the executable.
func BuildCommand(ctx context.Context, name string) (string, error) {
	return buildCommandInto(ctx, "bin/test", name)
}

func buildCommandInto(ctx context.Context, outputDir, name string, flags ...string) (string, error) {
	root, err := FindRepositoryRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, outputDir, name)
	return path, runWithLock(path, func() error { return runGoBuild(ctx, root, path, "./cmd/"+name, append(flags, "-ldflags=-s -w")...) })
}

func resolveEnvPath(variable, path string) (string, error) {
	if _, err := exec.LookPath(path); err != nil {
		return "", fmt.Errorf("resolving $%s: %w", variable, err)
	}
	return filepath.Abs(path)
}

func readPinnedVersion(dir, module string) (string, error) {
	path := filepath.Join(dir, "go.mod")
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	file, err := modfile.ParseLax(path, content, nil)
	if err != nil {
		return "", err
	}
	for _, required := range file.Require {
		if required.Mod.Path == module {
			return required.Mod.Version, nil
		}
	}
	return "", fmt.Errorf("%s does not pin %s", path, module)
}

// runWithLock calls build while it holds an exclusive lock on path+".lock".
func runWithLock(path string, build func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Name(), err)
	}
	return build()
}

func runGoBuild(ctx context.Context, dir, outputPath, pkg string, flags ...string) error {
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-buildvcs=false", "-o", outputPath}, flags, []string{pkg})...)
	cmd.Dir = dir
	logPath := outputPath + ".log"
	defer os.Remove(logPath)
	build, err := process.Start(cmd, logPath)
	if err != nil {
		return err
	}
	if err := build.Wait(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, build.ReadLogTail())
	}
	return nil
}
