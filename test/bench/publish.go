package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

// publishResults regenerates the marked tables of each page, and performance.svg, from the saved results.
func publishResults(resultsDirectory, docsDirectory string) error {
	paths, err := filepath.Glob(filepath.Join(docsDirectory, "*.md"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := fillPage(path, resultsDirectory); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	chartResults, err := report.LoadResults(resultsDirectory, "serving-?000")
	if err != nil {
		return err
	}
	chart, err := report.RenderChart(chartResults)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(docsDirectory, "performance.svg"), []byte(chart), 0o600)
}

func fillPage(path, resultsDirectory string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	updatedPage, err := report.FillSections(string(page), resultsDirectory)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(updatedPage), 0o600)
}

// describeConditions returns the date, hardware and peer version of the run, for Result.Conditions.
func (o *options) describeConditions() (string, error) {
	text := fmt.Sprintf("Measured on %s with %d cores (%s/%s) and windows of %.0f s",
		time.Now().UTC().Format(time.DateOnly), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, o.config.Window.Seconds())
	if o.config.PeerPath != "" {
		peer, err := buildinfo.ReadFile(o.config.PeerPath)
		if err != nil {
			return "", fmt.Errorf("-peer must be the server's Go executable, not a wrapper: %w", err)
		}
		text += fmt.Sprintf(", beside %s %s built with %s", peer.Main.Path, peer.Main.Version, peer.GoVersion)
	}
	if o.config.ProfileDirectory != "" {
		text += ", while Plimsoll was being profiled"
	}
	return text + ".", nil
}
