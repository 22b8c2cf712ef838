package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// raceLogInfix separates the server's name from the process ID, which the race detector appends to log_path.
const raceLogInfix = ".race."

// formatRaceEnv returns the GORACE variable that sends a server's race reports to a file in Dir. The race detector
// writes each report when it detects the race, so a later SIGKILL loses none.
func (c *Cluster) formatRaceEnv(serverName string) string {
	return `GORACE=log_path="` + c.joinPath(serverName+strings.TrimSuffix(raceLogInfix, ".")) + `"`
}

func (c *Cluster) collectRaceReports() {
	entries, err := os.ReadDir(c.Dir)
	errs := []error{err}
	for _, entry := range entries {
		if serverName, _, isReport := strings.Cut(entry.Name(), raceLogInfix); isReport {
			report, err := os.ReadFile(c.joinPath(entry.Name()))
			errs = append(errs, fmt.Errorf("data race in %s:\n%s", serverName, report), err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raceErr = errors.Join(errs...)
}

// RaceError returns the race reports of all servers that the cluster launched, or nil if there are none.
// Call it after Close.
func (c *Cluster) RaceError() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.raceErr
}
