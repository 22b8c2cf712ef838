package procstats

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestReadCPUTimeMatchesGetrusage(t *testing.T) {
	readRusage := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := readRusage()
	for before < 50*time.Millisecond {
		before = readRusage()
	}
	actual, err := ReadCPUTime(os.Getpid())
	const rounding = time.Millisecond
	if after := readRusage(); err != nil || actual < before-rounding || actual > after+rounding {
		t.Errorf("ReadCPUTime = %v, %v; expected between %v and %v", actual, err, before, after)
	}
}

func TestReadMemoryRetainsPeak(t *testing.T) {
	const size = 128 << 20
	block, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_POPULATE)
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Munmap(block); err != nil {
		t.Fatal(err)
	}
	if actual, err := ReadMemory(os.Getpid()); err != nil || actual.Resident == 0 || actual.Peak < actual.Resident+size/2 {
		t.Errorf("ReadMemory = %+v, %v; expected Peak well above Resident", actual, err)
	}
}

func TestMeasureLoadsSeparatesProcesses(t *testing.T) {
	startProcess := func(script string) int {
		cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", script)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() })
		return cmd.Process.Pid
	}
	loads, err := MeasureLoads(t.Context(), time.Second, startProcess("exec sleep 60"), startProcess("ulimit -t 10; while :; do :; done"))
	if err != nil {
		t.Fatal(err)
	}
	if idle, busy := loads[0], loads[1]; busy.Cores <= idle.Cores || busy.Cores > 1.1 || idle.ResidentBytes == 0 {
		t.Errorf("idle process = %+v, busy process = %+v; expected the busy one to use more CPU, up to one core", idle, busy)
	}
}

func TestMeasureLoadsFailsForExitedProcess(t *testing.T) {
	cmd := exec.Command("/bin/sh", "-c", ":")
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	if loads, err := MeasureLoads(t.Context(), time.Millisecond, cmd.Process.Pid); err == nil {
		t.Errorf("MeasureLoads = %v; expected an error", loads)
	}
}
