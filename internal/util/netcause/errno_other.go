//go:build !windows

package netcause

import "syscall"

var (
	refusedErrors = []error{syscall.ECONNREFUSED}
	noRouteErrors = []error{syscall.EHOSTUNREACH, syscall.ENETUNREACH}
	droppedErrors = []error{syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE}
)
