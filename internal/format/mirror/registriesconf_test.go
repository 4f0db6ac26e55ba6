package mirror

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOurOwnFileLosesNothing(t *testing.T) {
	rules := Rules{{Source: "quay.io/a", Mirrors: []string{"m/a", "n/a"}, NeverContactSource: true}}
	read, losses, err := ParseRegistriesConf(rules.RegistriesConf())
	require.NoError(t, err)
	assert.Equal(t, rules, read)
	assert.Empty(t, losses)
}

func TestEverySettingIsKeptOrNamed(t *testing.T) {
	const source, mirror = "[[registry]]\nlocation = 'quay.io'\n", "[[registry.mirror]]\nlocation = 'm'\n"
	for text, want := range map[string]string{
		"unqualified-search-registries = ['a']\n" + source + mirror:                              "unqualified-search-registries",
		"credential-helpers = ['a']\n" + source + mirror:                                         "line 1: credential-helpers",
		source + mirror + "[aliases]\na = 'b'\n":                                                 "aliases",
		source + "insecure = true\n" + mirror:                                                    "certificate of quay.io",
		source + mirror + "insecure = true\n":                                                    "certificate of m",
		source + mirror + "pull-from-mirror = 'all'\n":                                           "by digest only",
		source + "mirror-by-digest-only = false\n" + mirror:                                      "by digest only",
		source + mirror + "[[registry]]\nlocation = 'a'\nblocked = true\n":                       "a has no mirror, and is not blocked",
		source + mirror + "[[registry.mirror]]\nlocation = 't'\npull-from-mirror = 'tag-only'\n": "tag-only mirror t",
	} {
		rules, losses, err := ParseRegistriesConf([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, Rules{{Source: "quay.io", Mirrors: []string{"m"}}}, rules, text)
		require.Len(t, losses, 1, text)
		assert.Contains(t, losses[0].Message, want)
	}
}
