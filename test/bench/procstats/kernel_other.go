//go:build !linux

package procstats

import (
	"errors"
	"time"
)

var errNeedsLinux = errors.New("the benchmark reads process statistics from the Linux kernel, so run it on Linux")

func readProcessClock(int) (time.Duration, error) { return 0, errNeedsLinux }

func readResidentSet(int) (Memory, error) { return Memory{}, errNeedsLinux }

// EvictFromPageCache requires Linux.
func EvictFromPageCache(string) error { return errNeedsLinux }
