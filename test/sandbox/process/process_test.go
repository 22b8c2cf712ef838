package process

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const parentVariable = "PROCESS_TEST_PARENT"

// TestMain acts as the parent process if parentVariable is set: it starts a child and a grandchild, and blocks.
func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) == "" {
		m.Run()
		return
	}
	cmd := exec.Command("/bin/sh", "-c", "sleep 120 & echo started; wait")
	cmd.Stdout = os.Stdout
	child, err := Start(cmd, os.DevNull)
	if err != nil || child.Wait() != nil {
		os.Exit(1)
	}
}

func TestStartKillsDescendantsWhenParentIsKilled(t *testing.T) {
	// The reader gets EOF only after every process that inherited the writer has exited.
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	parent := exec.Command(os.Args[0])
	parent.Env, parent.Stdout = append(os.Environ(), parentVariable+"=1"), writer
	if err := errors.Join(parent.Start(), writer.Close(), reader.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(reader, make([]byte, len("started\n"))); err != nil {
		t.Fatal(err)
	}
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	if _, err := io.ReadAll(reader); err != nil {
		t.Fatalf("a descendant is still running: %v", err)
	}
}

func TestWaitUntilReturnsLogOfExitedProcess(t *testing.T) {
	child, err := Start(exec.Command("/bin/sh", "-c", "echo bad flag >&2; exit 3"), filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	err = child.WaitUntil(t.Context(), func(context.Context) error { return io.EOF })
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "bad flag") {
		t.Errorf("the error is %v, expected the exit status and the log", err)
	}
}
