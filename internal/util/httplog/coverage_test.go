package httplog_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

func TestEveryTransportOfTheProductIsTraced(t *testing.T) {
	sends := regexp.MustCompile(`http\.(Transport\{|DefaultTransport|DefaultClient|Get\(|Head\(|Post\()|\.NewForConfig\(`)
	source, found := os.DirFS(testenv.Root()), 0
	for _, root := range []string{"agent", "cmd", "internal", "iso", "pkg"} {
		require.NoError(t, fs.WalkDir(source, root, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testutil/") {
				return err
			}
			text, err := fs.ReadFile(source, name)
			if sends.Match(text) {
				found++
				assert.True(t, strings.Contains(string(text), "httplog."), "%s sends requests without a trace", name)
			}
			return err
		}))
	}
	assert.NotZero(t, found)
}
