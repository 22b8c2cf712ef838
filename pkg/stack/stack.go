// Package stack reduces the cost of growing the stack of a short-lived goroutine. The runtime doubles a stack each time
// that it overflows, and adjusts every frame. Growing it once, while it has few frames, is cheaper: see BenchmarkGrow.
package stack

// GrowTo16KiB grows the calling goroutine's stack, unless it is that large.
func GrowTo16KiB() { reserveFrame[[8 << 10]byte](nil) }

// GrowTo32KiB grows the calling goroutine's stack, unless it is that large.
func GrowTo32KiB() { reserveFrame[[16 << 10]byte](nil) }

// reserveFrame has a Frame in its stack frame. With a nil use, it touches none of that memory.
//
//go:noinline
func reserveFrame[Frame any](use func(Frame)) {
	if use != nil {
		var frame Frame
		use(frame)
	}
}
