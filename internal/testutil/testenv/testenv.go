// Package testenv gives tests the things that live outside the repository:
// real data and other people's programs.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the top directory of the repository.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..", "..")
}

func dataDirectory() string { return filepath.Join(Root(), "..", "shared", "data") }

// SharedData returns a path in the outside data, which is kept beside the
// repository. Where that directory does not exist, the test is skipped.
func SharedData(tb testing.TB, elem ...string) string {
	tb.Helper()
	directory := dataDirectory()
	if _, err := os.Stat(directory); err != nil {
		tb.Skipf("outside data is missing: %v", err)
	}
	path := filepath.Join(directory, filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		tb.Fatalf("the outside data is incomplete: %v", err)
	}
	return path
}

// Program returns the path of an outside program. Without it the test is
// skipped, or fails under `make test`, which installs them all.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name)
	}
	return path
}

// Missing skips or fails a test because an outside program is missing.
func Missing(tb testing.TB, name string) {
	tb.Helper()
	if os.Getenv("BAREBOOT_TEST_PROGRAMS") == "required" {
		tb.Fatalf("%s is required", name)
	}
	tb.Skipf("%s is not installed; `make test` installs it", name)
}
