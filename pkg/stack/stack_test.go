package stack

import (
	"fmt"
	"testing"
)

//go:noinline
func recurse(depth int, parent *[16]int) int {
	frame := *parent
	if frame[depth%len(frame)]++; depth == 0 {
		return frame[0]
	}
	return recurse(depth-1, &frame) + 1
}

// BenchmarkGrow runs 60 frames, about as many as a request has, in a new goroutine.
func BenchmarkGrow(b *testing.B) {
	for _, isGrownFirst := range []bool{false, true} {
		b.Run(fmt.Sprint("isGrownFirst=", isGrownFirst), func(b *testing.B) {
			results := make(chan int)
			for b.Loop() {
				go func() {
					if isGrownFirst {
						GrowTo16KiB()
					}
					results <- recurse(60, &[16]int{})
				}()
				<-results
			}
		})
	}
}
