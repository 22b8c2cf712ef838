package report

import (
	"math"
	"strconv"
)

// Unit is the unit of a metric.
type Unit string

// The units.
const (
	Cores   Unit = "cores"
	Bytes   Unit = "bytes"
	Seconds Unit = "seconds"
	Count   Unit = "count"
	// KubeletRequests is a count of the requests that the average kubelet receives.
	KubeletRequests Unit = "kubelet-requests"
	// PercentChange is a signed relative difference.
	PercentChange Unit = "percent-change"
)

// Format returns value as human-readable text.
func (u Unit) Format(value float64) string {
	magnitude := math.Abs(value)
	switch {
	case u == PercentChange && value >= 0:
		return "+" + FormatNumber(magnitude) + "%"
	case u == PercentChange:
		return FormatNumber(value) + "%"
	case u == Cores:
		return FormatNumber(value*1e3) + "m"
	case u == Bytes && magnitude >= 1<<20:
		return FormatNumber(value/(1<<20)) + " MiB"
	case u == Bytes:
		return FormatNumber(value/(1<<10)) + " KiB"
	case u == Seconds && magnitude >= 1:
		return FormatNumber(value) + " s"
	case u == Seconds && magnitude >= 1e-3:
		return FormatNumber(value*1e3) + " ms"
	case u == Seconds:
		return FormatNumber(value*1e6) + " µs"
	default:
		return FormatNumber(value)
	}
}

// FormatNumber formats value with thousands separators, and with decimals only up to three significant digits.
func FormatNumber(value float64) string {
	if value < 0 {
		return "-" + FormatNumber(-value)
	}
	if value < 100 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // FormatFloat's output always parses.
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// formatRatio formats a positive ratio below 0.5 as 1/n, and any other with two decimals.
func formatRatio(ratio float64) string {
	if ratio > 0 && ratio < 0.5 {
		return "1/" + strconv.FormatFloat(1/ratio, 'f', 1, 64)
	}
	return strconv.FormatFloat(ratio, 'f', 2, 64)
}
