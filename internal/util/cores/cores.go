// Package cores shares the processor among work that takes a whole core. Go's scheduler alone would slow a
// copy, which waits for a core again after each system call, behind every key that is being made.
package cores

import "runtime"

var taken = make(chan struct{}, runtime.GOMAXPROCS(0))

// Take waits for a free core.
func Take() (release func()) {
	taken <- struct{}{}
	return func() { <-taken }
}
