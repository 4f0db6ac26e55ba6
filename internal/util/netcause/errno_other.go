//go:build !windows

package netcause

import "syscall"

var (
	refusedErrors                   = []error{syscall.ECONNREFUSED}
	noRouteErrors                   = []error{syscall.EHOSTUNREACH, syscall.ENETUNREACH}
	inUseError, notLocalError error = syscall.EADDRINUSE, syscall.EADDRNOTAVAIL

	droppedErrors = []error{syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE}
)
