// Package sandboxtest wraps package sandbox for Go tests: it fails the test on errors and registers cleanups.
package sandboxtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

const (
	// WaitTimeout is the timeout for a condition. It is long enough for a loaded machine.
	WaitTimeout = 2 * time.Minute
	// startTimeout includes the time to build the control plane.
	startTimeout = 30 * time.Minute
	pollInterval = 200 * time.Millisecond
)

// Main starts one cluster, passes it to setUp and runs the package's tests. A data race in any server of the cluster
// fails the package. Call it from TestMain.
func Main(m *testing.M, options sandbox.Options, setUp func(context.Context, *sandbox.Cluster) error) {
	// These tests mostly wait, so parallelism can exceed the core count. A -parallel flag overrides this.
	_ = flag.Set("test.parallel", "8")
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	cluster, err := sandbox.Start(ctx, options)
	if err == nil {
		if err = setUp(ctx, cluster); err == nil {
			cancel()
			m.Run()
		}
		cluster.Close()
		err = errors.Join(err, cluster.RaceError())
	}
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Start starts a cluster for one test. A data race in any server of the cluster fails the test.
func Start(t testing.TB, options sandbox.Options) *sandbox.Cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	cluster, err := sandbox.Start(ctx, options)
	RequireNoError(t, err)
	t.Cleanup(func() {
		cluster.Close()
		if err := cluster.RaceError(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// LaunchServer starts a replica for one test without waiting for it. If the test fails, it prints the log tail.
func LaunchServer(t testing.TB, cluster *sandbox.Cluster, options sandbox.ServerOptions) *sandbox.Server {
	t.Helper()
	server, err := cluster.LaunchServer(t.Context(), options)
	RequireNoError(t, err)
	t.Cleanup(func() {
		server.Kill()
		if t.Failed() {
			t.Logf("log tail of the server on port %d:\n%s", server.Port, server.ReadLogTail())
		}
	})
	return server
}

// StartServer is LaunchServer, and waits until the replica is ready.
func StartServer(t testing.TB, cluster *sandbox.Cluster, options sandbox.ServerOptions) *sandbox.Server {
	t.Helper()
	server := LaunchServer(t, cluster, options)
	ctx, cancel := context.WithTimeout(t.Context(), WaitTimeout)
	defer cancel()
	RequireNoError(t, server.WaitUntilReady(ctx))
	return server
}

// CreateNamespace creates a namespace with a generated name, which it returns. The namespace is never deleted.
func CreateNamespace(t testing.TB, cluster *sandbox.Cluster) string {
	t.Helper()
	namespace, err := cluster.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	RequireNoError(t, err)
	return namespace.Name
}

// RunKubectl runs kubectl as the administrator and returns its standard output.
func RunKubectl(t testing.TB, cluster *sandbox.Cluster, args ...string) string {
	t.Helper()
	output, err := cluster.RunKubectl(t.Context(), args...)
	RequireNoError(t, err)
	return output
}

// RequireNoError calls t.Fatal if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WaitUntil polls check until it returns nil. After WaitTimeout it calls t.Fatal with the last error.
func WaitUntil(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(WaitTimeout)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %s: %v", WaitTimeout, err)
		}
		time.Sleep(pollInterval)
	}
}

// AssertHoldsFor polls check for period, and calls t.Fatal on the first error.
func AssertHoldsFor(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(period); time.Now().Before(deadline); time.Sleep(pollInterval) {
		RequireNoError(t, check())
	}
}
