// Package process runs child processes that cannot outlive their parent.
//
// Each child shares a process group with a watchdog: a shell that reads from a pipe whose write end only the parent
// holds. When the parent exits, even by SIGKILL, the pipe closes and the watchdog kills the group. All methods are
// safe for concurrent use.
package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// stopGracePeriod is the time between SIGTERM and SIGKILL. It equals a pod's default.
	stopGracePeriod = 30 * time.Second
	pollInterval    = 100 * time.Millisecond
	tailLineCount   = 30
)

// Process is a started child process.
type Process struct {
	// LogPath is the file that receives stdout and stderr.
	LogPath string

	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done is closed
}

// Start starts cmd. If cmd.Stdout or cmd.Stderr is nil, that stream is appended to the file at logPath.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}

	// Start the watchdog first, so that the child never runs without one.
	watchdog, err := RegisterExitHook("kill -s KILL 0")
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.shell.Process.Pid}
	if err := cmd.Start(); err != nil {
		watchdog.Run()
		return nil, err
	}

	p := &Process{LogPath: logPath, cmd: cmd, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		watchdog.Run()
		close(p.done)
	}()
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the process to exit, and returns nil if its exit status was 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop sends SIGTERM, then SIGKILL after stopGracePeriod, and returns the result of Wait.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if the process has exited
	select {
	case <-p.done:
	case <-time.After(stopGracePeriod):
		p.Kill()
	}
	return p.Wait()
}

// Kill sends SIGKILL and waits for the process to exit.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if the process has exited
	<-p.done
}

// ReadLog returns the current content of LogPath.
func (p *Process) ReadLog() string {
	log, err := os.ReadFile(p.LogPath)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(log)
}

// ReadLogTail returns the last tailLineCount lines of the log.
func (p *Process) ReadLogTail() string {
	lines := strings.SplitAfter(p.ReadLog(), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLineCount):], "")
}

// WaitUntil polls check until it returns nil. If the process exits or ctx is done first, it returns an error with the
// log tail.
func (p *Process) WaitUntil(ctx context.Context, check func(context.Context) error) error {
	name := filepath.Base(p.cmd.Path)
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s exited (%s); log tail:\n%s", name, p.cmd.ProcessState, p.ReadLogTail())
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w; log tail:\n%s", name, ctx.Err(), err, p.ReadLogTail())
		case <-time.After(pollInterval):
		}
	}
}

// Hook is a shell script that runs once: on Run, or when this process exits.
type Hook struct {
	shell *exec.Cmd
	stdin io.Closer
}

// RegisterExitHook returns a Hook that runs script with args as its positional parameters.
func RegisterExitHook(script string, args ...string) (*Hook, error) {
	shell := exec.Command("/bin/sh", append([]string{"-c", "read -r _; " + script, "watchdog"}, args...)...)
	// A separate process group does not receive the terminal's SIGINT.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	return &Hook{shell: shell, stdin: stdin}, nil
}

// Run runs the script now and waits for it. Call it at most once.
func (h *Hook) Run() {
	_ = h.stdin.Close()
	_ = h.shell.Wait() // a watchdog kills itself with its process group
}
