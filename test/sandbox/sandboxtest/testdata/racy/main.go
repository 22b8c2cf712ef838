// Command racy causes a data race, prints "raced" and sleeps until it is killed.
package main

import (
	"fmt"
	"sync"
	"time"
)

var counter int

func incrementCounter() { counter++ }

func main() {
	var writers sync.WaitGroup
	// The race detector can miss a single pair of simultaneous writes, so there are many.
	for range 100 {
		writers.Go(incrementCounter)
	}
	writers.Wait()
	fmt.Println("raced")
	time.Sleep(10 * time.Minute)
}
