package procstats

import (
	"errors"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func readProcessClock(pid int) (time.Duration, error) {
	// The clock ID is encoded as by clock_getcpuclockid(3): the scheduler's CPU time of the whole process.
	const cpuClockSched = 2
	var elapsedCPU unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|cpuClockSched), &elapsedCPU)
	return time.Duration(elapsedCPU.Nano()), err
}

func readResidentSet(pid int) (Memory, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Memory{}, err
	}
	status, err := process.NewStatus()
	return Memory{Resident: status.VmRSS, Peak: status.VmHWM, Anonymous: status.RssAnon}, err
}

// EvictFromPageCache makes the next process of an executable read it from disk. One that is still cached as the linker wrote
// it is mapped in larger units, which adds up to 8 MiB of resident memory.
func EvictFromPageCache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
