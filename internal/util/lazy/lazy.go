// Package lazy keeps work out of the program's start.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern at its first use. It is for one with a count, such as {64}, which takes up to 200 KiB.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
