package server

import (
	"context"
	"os"
	"runtime/debug"

	"k8s.io/client-go/tools/cache"
)

// gcPercent is the default GOGC. Scraping allocates little, so it saves a third of the heap for little CPU. Lower values
// save little more, because the heap is fragmented.
const gcPercent = 35

// tuneGC sets GOGC before the initial list of pods, whose garbage would otherwise leave more of the heap fragmented, and
// releases that garbage afterwards.
func (c *components) tuneGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(gcPercent)
	if cache.WaitForCacheSync(ctx.Done(), c.inventory.HasSynced) {
		debug.FreeOSMemory()
	}
}
