package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// A Go program has no flags, so the libraries' messages name options, which withFlagNames shows as flags.
func TestNoLibraryNamesAFlag(t *testing.T) {
	// The diagnostics of config.SingleNode have its flags as their released JSON fields.
	singleNode := []string{"mac-address", "hostname", "root-device-hint", "network-config-path", "cpu-architecture", "ssh-key-path"}
	otherProgram := regexp.MustCompile(`\b(oc|oc-mirror|podman|nmstatectl|journalctl|initrd|lsblk) [^\x60\n]*`)
	anyFlag := regexp.MustCompile(`(?:^|[^\w-])--([a-z][a-z-]*)`)
	flags := allFlagNames()

	names := libraryFiles(t)
	require.Contains(t, names, "internal/workflow/options.go")
	for _, name := range names {
		for position, text := range stringLiterals(t, filepath.Join(testenv.Root(), name)) {
			for _, match := range anyFlag.FindAllStringSubmatch(otherProgram.ReplaceAllString(text, ""), -1) {
				isAllowed := name == "pkg/config/nodes.go" && slices.Contains(singleNode, match[1])
				if flags[match[1]] && !isAllowed {
					t.Errorf("%s:%d names --%s; use a constant of internal/util/option", name, position.Line, match[1])
				}
			}
		}
	}
}

// libraryFiles returns the Go files that other programs can link, other than tests and their fakes.
func libraryFiles(t *testing.T) (names []string) {
	skipped := []string{".git", "cmd", "hack", "internal/testutil"}
	require.NoError(t, fs.WalkDir(os.DirFS(testenv.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(skipped, name) {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			names = append(names, name)
		}
		return err
	}))
	return names
}
