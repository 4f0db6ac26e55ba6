package pullspec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/pullspec"
)

func FuzzParts(f *testing.F) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, text := range []string{"quay.io/okd/release:4.19.0", "[fd00::1]:5000/a/b" + digest, "host:5000/a:1" + digest, "host:5000/a", "a/b:$(c)"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		repository := pullspec.Repository(text)
		require.True(t, strings.HasPrefix(text, repository))
		if !pullspec.IsValid(text) {
			return
		}
		require.False(t, strings.ContainsAny(text, " \t\r\n\"'`$\\;&|<>(){}%#*?"))
		require.True(t, strings.HasPrefix(repository, pullspec.Host(text)+"/"), repository)
		require.Equal(t, repository, pullspec.Repository(repository+digest))
		require.Regexp(t, `^(sha\d+:[0-9a-f]+)?$`, pullspec.Digest(text))
	})
}
