package mirror_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

func FuzzRegistriesConf(f *testing.F) {
	f.Add(`unqualified-search-registries = ["a"]
[[registry]]
prefix = "quay.io/a"
location = "quay.io/b"
blocked = true
other = 1
[[registry.mirror]]
location = "mirror:5000/a"
insecure = true
pull-from-mirror = "all"`, "quay.io/a/b")
	f.Add(`registry = [{location = "*.io", mirror = [{location = "m"}]}, {location = "a", mirror = [{location = "a"}]}]`, "a")
	f.Fuzz(func(t *testing.T, text, repository string) {
		fuzztest.LimitAllocation(t, 64)
		rules, _, err := mirror.ParseRegistriesConf([]byte(text))
		if err != nil {
			return
		}
		again, losses, err := mirror.ParseRegistriesConf(rules.RegistriesConf())
		require.NoError(t, err)
		require.Empty(t, losses)
		mirrors, isBlocked := rules.For(repository)
		mirrorsAgain, isBlockedAgain := again.For(repository)
		require.Equal(t, mirrors, mirrorsAgain)
		require.Equal(t, isBlocked, isBlockedAgain)
		for source, isBlocked := range mirror.Blocks(rules.ClusterSet(nil)) {
			require.Equal(t, isBlocked, slices.ContainsFunc(rules, func(rule mirror.Rule) bool {
				return rule.Source == source && rule.NeverContactSource && rule.CanBlock()
			}), source)
		}
	})
}
