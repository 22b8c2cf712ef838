// Package version reports the release of this binary.
package version

import (
	"runtime/debug"
)

// release is set by the linker in builds that have no module version, such as those from a checkout.
var release string

// String returns the release, such as v1.2.0 or a pseudo-version, or "devel" if the build recorded none.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
