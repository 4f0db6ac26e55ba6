package mirror_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/mirror"
)

var rules = mirror.Rules{
	{Source: "quay.io", Mirrors: []string{"all:5000"}},
	{Source: "quay.io/a", Mirrors: []string{"m/a"}, NeverContactSource: true},
	{Source: "quay.io/a", Mirrors: []string{"n/a", "m/a"}},
	{Source: "quay.io/a/empty"},
	{Source: "*.example.com", Mirrors: []string{"w"}},
}

func TestTheLongestSourceApplies(t *testing.T) {
	for repository, want := range map[string][]any{
		"quay.io/a":       {[]string{"m/a", "n/a"}, true},
		"quay.io/a/empty": {[]string{"m/a/empty", "n/a/empty"}, true},
		"quay.io/ab":      {[]string{"all:5000/ab"}, false},
		"r.example.com/a": {[]string(nil), false},
	} {
		mirrors, blocked := rules.For(repository)
		assert.Equal(t, want, []any{mirrors, blocked}, repository)
	}
	assert.True(t, rules.Any())
	assert.False(t, rules[3:].Any())
	assert.True(t, rules.IsMirror("m/other"))
	assert.False(t, rules.IsMirror("all/a"))
}

func TestClusterSet(t *testing.T) {
	assert.Equal(t, map[string]bool{"quay.io": false, "quay.io/a": true}, mirror.Blocks(rules.ClusterSet(nil)))
	assert.Contains(t, string(rules.ClusterSet(nil)), "kind: ImageDigestMirrorSet\n")
	assert.Nil(t, rules.ClusterSet(map[string]bool{"quay.io/a": false}), "the user's manifest allows the source")
	assert.Equal(t, map[string]bool{"quay.io": true}, mirror.Blocks(rules[:1].ClusterSet(map[string]bool{"quay.io": true})))
	assert.Nil(t, mirror.Rules{{Source: "a", Mirrors: []string{"a"}, NeverContactSource: true}}.ClusterSet(nil))
	assert.Empty(t, mirror.Blocks([]byte("kind: Namespace")))
}

func TestASourceThatTheInstallerRefusesStaysOutOfRegistriesConf(t *testing.T) {
	for source, isTaken := range map[string]bool{
		"docker.io": true, "registry:5000": true, "docker.io/library/nginx": true, "quay.io/a": true, "localhost/a": true,
		"docker.io/library": false, "docker.io/grafana": false, "index.docker.io/a/b": false, "library/nginx": false,
	} {
		rules := mirror.Rules{{Source: source, Mirrors: []string{"m.example.com"}}}
		assert.Equal(t, isTaken, strings.Contains(string(rules.RegistriesConf()), source), source)
		assert.Equal(t, isTaken, len(rules.ClusterOnly()) == 0, source)
		mirrors, _ := rules.For(source + "/a")
		assert.Equal(t, []string{"m.example.com/a"}, mirrors, "bareboot itself still uses it")
	}
}

func TestALocationReplacesItsPrefix(t *testing.T) {
	read, _, err := mirror.ParseRegistriesConf([]byte("[[registry]]\nprefix = 'a'\nlocation = 'b'"))
	require.NoError(t, err)
	assert.Equal(t, mirror.Rules{{Source: "a", Mirrors: []string{"b"}, NeverContactSource: true}}, read)
}

func TestInvalidRegistriesConf(t *testing.T) {
	const start = "[[registry]]\nlocation = 'a'\n[[registry.mirror]]\n"
	for text, want := range map[string]string{
		"\n= 1": "line 2, column 1", "[registries.search]\nregistries = []": "version 1", "[[registry]]": "number 1: no location; set it",
		start: "[[registry.mirror]] has no location", start + "location = 'b'\npull-from-mirror = 'x'": `invalid pull-from-mirror "x"`,
	} {
		_, _, err := mirror.ParseRegistriesConf([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}
