package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

// Profiler saves a server's profiles. The zero value saves none.
type Profiler struct {
	client    Client
	directory string
}

// NewProfiler returns a profiler that saves to the subdirectory name of ProfileDirectory. It is disabled if
// ProfileDirectory is empty or variant is not Plimsoll.
func (c Config) NewProfiler(variant report.Variant, server *sandbox.Server, name string) (Profiler, error) {
	if c.ProfileDirectory == "" || variant != report.Plimsoll {
		return Profiler{}, nil
	}
	client, err := NewClient(server.Config())
	if err != nil {
		return Profiler{}, err
	}
	directory := filepath.Join(c.ProfileDirectory, name)
	return Profiler{client, directory}, os.MkdirAll(directory, 0o750)
}

// IsEnabled reports whether profiles are saved.
func (p Profiler) IsEnabled() bool { return p.directory != "" }

// ProfileDuring runs work. It saves a CPU profile of the first duration, and a heap profile at the end.
func (p Profiler) ProfileDuring(ctx context.Context, phase string, duration time.Duration, work func() error) error {
	if !p.IsEnabled() {
		return work()
	}
	var group errgroup.Group
	group.Go(work)
	group.Go(func() error {
		return p.saveProfile(ctx, phase+".cpu.pprof", fmt.Sprintf("profile?seconds=%d", int(duration.Seconds())))
	})
	if err := group.Wait(); err != nil {
		return err
	}
	// The heap profile is as of the last garbage collection. Forcing one would change the measurements.
	return p.saveProfile(ctx, phase+".heap.pprof", "heap")
}

func (p Profiler) saveProfile(ctx context.Context, file, endpoint string) error {
	profile, err := p.client.Read(ctx, Request{Path: "/debug/pprof/" + endpoint, Accept: "*/*"})
	if err != nil {
		return fmt.Errorf("taking the profile %s: %w", file, err)
	}
	return os.WriteFile(filepath.Join(p.directory, file), profile, 0o600)
}
