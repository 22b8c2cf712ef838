package terminal

import (
	"math"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
)

// FormatCPU formats nanocores as millicores, rounded up as in kubectl top.
func FormatCPU(nanocores float64) string {
	return strconv.FormatFloat(math.Ceil(nanocores/1e6), 'f', 0, 64) + "m"
}

// FormatMemory formats bytes as mebibytes, rounded down as in kubectl top.
func FormatMemory(bytes float64) string {
	return strconv.FormatFloat(math.Floor(bytes/(1<<20)), 'f', 0, 64) + "Mi"
}

// FormatCompactCPU is like FormatCPU, but uses cores for 10 cores or more.
func FormatCompactCPU(nanocores float64) string {
	if nanocores < 10e9 {
		return FormatCPU(nanocores)
	}
	return strconv.FormatFloat(nanocores/1e9, 'f', 1, 64)
}

// FormatCompactMemory is like FormatMemory, but uses gibibytes for 10 GiB or more.
func FormatCompactMemory(bytes float64) string {
	if bytes < 10<<30 {
		return FormatMemory(bytes)
	}
	return strconv.FormatFloat(bytes/(1<<30), 'f', 1, 64) + "Gi"
}

// FormatDuration formats d in whole seconds, without zero components: "10m" or "13d23h".
func FormatDuration(d time.Duration) string { return model.Duration(d.Round(time.Second)).String() }
