//go:build !linux

// Package fastfile has the system calls that make writing a large file quick.
package fastfile

import "os"

// Clone reports that files cannot share blocks here.
func Clone(_, _ *os.File) bool { return false }

// StartWriteback leaves it to the system.
func StartWriteback(*os.File, int64, int64) {}

// Reserve does nothing here.
func Reserve(*os.File, int64) {}
